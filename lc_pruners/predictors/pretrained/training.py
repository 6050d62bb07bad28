"""Retrains the default predictor on synthetic studies alone. It needs the `torch` extra.

python -m lc_pruners.predictors.pretrained.training
"""

from __future__ import annotations

import argparse
import json
from collections.abc import Iterable
from concurrent.futures import ProcessPoolExecutor
from itertools import repeat
from pathlib import Path

import numpy as np
import torch
from threadpoolctl import threadpool_limits
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, logsigmoid
from tqdm import tqdm

from lc_pruners.predictors.pretrained import network
from lc_pruners.predictors.pretrained.context import input_names
from lc_pruners.predictors.pretrained.network import Mixture
from lc_pruners.predictors.pretrained.simulation import Examples, task_examples

PAIR_WIDTH, HEADS, WIDTH, MOVE_WIDTH = 64, 4, 160, 64
BATCH, LEARNING_RATE, WEIGHT_DECAY = 1024, 5e-3, 0.05
# How much getting win or lose right counts, beside the likelihood of the whole ending.
WIN_WEIGHT = 3.0
TASKS_PER_SHARD = 500

Batch = dict[str, Tensor]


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


def make_shard(seeds: range, tidy: bool = False) -> Examples:
    with threadpool_limits(1):
        return pack(part for seed in seeds for part in task_examples(seed, tidy))


def take(data: Batch, rows: Tensor) -> Batch:
    chosen = data["chosen"][rows]
    batch = {name: data[name][rows].float() for name in data if name not in ("peers", "chosen")}
    return batch | {
        "peers": data["peers"][chosen].float(),
        "absent": -50.0 * (chosen < 0)[..., None],
    }


def initial_weights(data: Batch) -> dict[str, Tensor]:
    own, peer, pair, move = (data[k].shape[-1] for k in ("own", "peers", "pairs", "progress"))
    n_out = 3 * len(network.COMPONENTS)
    # name: (inputs, outputs, size at the start)
    layers = {
        "own": (own, WIDTH, 1.0),
        "peer": (peer, PAIR_WIDTH, 0.7),
        "pair": (pair, PAIR_WIDTH, 0.7),
        "own_to_pair": (WIDTH, PAIR_WIDTH, 0.7),
        "pair2": (PAIR_WIDTH, PAIR_WIDTH, 1.4),
        "attend": (PAIR_WIDTH, HEADS, 1.0),
        "own_to_state": (WIDTH, WIDTH, 0.7),
        "pooled": (HEADS * PAIR_WIDTH, WIDTH, 0.7),
        **{f"in{block}": (WIDTH, WIDTH, 1.4) for block in range(network.BLOCKS)},
        **{f"out{block}": (WIDTH, WIDTH, 0.3) for block in range(network.BLOCKS)},
        "last": (WIDTH, n_out, 0.2),
        "best": (WIDTH, n_out, 0.2),
        "lead": (WIDTH, 1, 0.2),
        "state_to_move": (WIDTH, MOVE_WIDTH, 0.3),
        "move": (move, MOVE_WIDTH, 1.0),
        "move2": (MOVE_WIDTH, MOVE_WIDTH, 1.4),
        "move3": (MOVE_WIDTH, 3 * network.STEP_COMPONENTS, 0.3),
    }
    weights = {name: torch.randn(n, m) * size / n**0.5 for name, (n, m, size) in layers.items()}
    biased = ["own", "pair2", "last", "best", "lead", "move", "move2", "move3"]
    for name in biased + [f"in{block}" for block in range(network.BLOCKS)]:
        weights[name + "_bias"] = torch.zeros(layers[name][1])
    weights["bases"] = torch.eye(4)[:3, network.COMPONENTS]
    return {name: value.requires_grad_() for name, value in weights.items()}


def log_density(mixture: Mixture, values: Tensor) -> Tensor:
    z = (values[:, None] - mixture.centres) / mixture.widths
    each = logsigmoid(z) + logsigmoid(-z) - mixture.widths.log()
    return (mixture.logits.log_softmax(1) + each).logsumexp(1)


def log_odds_below_zero(mixture: Mixture) -> Tensor:
    z, logits = mixture.centres / mixture.widths, mixture.logits
    return (logits + logsigmoid(-z)).logsumexp(1) - (logits + logsigmoid(z)).logsumexp(1)


def losses(weights: network.Weights, batch: Batch) -> dict[str, Tensor]:
    """The mean loss of the endings, of win or lose, and of the moves."""
    weight, won, moved, by_best, has_bar, n_trials, record = batch["labels"].T
    with torch.autocast("cpu", torch.bfloat16):
        inputs = (batch[name] for name in ("own", "peers", "pairs", "absent"))
        state = network.encode(torch, weights, *inputs).float()
    last, best = (
        network.ending(torch, weights, state, batch["bases"], k) for k in ("last", "best")
    )
    ending = -(1 - 0.7 * by_best) * log_density(last, batch["outcomes"][:, 0])
    ending -= (0.3 + 0.7 * by_best) * log_density(best, batch["outcomes"][:, 1])
    odds = torch.where(by_best > 0, log_odds_below_zero(best), log_odds_below_zero(last))
    odds = torch.where(has_bar > 0, odds, network.lead_logit(weights, state))
    # A trial that already holds the record has nothing left to forecast.
    undecided = 1 - has_bar * by_best * record
    # Trials stop at chances near 1/n. Weighing wins n times, and shifting the odds to match, is
    # still a proper score, but one that cares most about those chances.
    focus = 1 + n_trials
    emphasis = undecided * torch.where(won > 0, focus, 1) * (n_trials / focus).sqrt()
    win = binary_cross_entropy_with_logits(odds + focus.log(), won, emphasis, reduction="none")
    move = -log_density(network.next_move(torch, weights, state.detach(), batch["progress"]), moved)
    parts = {"ending": ending, "win": win, "move": move}
    return {name: (weight * part).mean() for name, part in parts.items()}


def train(
    examples: Examples, epochs: float, seed: int, start: network.Weights | None = None
) -> dict[str, np.ndarray]:
    """Train new weights, or adjust those in `start` at a lower rate."""
    torch.manual_seed(seed)
    data = {name: torch.from_numpy(values) for name, values in examples.items()}
    weights, rate = initial_weights(data), LEARNING_RATE
    if start is not None:
        weights = {name: torch.tensor(start[name], requires_grad=True) for name in weights}
        rate /= 6
    n = len(data["own"])
    n_steps = max(1, int(epochs * n / BATCH))
    hidden = [value for value in weights.values() if value.ndim == 2 and min(value.shape) >= 48]
    others = [value for value in weights.values() if all(value is not h for h in hidden)]
    optimisers = [
        torch.optim.Muon(hidden, weight_decay=WEIGHT_DECAY, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW(others, betas=(0.9, 0.98), weight_decay=0, fused=True),
    ]
    order = torch.cat([torch.randperm(n) for _ in range(int(epochs) + 1)])
    for step in tqdm(range(n_steps), "Training", mininterval=5):
        parts = losses(weights, take(data, order[step * BATCH : (step + 1) * BATCH]))
        (parts["ending"] + WIN_WEIGHT * parts["win"] + 0.3 * parts["move"]).backward()
        torch.nn.utils.clip_grad_norm_(weights.values(), 1.0)
        for optimiser in optimisers:
            done = step / n_steps
            optimiser.param_groups[0]["lr"] = rate * min(0.01 + done / 0.02, 1 - done)
            optimiser.step()
            optimiser.zero_grad()
    return {name: value.detach().numpy() for name, value in weights.items()}


def simulate(seeds: range, tidy: bool = False) -> list[Examples]:
    shards = [seeds[i : i + TASKS_PER_SHARD] for i in range(0, len(seeds), TASKS_PER_SHARD)]
    with ProcessPoolExecutor() as workers:
        return list(tqdm(workers.map(make_shard, shards, repeat(tidy)), "Simulating", len(shards)))


def main() -> None:
    parser = argparse.ArgumentParser(description="Retrain the default predictor.")
    parser.add_argument("--tasks", type=int, default=68_000)
    parser.add_argument("--epochs", type=float, default=3)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--output", type=Path, default=network.WEIGHTS_FILE)
    args = parser.parse_args()

    first = args.seed * 10**8
    shards = simulate(range(first, first + args.tasks))
    tidy = simulate(range(first + args.tasks, first + args.tasks * 18 // 17), tidy=True)
    # One thread, so that the result does not depend on the machine's size.
    torch.set_num_threads(1)
    weights = train(pack(shards), args.epochs, args.seed)
    # Tidy studies are too few in the first stage for their slow winners to be learned.
    weights = train(pack(shards[: 4 * len(tidy)] + tidy), 1, args.seed, start=weights)
    weights[network.CARD] = np.array(json.dumps({"inputs": input_names()}))
    np.savez_compressed(args.output, **weights)  # type: ignore[arg-type]


if __name__ == "__main__":
    main()
