"""The predictor: from traces to the network's context, and on to rollouts."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from lc_pruners.curves import Array, Trace, origin_of
from lc_pruners.forecast import Rollouts
from lc_pruners.predictors.base import Predictor, TrainingSet
from lc_pruners.predictors.params import ParamSpace, tabulate
from lc_pruners.predictors.pretrained.context import Context, Hints
from lc_pruners.predictors.pretrained.grid import BEST, RAW, Axis, Grid, unpack
from lc_pruners.predictors.pretrained.past import Past
from lc_pruners.predictors.pretrained.rollouts import NetworkRollouts

# The most curves that are read as context, and of an earlier study. More are thinned evenly.
MOST_CURVES, MOST_OLD_CURVES = 150, 300


class PretrainedPredictor(Predictor):
    """Forecasts with a network trained on simulated studies. It works from one other curve.

    >>> from lc_pruners import Curve
    >>> predictor = PretrainedPredictor().fit([Curve([0.9, 0.6, 0.5, 0.45])])
    >>> predictor.forecast(Curve([0.8, 0.5]), until=4).steps
    array([3., 4.])

    `fit` trains nothing: the curves are the context in which a new one is read.

    Args:
        direction: "minimize" or "maximize".
        seed: The same seed, curves and prefix give the same rollouts.
    """

    _reads_context = True

    def _fit(self, data: TrainingSet) -> None:
        traces = data.traces
        scores = [trace.score(data.judge_by) if trace.finished else np.inf for trace in traces]
        best = scores.index(min(scores))
        rows = sorted({best, *_thin(len(traces), MOST_CURVES)})
        horizons = [data.horizons[i] for i in rows]
        self._data = replace(data, traces=[traces[i] for i in rows], horizons=horizons)
        fullest = max(rows, key=lambda i: len(traces[i].steps))
        self._guides = [(traces[i], data.horizons[i]) for i in (fullest, best)]
        self._reading: tuple[object, Reading] | None = None

    def _roll(self, trace: Trace, until: float) -> Rollouts:
        # In a study, each run spans the axis up to its own horizon. Otherwise all share `until`.
        live = self._data.live
        guides = self._guides if live else [(guide, until) for guide, _ in self._guides]
        key = Axis.of([*guides, (trace, until)]), None if live else until
        cached = self._reading
        if cached is None or cached[0] != key:
            cached = self._reading = key, Reading(self._data, *key)
        return cached[1].roll(trace, until, self.seed)


class Reading:
    """A training set as context, for forecasts to `until` or else to each run's own horizon."""

    def __init__(self, data: TrainingSet, axis: Axis, until: float | None) -> None:
        traces, horizons = data.traces, data.horizons
        ends_known = until is None or until <= max(horizons)
        if until is not None:
            horizons = [until] * len(traces)
        self._axis = axis
        names = sorted(set().union(*(trace.numbers for trace in traces)))
        table = tabulate(traces, names)
        self._space = ParamSpace.of_table(names, table)
        by_best = data.judge_by == "best"
        past, self._old_space = _read_history(data.history, self._axis.grid, by_best)
        self._context = Context(
            self._axis.grid,
            self._axis.cells(traces, horizons, ends_known),
            self._space.encode_table(table),
            by_best,
            past,
            self._old_points(traces),
        )
        self._hinted: tuple[dict[str, float], Hints] | None = None

    def roll(self, trace: Trace, until: float, seed: int) -> Rollouts:
        hinted = self._hinted
        if hinted is None or hinted[0] != trace.numbers:
            hints = self._context.hints(self._space.encode([trace]), self._old_points([trace]))
            hinted = self._hinted = trace.numbers, hints
        grid, origin = self._axis
        curve = unpack(self._axis.row(trace, until, ended=False, newest=True)[None])
        steps = (origin + grid.shares * (until - origin)).round(9)
        steps[-1] = until
        return NetworkRollouts(self._context, curve, hinted[1], steps, trace.steps[-1], seed)

    def _old_points(self, traces: Sequence[Trace]) -> Array | None:
        space = self._old_space
        if space is None:
            return None
        for trace in traces:
            if trace.memo.get("old point", [None])[0] is not space:
                row = np.array([[trace.numbers.get(name, np.nan) for name in space.names]])
                trace.memo["old point"] = space, space.encode_table(row)[0]
        return np.array([trace.memo["old point"][1] for trace in traces])


def _read_history(
    history: Sequence[Trace], grid: Grid, by_best: bool
) -> tuple[Past | None, ParamSpace | None]:
    """Old runs are stretched over the same grid. The result is kept with the first of them."""
    if not history:
        return None, None
    memo: dict[Any, Any] = history[0].memo
    key = grid, by_best, list(history)
    if memo.get("past", [None])[0] != key:
        traces = [history[i] for i in _thin(len(history), MOST_OLD_CURVES)]
        longest = max(traces, key=lambda trace: trace.steps[-1]).steps
        axis = Axis(grid, origin_of(longest))
        cells = axis.cells(traces, [longest[-1]] * len(traces), ends_known=True)
        space = ParamSpace.of(traces)
        memo["past"] = key, (Past(space.encode(traces), cells, BEST if by_best else RAW), space)
    return memo["past"][1]


def _thin(count: int, most: int) -> list[int]:
    return [i * count // most for i in range(most)] if count > most else list(range(count))
