"""The contract that every predictor meets."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import ClassVar, TypeVar

from lc_pruners._checks import as_number, check_choice, check_integer
from lc_pruners.curves import SIGNS, Curve, CurveSet, Direction, JudgeBy, Trace, as_trace
from lc_pruners.forecast import Forecast, Rollouts

P = TypeVar("P", bound="Predictor")


class Evidence(CurveSet):
    """A live study's curves, with what the stopping engine knows about them.

    Args:
        horizons: The step at which each curve ends, or would have ended.
        history: Curves of earlier studies, perhaps on another scale or in another direction.
    """

    def __init__(
        self,
        curves: Iterable[Curve],
        horizons: Sequence[float],
        judge_by: JudgeBy,
        history: Sequence[Curve] = (),
    ) -> None:
        super().__init__(curves)
        self.horizons = horizons
        self.judge_by = judge_by
        self.history = history if isinstance(history, CurveSet) else CurveSet(history)


@dataclass(frozen=True)
class TrainingSet:
    """`Evidence` past the door. No trace is empty, and `traces` holds at least one."""

    traces: list[Trace]
    horizons: list[float]
    judge_by: JudgeBy = "last"
    history: Sequence[Trace] = ()
    # True in a live study, where `until` is always the end of the forecast curve's own run.
    live: bool = False


class Predictor(ABC):
    """Conditions on curves, then rolls any curve forward.

    `fit` and `forecast` are stable. What a subclass must implement is provisional, and may change
    in any release.

    Args:
        direction: "minimize" or "maximize".
        seed: The same seed, curves and prefix give the same forecast.
    """

    # True if `fit` only reads its curves, and is cheap enough to repeat whenever they change.
    _reads_context: ClassVar[bool] = False

    def __init__(self, *, direction: Direction = "minimize", seed: int = 0) -> None:
        check_choice("direction", direction, SIGNS)
        check_integer("seed", seed, 0)
        self.direction = direction
        self.seed = seed
        self._fitted = False

    def fit(self: P, curves: Iterable[Curve]) -> P:
        """Condition on these curves, forgetting earlier ones. They may differ in length."""
        if isinstance(curves, CurveSet) and curves.direction not in (None, self.direction):
            raise ValueError(
                f"The curves' direction is {curves.direction!r} but the predictor's is "
                f"{self.direction!r}; make it with direction={curves.direction!r}."
            )
        traces = [self._trace(curve) for curve in curves]
        usable = [trace for trace in traces if len(trace.steps)]
        if not usable:
            raise ValueError("fit needs at least one curve with a finite value.")
        if isinstance(curves, Evidence):
            horizons = [h for h, t in zip(curves.horizons, traces, strict=True) if len(t.steps)]
            old = (as_trace(c, curves.history.direction or self.direction) for c in curves.history)
            history = [trace for trace in old if len(trace.steps)]
            self._fit(TrainingSet(usable, horizons, curves.judge_by, history, live=True))
        else:
            self._fit(TrainingSet(usable, [max(t.steps[-1] for t in usable)] * len(usable)))
        self._fitted = True
        return self

    def forecast(self, curve: Curve, until: float) -> Forecast:
        """Roll the start of a curve forward to step `until`."""
        if not self._fitted:
            raise ValueError(f"This {type(self).__name__} has seen no curves; call fit first.")
        trace = self._trace(curve)
        if not len(trace.steps):
            raise ValueError("The curve has no finite value to forecast from.")
        if not curve.steps[-1] < as_number(until) < math.inf:
            raise ValueError(
                f"until must be a step after the curve's last, {curve.steps[-1]:g}; got {until!r}."
            )
        return Forecast(self._roll(trace, float(until)), self.direction, trace.score("best"))

    def _trace(self, curve: Curve) -> Trace:
        if not isinstance(curve, Curve):
            raise TypeError(f"Expected a Curve; got a {type(curve).__name__}. Use Curve(values).")
        return as_trace(curve, self.direction)

    @abstractmethod
    def _fit(self, data: TrainingSet) -> None:
        """Learn from `data`. Bind new attributes, and change no object that old ones refer to."""

    @abstractmethod
    def _roll(self, trace: Trace, until: float) -> Rollouts:
        """Roll forward, without changing the predictor. Draws depend on `seed` alone."""
