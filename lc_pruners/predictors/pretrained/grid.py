"""Curves of any length and cadence, reduced to a few dozen cells on one axis."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lc_pruners.curves import Array, Trace, origin_of
from lc_pruners.predictors.rungs import GROWTH, RUNGS

Indices = NDArray[np.intp]
# What is kept of each cell: the mean of its reports, the last of them, and the best so far.
MEAN, RAW, BEST = range(3)
# No cell is wider than this share of the run, and the first is no narrower than the other.
WIDEST, NARROWEST = 0.1, 1 / 4000
# A curve sets the grid if it has under this share of the reports of the one that would.
SPARSER = 0.7
# Absorbs rounding when a report falls on the end of a cell.
SLACK = 1 + 1e-9


class Grid:
    """Cells for runs of `n_reports`, of which the first comes at the share `first`.

    The cells end at the rungs, so that a decision uses every report up to it.
    """

    def __init__(self, n_reports: int, first: float) -> None:
        ends = [c for c in RUNGS if NARROWEST * n_reports <= c < n_reports] + [n_reports]
        counts = ends[:1]
        for end in ends[1:]:
            parts = int(np.ceil((end - counts[-1]) / max(1, WIDEST * n_reports)))
            counts += np.linspace(counts[-1], end, parts + 1)[1:].round().astype(int).tolist()
        self.counts = np.array(counts)
        self.shares = first + (1 - first) * (self.counts - 1) / (n_reports - 1)
        self.log_shares = np.log(self.shares)
        self.size = len(counts)
        now = np.arange(self.size)[:, None]
        # For each cell: the cells to look back at, ending with itself, and those to look ahead to.
        far = self._cell_at(self.shares[:, None] * [0, 1 / 8, 1 / 4, 1 / 2])
        self.behind = np.hstack([far, np.maximum(now + np.arange(-2, 1), 0)])
        later = self._cell_at(np.c_[2 * self.shares, 5 * self.shares, (1 + self.shares) / 2])
        last = np.full_like(now, self.size - 1)
        self.ahead = np.minimum(np.hstack([now + 1, later, last - 1, last]), last)

    def _cell_at(self, shares: Array) -> Indices:
        return np.maximum(np.searchsorted(self.shares, shares * SLACK, side="right") - 1, 0)


make_grid = lru_cache(maxsize=256)(Grid)


class Cells(NamedTuple):
    """Several curves on one grid. Values past a curve's `reach` mean nothing."""

    values: Array  # (curves, 3, cells)
    reach: Indices  # The last cell that each has covered. A finished curve covers them all.
    length: Array  # The share at which a finished curve stopped itself; otherwise 1.
    log_horizon: Array

    def take(self, rows: Indices) -> Cells:
        return Cells(*(field[rows] for field in self))  # type: ignore[arg-type]


def reduce_reports(losses: Array, counts: Indices) -> Array:
    """From (..., reports) to (..., 3, cells). `counts` of the reports lie up to each cell's end."""
    last = np.maximum(counts - 1, 0)
    starts = np.concatenate([[0], counts[:-1]])
    sizes = counts - starts
    values = np.empty((*losses.shape[:-1], 3, len(counts)))
    values[..., MEAN, :] = values[..., RAW, :] = losses[..., last]
    values[..., BEST, :] = np.minimum.accumulate(losses, axis=-1)[..., last]
    if sizes.max() > 1:
        filled = sizes > 0
        sums = np.add.reduceat(losses[..., : counts[-1]], starts[filled], axis=-1)
        values[..., MEAN, filled] = sums / sizes[filled]
    return values


class Axis(NamedTuple):
    """How a study's steps map to a grid: each run spans it from `origin` to its own horizon."""

    grid: Grid
    origin: float

    @classmethod
    def of(cls, guides: Sequence[tuple[Trace, float]]) -> Axis:
        """Take the cadence of the first (curve, horizon), or of a later one that is much sparser.

        A dense curve reduces to a sparse grid, but a sparse one cannot fill a dense grid's cells.
        """
        origin = origin_of(guides[0][0].steps)
        chosen = math.inf, 0.5
        for trace, horizon in guides:
            start, end, count = float(trace.steps[0]), float(trace.steps[-1]), len(trace.steps)
            if origin < start < horizon:
                gap = (end - start) / (count - 1) if count > 1 else start - origin
                n_reports = max(2, 1 + round((horizon - start) / gap))
                if n_reports < SPARSER * chosen[0]:
                    chosen = n_reports, (start - origin) / (horizon - origin)
        return cls(make_grid(2 if chosen[0] == math.inf else chosen[0], chosen[1]), origin)

    def row(self, trace: Trace, horizon: float, ended: bool, newest: bool = False) -> Array:
        """One curve's `Cells`, packed flat.

        With `newest`, a curve that ends a little past a cell is squeezed to end on it, so that its
        latest reports are not lost.
        """
        grid = self.grid
        span = max(horizon - self.origin, 1e-12)
        shares = (trace.steps - self.origin) / span
        reach = max(int(grid.shares.searchsorted(shares[-1] * SLACK, side="right")) - 1, 0)
        if newest:
            reach = min(reach, grid.size - 2)
            if 1 < (excess := shares[-1] / grid.shares[reach]) < GROWTH:
                shares = shares / excess
        counts = shares.searchsorted(grid.shares * SLACK, side="right")
        values = reduce_reports(trace.losses, counts)
        # Reports off the grid's cadence are moved along the curve to the cells' ends.
        if np.abs(shares[counts - 1] - grid.shares)[: reach + 1].max() > 1e-9:
            between = np.interp(grid.shares, shares, trace.losses)
            values[:2] += between - values[RAW]
            values[BEST] = np.minimum(values[BEST], np.minimum.accumulate(values[RAW]))
        length = min(shares[-1], 1.0) if ended else 1.0
        reach = grid.size - 1 if ended else reach
        return np.concatenate([values.ravel(), [reach, length, np.log(span)]])


def unpack(packed: Sequence[Array]) -> Cells:
    rows = np.array(packed)
    values = rows[:, :-3].reshape(len(rows), 3, -1)
    return Cells(values, rows[:, -3].astype(np.intp), rows[:, -2], rows[:, -1])
