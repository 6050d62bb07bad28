"""Retrains the default predictor on problems that it makes up. It needs the `train` extra.

python -m lc_pruners.predictors.pretrained.training
"""

from __future__ import annotations

import argparse
import json
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Executor, ProcessPoolExecutor
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from threadpoolctl import threadpool_limits
from torch import Tensor
from tqdm import tqdm

from lc_pruners.predictors.pretrained import network
from lc_pruners.predictors.pretrained.context import input_names
from lc_pruners.predictors.pretrained.training.fitting import Batch, fit, initial_weights
from lc_pruners.predictors.pretrained.training.proxy_tasks.studies import proxy_examples
from lc_pruners.predictors.pretrained.training.simulation import Examples, task_examples

# The networks that are shipped. Each has its own start and its own draw of the examples.
MEMBERS = 4
# How many tasks of each source are simulated. Proxy tasks take longest, and come last.
SOURCES = {"any": 16_000, "annealed": 4_000, "reward": 1_500, "late": 2_500, "proxy": 2_000}
TASKS_PER_SHARD = 20


class Stage(NamedTuple):
    learning_rate: float
    # How many examples each network sees, and the share of each source among them.
    examples: int
    diet: dict[str, float]


STAGES = (
    Stage(5e-3, 4_500_000, {"any": 0.80, "annealed": 0.11, "reward": 0.03, "late": 0.06}),
    Stage(
        1.5e-3,
        1_000_000,
        {"any": 0.06, "annealed": 0.11, "reward": 0.03, "late": 0.07, "proxy": 0.73},
    ),
)


def pack(parts: Iterable[Examples]) -> Examples:
    """Join examples in half precision, with `chosen` pointing into the joined peers."""
    columns: dict[str, list[np.ndarray]] = {}
    offset = 0
    for part in parts:
        chosen = np.where(part["chosen"] < 0, -1, part["chosen"] + offset)
        offset += len(part["peers"])
        for name, values in {**part, "chosen": chosen}.items():
            dtype = np.int32 if name == "chosen" else np.float16
            columns.setdefault(name, []).append(values.astype(dtype, copy=False))
    return {name: np.concatenate(columns.pop(name)) for name in list(columns)}


def make_shard(seeds: range, source: str = "any") -> Examples:
    formulas = partial(task_examples, kind=None if source == "any" else source)
    make = proxy_examples if source == "proxy" else formulas
    with threadpool_limits(1):
        return pack(part for seed in seeds for part in make(seed))


def simulate(workers: Executor, source: str, scale: float, seed: int) -> Iterator[Examples]:
    """Set the workers going on one source. No two sources or seeds share a task."""
    first = seed * 10**8 + list(SOURCES).index(source) * 10**7
    seeds = range(first, first + max(1, round(scale * SOURCES[source])))
    shards = [seeds[i : i + TASKS_PER_SHARD] for i in range(0, len(seeds), TASKS_PER_SHARD)]
    return workers.map(partial(make_shard, source=source), shards)


def shuffled(size: int, count: int) -> Tensor:
    """`count` rows of `size`, none of them again before all have come."""
    return torch.cat([torch.randperm(size) for _ in range(count // size + 1)])[:count]


def mixed(sizes: Sequence[int], diet: Iterable[float], count: float) -> Tensor:
    """Rows of sources that lie end to end, in these shares."""
    parts = [sum(sizes[:i]) + shuffled(sizes[i], round(x * count)) for i, x in enumerate(diet)]
    return (rows := torch.cat(parts))[torch.randperm(len(rows))]


def train(workers: Executor, scale: float, epochs: float | None, seed: int, device: str) -> Batch:
    """A stage starts once its own sources are there, while the workers go on with the others."""
    coming = {source: simulate(workers, source, scale, seed) for source in SOURCES}
    examples = cache(lambda source: pack(tqdm(coming[source], f"Simulating {source}")))
    torch.manual_seed(seed)
    weights: Batch = {}
    for rate, count, diet in STAGES:
        sizes = [len(examples(source)["own"]) for source in diet]
        data = {k: torch.from_numpy(v).to(device) for k, v in pack(map(examples, diet)).items()}
        seen = scale * count if epochs is None else epochs * sum(sizes)
        orders = torch.stack([mixed(sizes, diet.values(), seen) for _ in range(MEMBERS)])
        weights = fit(data, orders, weights or initial_weights(data, MEMBERS), rate)
    return weights


def main() -> None:
    parser = argparse.ArgumentParser(description="Retrain the default predictor.")
    parser.add_argument("--scale", type=float, default=1.0, help="of the tasks and the examples")
    parser.add_argument("--tasks", type=int, help="in all; another way to give the scale")
    parser.add_argument("--epochs", type=float, help="each stage's length, in passes over its data")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    parser.add_argument("--workers", type=int, help="that simulate; by default one for each core")
    parser.add_argument("--output", type=Path, default=network.WEIGHTS_FILE)
    args = parser.parse_args()
    if args.tasks is not None:
        args.scale = args.tasks / sum(SOURCES.values())

    # One thread, so that the result does not depend on the machine's size.
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    with ProcessPoolExecutor(args.workers) as workers:
        members = train(workers, args.scale, args.epochs, args.seed, args.device)
    # Paths are drawn from the first network alone.
    weights = {k: (w[0] if "move" in k else w).half().numpy() for k, w in members.items()}
    card = {
        "inputs": input_names(),
        **{k: v for k in ("scale", "epochs", "seed", "device") if (v := vars(args)[k]) is not None},
        "sources": SOURCES,
        "stages": [stage._asdict() for stage in STAGES],
        "torch": torch.__version__,
        "numpy": np.__version__,
    }
    weights[network.CARD] = np.array(json.dumps(card))
    np.savez_compressed(args.output, **weights)  # type: ignore[arg-type]
