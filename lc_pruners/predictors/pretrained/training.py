"""Retrains the default predictor on synthetic studies alone. It needs the `torch` extra.

python -m lc_pruners.predictors.pretrained.training
"""

from __future__ import annotations

import argparse
import json
from collections.abc import Iterable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import cast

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


def make_shard(seeds: range) -> Examples:
    with threadpool_limits(1):
        return pack(part for seed in seeds for part in task_examples(seed))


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
    weights["bases"] = torch.eye(5)[:4, network.COMPONENTS]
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
    state = network.encode(torch, weights, *(batch[k] for k in ("own", "peers", "pairs", "absent")))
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


def orthogonalised(matrix: Tensor) -> Tensor:
    """Muon's Newton-Schulz step. torch's own works in bfloat16, which most processors emulate."""
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalised(matrix.T).T
    x = matrix / (matrix.norm() + 1e-12)
    for _ in range(4):
        gram = x @ x.T
        x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return x


def train(examples: Examples, epochs: float, seed: int) -> dict[str, np.ndarray]:
    """Muon for the hidden layers, and Adam for the rest."""
    torch.manual_seed(seed)
    data = {name: torch.from_numpy(values) for name, values in examples.items()}
    weights, n = initial_weights(data), len(data["own"])
    n_steps = max(1, int(epochs * n / BATCH))
    hidden = {
        w: torch.zeros_like(w) for w in weights.values() if w.ndim == 2 and min(w.shape) >= 48
    }
    adam = torch.optim.Adam([w for w in weights.values() if w not in hidden], betas=(0.9, 0.98))
    order = torch.cat([torch.randperm(n) for _ in range(int(epochs) + 1)])
    for step in tqdm(range(n_steps), "Training", mininterval=5):
        parts = losses(weights, take(data, order[step * BATCH : (step + 1) * BATCH]))
        (parts["ending"] + WIN_WEIGHT * parts["win"] + 0.3 * parts["move"]).backward()
        torch.nn.utils.clip_grad_norm_(weights.values(), 1.0)
        rate = LEARNING_RATE * min(0.01 + step / n_steps / 0.02, 1 - step / n_steps)
        adam.param_groups[0]["lr"] = rate
        adam.step()
        with torch.no_grad():
            for weight, momentum in hidden.items():
                slope = cast(Tensor, weight.grad)
                update = orthogonalised(slope + 0.95 * momentum.mul_(0.95).add_(slope))
                weight -= rate * (WEIGHT_DECAY * weight + 0.2 * max(weight.shape) ** 0.5 * update)
        for weight in weights.values():
            weight.grad = None
    return {name: value.detach().numpy() for name, value in weights.items()}


def simulate(seeds: range) -> list[Examples]:
    shards = [seeds[i : i + TASKS_PER_SHARD] for i in range(0, len(seeds), TASKS_PER_SHARD)]
    with ProcessPoolExecutor() as workers:
        return list(tqdm(workers.map(make_shard, shards), "Simulating", len(shards)))


def main() -> None:
    parser = argparse.ArgumentParser(description="Retrain the default predictor.")
    parser.add_argument("--tasks", type=int, default=56_000)
    parser.add_argument("--epochs", type=float, default=2.5)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--output", type=Path, default=network.WEIGHTS_FILE)
    args = parser.parse_args()

    first = args.seed * 10**8
    examples = pack(simulate(range(first, first + args.tasks)))
    # One thread, so that the result does not depend on the machine's size.
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    weights = train(examples, args.epochs, args.seed)
    settings = {"tasks": args.tasks, "epochs": args.epochs, "seed": args.seed}
    card = {
        "inputs": input_names(),
        **settings,
        "torch": torch.__version__,
        "numpy": np.__version__,
    }
    weights[network.CARD] = np.array(json.dumps(card))
    np.savez_compressed(args.output, **weights)  # type: ignore[arg-type]


if __name__ == "__main__":
    main()
