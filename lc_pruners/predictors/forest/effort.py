"""How large a forest is grown, and how it is rolled out."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from lc_pruners.curves import Array


class Effort(NamedTuple):
    trees: int
    depth: int
    rollouts: int
    checkpoints: int


# A study refits often, from few whole curves, and forecasts several times for each trial.
IN_STUDY = Effort(trees=12, depth=7, rollouts=64, checkpoints=6)
ON_REQUEST = Effort(trees=32, depth=12, rollouts=128, checkpoints=10)


def normal_draws(steps: int, rollouts: int, seed: int) -> Array:
    """The noise of every rollout. Each step uses each quantile once, which steadies the tails."""
    quantiles = ndtri((np.arange(rollouts) + 0.5) / rollouts)
    return np.random.default_rng(seed).permuted(np.tile(quantiles, (steps, 1)), axis=1)
