"""The line that takes an earlier study's levels to this one's, and the evidence for it.

Each run of this study is taken for a noisy copy of some earlier run. That is point-set registration
with a mixture model (Myronenko and Song, 2010), but summed over a grid of lines, as one or two runs
leave the line in doubt.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from lc_pruners.curves import Array

# How far a copy strays, as a share of the earlier study's range, and its Student's t's freedom.
NOISE, FREEDOM = 0.2, 4
# A whole run counts as this many independent values, and a first report as one.
WHOLE_RUN = 2.5
# Cauchy priors on the log of the slope, and on the shift as a share of the range. They favour an
# unchanged scale, and give way quickly.
SLOPE_PRIOR, SHIFT_PRIOR = 0.5, 0.5
# Half of the line's error at the first report is undone if it is this many of the deviations there.
HEAD_SPREADS = 0.5
# The grid: the gap between log slopes, and the number of shifts.
SLOPE_STEP, SHIFTS = 0.4, 16


class Alignment(NamedTuple):
    """own level = slope * earlier level + shift, plus `head` at the first report."""

    slope: float
    shift: float
    head: float
    # The log marginal likelihood of this study's runs.
    evidence: float


def extent(levels: Array) -> float:
    """The range of the levels, without the worst, which may have diverged."""
    low, high = np.quantile(levels, [0.03, 0.8])
    return float(high - low or np.ptp(levels))


def align(own: Array, earlier: Array, size: float) -> Alignment:
    """Register two sketches.

    Args:
        own: This study's, best run first; NaN where a run did not get.
        earlier: The earlier study's, with no NaN.
        size: The earlier study's extent, above zero.
    """
    seen = np.isfinite(own)
    counts = seen.sum(axis=1, keepdims=True)
    anchor, old = own[0, seen[0]].mean(), earlier.mean()
    y, x = np.where(seen, own - anchor, 0) / size, (earlier - old) / size

    # A line is a slope, and the earlier level that the best own run stands for.
    matched = round(np.log(max(extent(y[seen]), 1e-100)) / SLOPE_STEP) if y.any() else 0
    slopes = SLOPE_STEP * np.union1d(np.arange(-3, 4), matched + np.arange(-2, 7))
    means = x[:, seen[0]].mean(axis=1)
    places = np.linspace(means.min() - 0.1, np.quantile(means, 0.95) + 0.1, SHIFTS)
    log_slope, place = (grid.ravel() for grid in np.meshgrid(slopes, places))

    # The sum of (y / slope + place - x)² for each line, own run and earlier run, multiplied out.
    r, c = np.exp(-log_slope)[:, None, None], place[:, None, None]
    own_part = ((y * r + c) ** 2 * seen).sum(axis=2, keepdims=True)
    squares = np.abs(own_part - 2 * r * (y @ x.T) - 2 * c * (seen @ x.T) + seen @ (x**2).T)
    dims = 1 + (WHOLE_RUN - 1) * (counts - 1) / (own.shape[1] - 1)
    density = (1 + squares * (dims / counts / FREEDOM / NOISE**2)) ** (-(FREEDOM + dims) / 2)

    larger = np.maximum(1, np.exp(log_slope))
    moved = ((anchor - old) / size - place) / larger
    prior = -np.log1p((log_slope / SLOPE_PRIOR) ** 2) - 2 * np.log(np.hypot(1, moved / SHIFT_PRIOR))
    # The Jacobians of the runs' values and of the shift, and the width of a cell of the grid.
    prior += (1 - dims.sum()) * log_slope - dims.sum() * np.log(size)
    prior += np.log(np.ptp(places) / larger)
    posterior = prior + np.log(density.mean(axis=2) + 1e-300).sum(axis=1)
    evidence = np.logaddexp.reduce(posterior)
    weights = np.exp(posterior - evidence)
    slope = float(np.exp(weights @ log_slope))
    shift = anchor - slope * (old + size * (weights @ place))
    # Where runs begin close together, the line's small error there would make new ones look odd.
    copies = np.tensordot(weights, density / (density.sum(axis=2, keepdims=True) + 1e-300), 1)
    head = np.median(own[:, 0] - slope * (copies @ earlier[:, 0]) - shift)
    head *= (head / (np.hypot(head, HEAD_SPREADS * slope * earlier[:, 0].std()) or 1.0)) ** 2
    return Alignment(slope, float(shift), float(head), float(evidence))
