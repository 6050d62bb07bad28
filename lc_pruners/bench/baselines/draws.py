"""Sampled futures for models that forecast every step at once."""

from __future__ import annotations

import numpy as np

from lc_pruners.curves import Array

PATHS = 128
# The least noise, in spreads, so that no forecast is certain.
LEAST_NOISE = 1e-3


def mirrored_normal(seed: int, steps: int) -> Array:
    """Standard normal draws, (PATHS, steps), whose mean and median are exactly zero."""
    half = np.random.default_rng(seed).standard_normal((PATHS // 2, steps))
    return np.r_[half, -half]
