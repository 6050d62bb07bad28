"""The predictor: from traces to the network's context, and on to rollouts."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from lc_pruners.curves import Trace
from lc_pruners.forecast import Rollouts
from lc_pruners.predictors.base import Predictor, TrainingSet
from lc_pruners.predictors.bounds import BoundedRollouts, bounds_for
from lc_pruners.predictors.params import ParamSpace, tabulate
from lc_pruners.predictors.pretrained.blend import Blend
from lc_pruners.predictors.pretrained.context import Context, Hints
from lc_pruners.predictors.pretrained.grid import Axis, unpack
from lc_pruners.predictors.pretrained.rollouts import NetworkRollouts
from lc_pruners.predictors.trend import TrendRollouts

# The most curves that are read as context. More are thinned evenly.
MOST_CURVES = 150
# The weight of the forecast made beside fully trusted earlier curves, against that made without.
HISTORY_WEIGHT = 0.5


class PretrainedPredictor(Predictor):
    """Forecasts with a network trained on simulated studies. It works from one other curve.

    >>> from lc_pruners import Curve
    >>> predictor = PretrainedPredictor().fit([Curve([0.9, 0.6, 0.5, 0.45])])
    >>> predictor.forecast(Curve([0.8, 0.5]), until=4).steps
    array([3., 4.])

    `fit` trains nothing: the curves are the context in which a new one is read. A run that is its
    own only context is forecast as `forecast_run` does.

    Args:
        direction: "minimize" or "maximize".
        seed: The same seed, curves and prefix give the same rollouts.
    """

    reads_context = True

    def learn(self, data: TrainingSet) -> None:
        traces = data.traces
        scores = [trace.score(data.judge_by) if trace.finished else np.inf for trace in traces]
        best = scores.index(min(scores))
        rows = sorted({best, *_thin(len(traces), MOST_CURVES)})
        horizons = [data.horizons[i] for i in rows]
        self._data = replace(data, traces=[traces[i] for i in rows], horizons=horizons)
        fullest = max(rows, key=lambda i: len(traces[i].steps))
        self._guides = [(traces[i], data.horizons[i]) for i in (fullest, best)]
        self._usual = self._frame(*self._guides[0])
        self._reading = self._read(*self._usual)

    def roll(self, trace: Trace, until: float) -> Rollouts:
        if self._is_alone(trace):
            # The network was trained to compare runs, and here there is nothing to compare.
            free, way = TrendRollouts(trace, until, self.seed), self.direction
            return BoundedRollouts(free, bounds_for([trace], way), [trace], way)
        frame = self._frame(trace, until)
        reading = self._reading if frame == self._usual else self._data.cache(self._read, *frame)
        own = reading.roll(trace, until, self.seed)
        if not self._data.trust:
            return own
        # The network may take a borrowed curve for the incumbent, but only to measure others from.
        helped = self._data.cache(self._read_pooled, *frame).roll(trace, until, self.seed)
        return Blend(own, helped, HISTORY_WEIGHT * self._data.trust)

    def __getstate__(self) -> dict[str, Any]:
        return {k: v for k, v in vars(self).items() if k not in ("_usual", "_reading")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        """What was read from the curves is read again, as this version's network needs it."""
        vars(self).update(state)
        if self.fitted:
            self._usual = self._frame(*self._guides[0])
            self._reading = self._read(*self._usual)

    def _is_alone(self, trace: Trace) -> bool:
        traces = self._data.traces
        return not self._data.live and all(np.array_equal(t.losses, trace.losses) for t in traces)

    def _read(self, axis: Axis, until: float | None) -> Reading:
        return Reading(self._data, axis, until)

    def _read_pooled(self, axis: Axis, until: float | None) -> Reading:
        return Reading(self._data.pooled(), axis, until)

    def _frame(self, trace: Trace, until: float) -> tuple[Axis, float | None]:
        """In a study, each run spans the axis to its own horizon. Otherwise all share `until`."""
        live = self._data.live
        guides = self._guides if live else [(guide, until) for guide, _ in self._guides]
        return Axis.of([*guides, (trace, until)]), None if live else until


class Reading:
    """A training set as context, for forecasts to `until` or else to each run's own horizon."""

    def __init__(self, data: TrainingSet, axis: Axis, until: float | None) -> None:
        traces, horizons = data.traces, data.horizons
        ends_known = until is None or until <= max(horizons)
        if until is not None:
            horizons = [until] * len(traces)
        self._axis, self._cache = axis, data.cache
        names = sorted(set().union(*(trace.numbers for trace in traces)))
        table = tabulate(traces, names)
        self._space = ParamSpace.of_table(names, table)
        by_best = data.judge_by == "best"
        rows = [
            data.cache(Axis.row, axis, trace, horizon, ends_known and trace.finished)
            for trace, horizon in zip(traces, horizons, strict=True)
        ]
        self._context = Context(axis.grid, unpack(rows), self._space.encode_table(table), by_best)

    def roll(self, trace: Trace, until: float, seed: int) -> Rollouts:
        hints = self._cache(self._hints, *trace.numbers.items())
        grid, origin = self._axis
        curve = unpack([self._axis.row(trace, until, ended=False, newest=True)])
        steps = (origin + grid.shares * (until - origin)).round(9)
        steps[-1] = until
        return NetworkRollouts(self._context, curve, hints, steps, trace.steps[-1], seed)

    def _hints(self, *numbers: tuple[str, float]) -> Hints:
        traces = [Trace(np.zeros(0), np.zeros(0), dict(numbers), finished=False)]
        return self._context.hints(self._space.encode(traces))


def _thin(count: int, most: int) -> list[int]:
    return [i * count // most for i in range(most)] if count > most else list(range(count))
