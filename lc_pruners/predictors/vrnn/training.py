"""Fits the network by teacher forcing, on a prefix that grows."""

from __future__ import annotations

import math

import numpy as np
import torch
from torch.nn.functional import huber_loss
from tqdm import trange

from lc_pruners.predictors.vrnn.network import Network
from lc_pruners.predictors.vrnn.sequences import SHIFTS, Sequences

BATCH = 64
LEARNING_RATE, WEIGHT_DECAY = 0.02, 0.05
# Few curves get few updates, which keeps a refit short and the network from learning them by heart.
FEWEST_UPDATES, MOVES_PER_UPDATE, MOST_UPDATES = 30, 10, 200
# The prefix grows from this many moves to the whole curve, over this share of the updates.
FIRST_PREFIX, GROWTH = 5, 0.3
# An error beyond this many deviations, such as a run exploding, costs linearly.
OUTLIER = 2.5
# A fit shows its progress once it has taken this many seconds.
PROGRESS_AFTER = 5.0


def train(network: Network, data: Sequences, rng: np.random.Generator) -> None:
    lengths = data.lengths
    updates = min(FEWEST_UPDATES + int(lengths.sum()) // SHIFTS // MOVES_PER_UPDATE, MOST_UPDATES)
    weights = [weight.requires_grad_() for weight in network.weights.values()]
    optimiser = torch.optim.AdamW(
        weights, betas=(0.9, 0.98), weight_decay=WEIGHT_DECAY, foreach=True
    )
    inputs, moves = network.tensor(data.inputs), network.tensor(data.moves)
    bar = trange(
        updates,
        desc="Fitting the VRNN",
        delay=PROGRESS_AFTER,
        mininterval=1,
        leave=False,
        disable=None,
    )
    for update in bar:
        done = update / updates
        optimiser.param_groups[0]["lr"] = LEARNING_RATE * (1 + math.cos(math.pi * done)) / 2
        rows = rng.choice(len(lengths), BATCH, p=data.odds)
        grown = FIRST_PREFIX + max(len(moves) - FIRST_PREFIX, 0) * done / GROWTH
        prefix = min(round(grown), lengths[rows].max())
        mean, std, _ = network.read(inputs[:prefix, rows], *network.begin(data.thetas[rows], rng))
        optimiser.zero_grad()
        surprise(moves[:prefix, rows], mean, std).backward()
        torch.nn.utils.clip_grad_norm_(weights, 1.0)
        optimiser.step()


def surprise(moves: torch.Tensor, mean: torch.Tensor, std: torch.Tensor) -> torch.Tensor:
    """The mean Gaussian negative log-likelihood of the moves that are not padding."""
    real = moves.isfinite()
    errors = (moves[real] - mean[real]) / std[real]
    return std[real].log().mean() + huber_loss(errors, torch.zeros_like(errors), delta=OUTLIER)
