"""Curves as the default forest sees them: a few checkpoints, on a scale set by the best run."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from lc_pruners.curves import LARGEST, Array, Trace

# Checkpoint k of K is at progress (k/K)^SPACING: curves move most, and are stopped, early on.
SPACING = 2.2
# In a study, a curve is read as its lowest point over this share of its steps so far. Wider
# forgives more spikes, and notices later that a run has turned for the worse.
WINDOW = 0.2
TAPS = np.linspace(1, 0, 6)
# The unit of the states is this quantile of the finished runs' distances from the best, held
# between these shares of the best run's own progress. Larger units make forecasts more cautious.
NEAR, LEAST_UNIT, MOST_UNIT = 0.3, 0.01, 0.3
# A state beyond this, some 80,000 units, has diverged and teaches nothing.
DIVERGED = 12.0
# States are rounded, so that a change of the reports' units cannot tip a split.
DIGITS = 5
# sinh overflows soon after this.
LARGEST_STATE = 600.0


@dataclass(frozen=True)
class Checkpoints:
    """Where curves are read, as progress from 0 to 1, and how."""

    progress: Array
    # The progress between two reports.
    interval: float
    # "raw", the "recent" lowest, or the "lowest" so far.
    reading: str

    @classmethod
    def of(cls, count: int, interval: float, reading: str) -> Checkpoints:
        """The first report, and `count` more where the runs have that many."""
        reports = max(2, round(1 / interval))
        wanted = (np.arange(count + 1) / count) ** SPACING
        progress = np.unique(np.maximum(np.round(wanted * reports), 1)) / reports
        return cls(progress, 1 / reports, reading)

    def read(self, trace: Trace, origin: float, span: float, progress: Array) -> Array:
        """The losses at these points."""
        if self.reading == "recent":
            width = np.maximum(WINDOW * progress, self.interval) * (progress < 1)
            taps = progress[:, None] - width[:, None] * TAPS
            return np.interp(origin + span * taps, trace.steps, trace.losses).min(axis=1)
        losses = np.minimum.accumulate(trace.losses) if self.reading == "lowest" else trace.losses
        return np.interp(origin + span * progress, trace.steps, losses)

    def row(self, trace: Trace, origin: float, span: float) -> Array:
        """The loss at each checkpoint, and NaN at those that the run did not pass."""
        row = self.read(trace, origin, span, self.progress)
        steps, slack = origin + span * self.progress, span * self.interval / 2
        row[steps + slack < trace.steps[0]] = np.nan
        # In a study, a run that finished early keeps its score to the end.
        if self.reading == "raw" or not trace.finished:
            row[steps - slack > trace.steps[-1]] = np.nan
        return row

    def place(self, progress: Array) -> Array:
        """Progress counted in checkpoints: -1 at the origin, 0 at the first, and so on."""
        knots = np.append(0.0, self.progress)
        beyond = np.log(np.maximum(progress, 1)) / -math.log(knots[-2])
        return np.interp(progress, knots, np.arange(-1, len(self.progress))) + beyond


@dataclass(frozen=True)
class Warp:
    """state = asinh((loss - centre) / unit): linear near the best score, logarithmic far off."""

    centre: float
    # 0 if the runs were all one constant, and so gave no scale.
    unit: float

    @classmethod
    def of(cls, traces: Sequence[Trace], table: Array) -> Warp:
        """From the runs that got furthest. `table` has their rows."""
        reach = ((~np.isnan(table)) * np.arange(1, table.shape[1] + 1)).argmax(axis=1)
        scores = table[np.arange(len(table)), reach]
        leaders = np.flatnonzero(reach == reach.max())
        leaders = leaders[np.argsort(scores[leaders], kind="stable")]
        best = leaders[0]
        centre = float(scores[best]) if scores[best] < math.inf else traces[best].score("last")
        # Medians, so that one wild report cannot set the scale.
        own = _distances(table[best], centre)
        if not len(own):
            own = _distances(table.ravel(), centre)[:1]
        extent = min(own[-1], 100 * own[(len(own) - 1) // 2]) if len(own) else 0.0
        gaps = _distances(scores[leaders], centre)
        near = gaps[int(NEAR * len(gaps))] if len(gaps) else math.inf
        changes = np.abs(np.diff(traces[best].losses[-20:]))
        noise = min(np.median(changes), extent) if len(changes) else 0.0
        unit = float(min(near, MOST_UNIT * extent) + LEAST_UNIT * extent + noise)
        return cls(centre, unit and max(unit, 1 / LARGEST))

    def for_trace(self, trace: Trace) -> Warp:
        """This warp, with a unit taken from the trace if it has none."""
        if self.unit:
            return self
        distance = float(np.abs(trace.losses - self.centre).max())
        return Warp(self.centre, max(distance or abs(self.centre) or 1.0, 1 / LARGEST))

    def state(self, losses: Array | float) -> Array:
        return np.arcsinh((losses - self.centre) / (self.unit or 1.0)).round(DIGITS)

    def loss(self, states: Array) -> Array:
        return self.centre + self.unit * np.sinh(np.clip(states, -LARGEST_STATE, LARGEST_STATE))


def _distances(losses: Array, centre: float) -> Array:
    """In order, leaving out ties and NaN."""
    distances = np.abs(losses - centre)
    return np.sort(distances[distances > 1e-12 * abs(centre)])
