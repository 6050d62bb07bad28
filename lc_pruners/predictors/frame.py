"""Unitless axes for one study's curves, shared by the VRNN and the baselines."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from lc_pruners.curves import Array, JudgeBy, Trace, TrainingSet
from lc_pruners.predictors.timeline import Timeline
from lc_pruners.predictors.transfer import OLD_RUN

# A whole run is about this many moves. More draw finer curves, and cost time in proportion.
MOVES = 12
# A state beyond this, some 10,000 spreads from the good runs, has simply exploded.
LARGEST_STATE = 10.0
# The positions at which a study's usual curve is tabulated.
KNOTS = np.linspace(0, 1, 101)


@dataclass(frozen=True)
class Frame:
    """The axes of one study.

    A step's position is the square root of the share of the run spent, so that even moves are
    short at first, where curves bend. A loss's state is asinh((loss - centre) / spread), which is
    linear among the good runs and logarithmic among those that explode.
    """

    timeline: Timeline
    # Judged by its best report, a run is read as its best so far.
    judge_by: JudgeBy
    centre: float
    spread: float
    lowest: float
    highest: float
    # At each knot, the sum of the median moves so far, and how many runs got there.
    usual: Array
    reached: Array

    @classmethod
    def of(cls, traces: Sequence[Trace], horizons: Sequence[float], judge_by: JudgeBy) -> Frame:
        centre, spread = _scale(traces, judge_by)
        axes = cls(
            timeline=Timeline.of(traces, horizons),
            judge_by=judge_by,
            centre=centre,
            spread=spread,
            lowest=min(trace.score("best") for trace in traces),
            highest=max(float(trace.losses.max()) for trace in traces),
            usual=KNOTS,
            reached=KNOTS,
        )
        table = axes.tabulate(traces, horizons, KNOTS)
        moves = np.ma.median(np.ma.masked_invalid(np.diff(table)), axis=0).filled(0)
        return replace(axes, usual=np.r_[0, moves.cumsum()], reached=np.isfinite(table).sum(axis=0))

    @classmethod
    def with_history(cls, data: TrainingSet) -> Frame:
        """Borrowed runs help to set the scale and the usual moves, but vouch for less."""
        own = cls.of(data.traces, data.horizons, data.judge_by)
        if not data.history:
            return own
        pooled = data.pooled()
        both = cls.of(pooled.traces, pooled.horizons, data.judge_by)
        reached = own.reached + OLD_RUN * (both.reached - own.reached)
        return replace(both, timeline=own.timeline, reached=reached)

    def positions(self, steps: Array, horizon: float) -> Array:
        return np.sqrt(np.maximum(steps - self.timeline.origin, 0) / self.timeline.span(horizon))

    def state(self, losses: Array | float) -> Array:
        # Rounded, so that a change of units leaves no trace for training to amplify.
        return np.arcsinh((losses - self.centre) / self.spread).round(5)

    def states(self, trace: Trace) -> Array:
        best = self.judge_by == "best"
        return self.state(np.minimum.accumulate(trace.losses) if best else trace.losses)

    def losses(self, states: Array) -> Array:
        return self.centre + self.spread * np.sinh(states)

    def tabulate(self, traces: Sequence[Trace], horizons: Sequence[float], at: Array) -> Array:
        """Each run's states at these positions; NaN where it did not get."""
        rows = [
            np.interp(at, self.positions(trace.steps, horizon), self.states(trace), right=np.nan)
            for trace, horizon in zip(traces, horizons, strict=True)
        ]
        return np.clip(rows, -LARGEST_STATE, LARGEST_STATE)

    def limits(self, trace: Trace) -> Array:
        """The states between which rollouts stay: the range seen, and as much again each side."""
        low, high = min(self.lowest, trace.losses.min()), max(self.highest, trace.losses.max())
        margin = high - low + 3 * self.spread
        return self.state(np.array([low - margin, high + margin]))

    def steps_ahead(self, steps: Array, until: float) -> Array:
        """Steps at even positions up to `until`, moved to where the run will report."""
        now, end = self.positions(np.array([steps[-1], until]), until)
        count = min(max(round(MOVES * (end - now)), 1), 2 * MOVES)
        origin, span = self.timeline.origin, self.timeline.span(until)
        ahead = origin + span * np.linspace(now, end, count + 1)[1:-1] ** 2
        interval = steps[-1] - (steps[-2] if len(steps) > 1 else origin)
        if interval > 0:
            ahead = steps[-1] + interval * np.round((ahead - steps[-1]) / interval)
        return np.unique(np.append(ahead[(steps[-1] < ahead) & (ahead < until)], until))


def _scale(traces: Sequence[Trace], judge_by: JudgeBy) -> tuple[float, float]:
    """A good run's score, and the typical distance from it."""
    scores = np.sort([trace.score(judge_by) for trace in traces])
    centre = scores[len(scores) // 10]
    gaps = np.sort(np.abs(scores - centre))
    # A few scores say little about the spread, so the leader's own progress stands in at first.
    leader = min(traces, key=lambda trace: trace.score(judge_by)).losses
    progress = np.quantile(np.abs(leader - centre), 0.75, method="lower")
    spread = gaps[(len(gaps) - 1) // 2] + progress / len(scores)
    return float(centre), float(spread or gaps[-1] or np.ptp(leader) or abs(centre) or 1.0)
