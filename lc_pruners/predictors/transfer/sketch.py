"""A study's curves as a small table on unitless axes, in which two studies can be compared."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from lc_pruners.curves import SIGNS, Array, Direction, Trace
from lc_pruners.predictors.bounds import bounds_for

# The shares of a run at which curves are compared.
KNOTS = np.array([0.02, 0.08, 0.2, 0.45, 1.0])
# The logarithm's pole lies this share of the usual height below the floor, which a run may reach.
MARGIN = 0.02


@dataclass(frozen=True)
class Warp:
    """level = log(loss - pole), as losses near their floor by ratios. With no pole, the loss."""

    pole: float = -math.inf

    @classmethod
    def of(cls, traces: Sequence[Trace], direction: Direction) -> Warp:
        floor = min(SIGNS[direction] * bound for bound in bounds_for(traces, direction))
        height = float(np.median([trace.losses[0] for trace in traces])) - floor
        return cls(floor - MARGIN * height) if 1e-9 * abs(floor) < height < math.inf else cls()

    @property
    def logarithmic(self) -> bool:
        return self.pole > -math.inf

    def level(self, losses: Array) -> Array:
        return np.log(losses - self.pole) if self.logarithmic else losses

    def loss(self, levels: Array) -> Array:
        return self.pole + np.exp(np.minimum(levels, 200)) if self.logarithmic else levels


def sketch(traces: Sequence[Trace], shares: Sequence[Array]) -> Array:
    """Each run's losses at the knots; NaN at those, but the first, that it was stopped before."""
    rows = []
    for trace, spent in zip(traces, shares, strict=True):
        rows.append(np.interp(KNOTS, spent, trace.losses))
        if not trace.finished:
            rows[-1][1:][KNOTS[1:] > spent[-1]] = np.nan
    return np.array(rows)


def completed(table: Array) -> Array:
    """A stopped run goes on as did the nearest that went further."""
    table = table.copy()
    for k in range(1, table.shape[1]):
        stopped, moves = np.isnan(table[:, k]), 0.0
        if not stopped.all():
            distances = np.abs(table[stopped, None, :k] - table[~stopped, :k]).sum(axis=2)
            moves = (table[~stopped, k] - table[~stopped, k - 1])[distances.argmin(axis=1)]
        table[stopped, k] = table[stopped, k - 1] + moves
    return table
