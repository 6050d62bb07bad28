"""Where one run will end, with or without others to compare it with."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from lc_pruners.curves import Curve, CurveSet, Direction, Trace, TrainingSet
from lc_pruners.forecast import Forecast, Rollouts
from lc_pruners.predictors.base import Predictor
from lc_pruners.predictors.bounds import BoundedRollouts, bounds_for
from lc_pruners.predictors.pretrained import PretrainedPredictor
from lc_pruners.predictors.trend import TrendRollouts

# Other runs help only if one went this share of the way that the run still has to go.
FAR_ENOUGH = 0.9


def forecast_run(
    curve: Curve,
    until: float,
    *,
    others: Iterable[Curve] = (),
    direction: Direction | None = None,
    bounds: Sequence[float | None] | None = None,
    seed: int = 0,
) -> Forecast:
    """Where a run will be at step `until`. It needs no other run.

    >>> forecast = forecast_run(Curve([2.1, 1.3, 0.9, 0.7, 0.6, 0.54]), until=50)
    >>> low, median, high = forecast.score()
    >>> 0 < low < median < 0.54
    True

    Args:
        curve: The reports so far.
        until: The step to forecast to.
        others: Runs of the same task. If some have finished, and got about as far as `until`,
            the pretrained predictor compares the run with them. Otherwise its trend is carried on.
        direction: "minimize" or "maximize". By default that of `others`, or else "minimize".
        bounds: The lowest and the highest value that the metric can take; None for either is no
            bound. By default, a minimised metric that was never negative stays positive, and a
            maximised one that was always between 0 and 1 stays there.
        seed: The same seed and curves give the same rollouts.
    """
    others = others if isinstance(others, CurveSet) else CurveSet(others)
    predictor = _OneRun(direction=direction or others.direction or "minimize", seed=seed)
    predictor.bounds, predictor.metric = bounds, others.metric
    curves = CurveSet([*others, curve], direction=others.direction)
    return predictor.fit(curves).forecast(curve, until)


def guides(traces: Iterable[Trace], run: Trace, until: float) -> list[Trace]:
    """The finished runs, if any shows what happens by `until`; otherwise none."""
    finished = [trace for trace in traces if trace.finished and trace is not run]
    needed = run.steps[-1] + FAR_ENOUGH * (until - run.steps[-1])
    return finished if any(trace.steps[-1] >= needed for trace in finished) else []


class _OneRun(Predictor):
    bounds: Sequence[float | None] | None = None
    metric: str | None = None

    def learn(self, data: TrainingSet) -> None:
        self._traces = data.traces

    def roll(self, trace: Trace, until: float) -> Rollouts:
        bounds = bounds_for(self._traces, self.direction, self.bounds, self.metric)
        free: Rollouts
        if context := guides(self._traces, trace, until):
            network = PretrainedPredictor(direction=self.direction, seed=self.seed)
            network.learn(TrainingSet(context, [until] * len(context)))
            free = network.roll(trace, until)
        else:
            free = TrendRollouts(trace, until, self.seed)
        return BoundedRollouts(free, bounds, [*context, trace], self.direction)
