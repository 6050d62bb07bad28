"""The contract that every predictor meets."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from typing import ClassVar, TypeVar

from lc_pruners._checks import as_number, check_choice, check_integer
from lc_pruners.cache import NO_CACHE, Cache
from lc_pruners.curves import (
    SIGNS,
    Curve,
    CurveSet,
    Direction,
    History,
    JudgeBy,
    Trace,
    TrainingSet,
    as_trace,
)
from lc_pruners.forecast import Forecast, Rollouts
from lc_pruners.predictors.transfer import with_history

P = TypeVar("P", bound="Predictor")


class Evidence(CurveSet):
    """A live study's curves, with what else is known of it. See `TrainingSet`."""

    def __init__(
        self,
        curves: Iterable[Curve],
        horizons: Sequence[float],
        judge_by: JudgeBy,
        history: Sequence[Curve] = (),
        cache: Cache = NO_CACHE,
    ) -> None:
        super().__init__(curves)
        self.horizons, self.judge_by, self.cache = horizons, judge_by, cache
        flat = history if isinstance(history, CurveSet) else CurveSet(history)
        self.history = flat if isinstance(flat, History) else History([flat])

    def as_training_set(self, direction: Direction) -> TrainingSet:
        traces = [as_trace(curve, direction) for curve in self]
        horizons = [h for h, trace in zip(self.horizons, traces, strict=True) if len(trace.steps)]
        usable = [trace for trace in traces if len(trace.steps)]
        data = TrainingSet(usable, horizons, self.judge_by, live=True, cache=self.cache)
        return with_history(data, self.history, direction)


class Predictor(ABC):
    """Conditions on curves, then rolls any curve forward.

    Users call `fit` and `forecast`. A subclass defines `learn` and `roll`, and
    `lc_pruners.testing.check_predictor` tests it.

    Args:
        direction: "minimize" or "maximize".
        seed: The same seed, curves and prefix give the same forecast.
    """

    # True if `learn` only reads its curves, and is cheap enough to repeat whenever they change.
    reads_context: ClassVar[bool] = False

    def __init__(self, *, direction: Direction = "minimize", seed: int = 0) -> None:
        check_choice("direction", direction, SIGNS)
        check_integer("seed", seed, 0)
        self.direction = direction
        self.seed = seed
        self._fitted = False

    @property
    def fitted(self) -> bool:
        return self._fitted

    def fit(self: P, curves: Iterable[Curve]) -> P:
        """Condition on these curves, forgetting earlier ones. They may differ in length."""
        curves = curves if isinstance(curves, CurveSet) else CurveSet(curves)
        if curves.direction not in (None, self.direction):
            raise ValueError(
                f"The curves' direction is {curves.direction!r} but the predictor's is "
                f"{self.direction!r}; make it with direction={curves.direction!r}."
            )
        data = curves.as_training_set(self.direction)
        if not data.traces:
            raise ValueError("fit needs at least one curve with a finite value.")
        self.learn(data)
        self._fitted = True
        return self

    def forecast(self, curve: Curve, until: float) -> Forecast:
        """Roll the start of a curve forward to step `until`."""
        if not self._fitted:
            raise ValueError(f"This {type(self).__name__} has seen no curves; call fit first.")
        trace = as_trace(curve, self.direction)
        if not len(trace.steps):
            raise ValueError("The curve has no finite value to forecast from.")
        if not curve.steps[-1] < as_number(until) < math.inf:
            raise ValueError(
                f"until must be a step after the curve's last, {curve.steps[-1]:g}; got {until!r}."
            )
        return Forecast(self.roll(trace, float(until)), self.direction, trace.score("best"))

    @abstractmethod
    def learn(self, data: TrainingSet) -> None:
        """Learn from `data`. Bind new attributes, and change no object that old ones refer to."""

    @abstractmethod
    def roll(self, trace: Trace, until: float) -> Rollouts:
        """Roll forward, without changing the predictor. Draws depend on `seed` alone."""
