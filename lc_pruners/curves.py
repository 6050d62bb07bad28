"""Learning curves as users give them, and as the models read them."""

from __future__ import annotations

import copy
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Real
from typing import Any, Literal, get_args, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lc_pruners._checks import check_choice
from lc_pruners.cache import NO_CACHE, Cache

Array = NDArray[np.float64]
Direction = Literal["minimize", "maximize"]
JudgeBy = Literal["last", "best"]
Status = Literal["finished", "stopped", "running", "failed"]

SIGNS: dict[str, float] = {"minimize": 1.0, "maximize": -1.0}
# Reports are clipped to this size, so that sums of their squares stay finite.
LARGEST = 1e100


class Curve:
    """The reports of one training run. Treat it as read-only.

    >>> Curve([0.9, 0.5, 0.4], params={"lr": 0.01}).steps
    array([1., 2., 3.])

    Args:
        values: The reported metric, in the user's units. NaN and infinity are allowed.
        params: The hyperparameters.
        steps: When each value was reported; 1, 2, 3, ... by default. They are sorted, and a
            repeated step keeps its first value.
        status: "finished", "stopped" (cut short by a pruner), "running" or "failed".
        name: What the run is called.
        objective: The value that the search was given for this run.
        seconds: How long the whole run took.
        infeasible: The run reached its end, but broke a constraint. It has no usable result, so
            its status is "failed".

    Attributes:
        status_known: False if its source does not say why the run is short of its end, so that
            `status` is a guess.
        started: When the run began, in seconds on a clock that all runs of its source share.
        ranges: From Optuna, each parameter's declared `low`, `high`, `log` and `step`, or its
            `choices`.
        stored: What this package stored on the trial, without the prefix of each key.
    """

    # Older pickles lack these, and only readers set the last four.
    infeasible = False
    status_known = True
    started: float | None = None
    ranges: Mapping[str, Mapping[str, Any]] = {}
    stored: Mapping[str, Any] = {}

    def __init__(
        self,
        values: ArrayLike,
        params: Mapping[str, Any] | None = None,
        *,
        steps: ArrayLike | None = None,
        status: Status = "finished",
        name: str | None = None,
        objective: float | None = None,
        seconds: float | None = None,
        infeasible: bool = False,
    ) -> None:
        check_choice("status", status, get_args(Status))
        if not isinstance(params, Mapping | None):
            raise ValueError(f"params must be a mapping of names to values; got {params!r}.")
        self.values = _as_series("values", values)
        self.steps = np.arange(1.0, len(self) + 1) if steps is None else _as_series("steps", steps)
        if len(self.steps) != len(self):
            raise ValueError(f"There are {len(self)} values but {len(self.steps)} steps.")
        if not np.isfinite(self.steps).all():
            raise ValueError(f"steps must be finite; got {self.steps}.")
        if (self.steps[1:] <= self.steps[:-1]).any():
            self.steps, first = np.unique(self.steps, return_index=True)
            self.values = self.values[first]
        self.values.flags.writeable = self.steps.flags.writeable = False
        self.params = dict(params or {})
        self.status: Status = "failed" if infeasible else status
        self.infeasible = infeasible
        self.name = name
        self.objective = objective
        self.seconds = seconds
        self._traces: dict[str, Trace] = {}

    @property
    def cut_short(self) -> bool:
        """Whether the run has not reached its end, so that the rest of its curve is unknown."""
        return self.status != "finished" and not self.infeasible

    def __len__(self) -> int:
        return len(self.values)

    def __getstate__(self) -> dict[str, Any]:
        # A pickle must outlive the predictors' caches, whose classes may change.
        return {**vars(self), "_traces": {}}

    def __repr__(self) -> str:
        return f"Curve(name={self.name!r}, reports={len(self)}, status={self.status!r})"


def _as_series(name: str, numbers: ArrayLike) -> Array:
    try:
        series = np.array(numbers, dtype=float)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be a sequence of numbers: {error}") from None
    if series.ndim != 1:
        raise ValueError(f"{name} must be one sequence of numbers; got shape {series.shape}.")
    return series


class CurveSet(Sequence[Curve]):
    """The curves of one search.

    Attributes:
        metric: The name of what was reported, where the source gives one.
        direction: "minimize" or "maximize", where it is known.
        skipped: One line for each part of the source that could not be used.
        objectives: If the search had several, the same runs' curves for each; otherwise empty.
        from_database: Whether the search kept them in an SQL database, which is slow to write to.
        name: What messages call the source, if the curves were read from one.
        first_line: Of printed output, the line that gave the first report.
        step_name: What a log or a table calls its steps, such as "epoch".
    """

    # Older pickles lack them.
    objectives: Sequence[CurveSet] = ()
    from_database = False
    first_line: str | None = None
    step_name: str | None = None
    name: str | None = None

    def __init__(
        self,
        curves: Iterable[Curve],
        *,
        metric: str | None = None,
        direction: Direction | None = None,
        skipped: Iterable[str] = (),
        objectives: Iterable[CurveSet] = (),
    ) -> None:
        check_choice("direction", direction, [*SIGNS, None])
        self._curves = list(curves)
        self.metric = metric
        self.direction = direction
        self.skipped = list(skipped)
        self.objectives = tuple(objectives)

    @overload
    def __getitem__(self, index: int) -> Curve: ...
    @overload
    def __getitem__(self, index: slice) -> CurveSet: ...
    def __getitem__(self, index: int | slice) -> Curve | CurveSet:
        if isinstance(index, slice):
            parts = [part[index] for part in self.objectives]
            return CurveSet(
                self._curves[index], metric=self.metric, direction=self.direction, objectives=parts
            )
        return self._curves[index]

    def __iter__(self) -> Any:
        return iter(self._curves)

    def __len__(self) -> int:
        return len(self._curves)

    def where(self, keep: Callable[[Curve], object]) -> CurveSet:
        """A copy with only these curves."""
        kept = copy.copy(self)
        kept._curves = list(filter(keep, self))
        kept.objectives = tuple(part.where(keep) for part in self.objectives)
        return kept

    def as_training_set(self, direction: Direction) -> TrainingSet:
        """What a predictor learns from. All are taken to be runs of one length."""
        traces = [trace for curve in self if len((trace := as_trace(curve, direction)).steps)]
        return TrainingSet(traces, [max((t.steps[-1] for t in traces), default=0)] * len(traces))

    def __repr__(self) -> str:
        return (
            f"CurveSet({len(self)} curves, metric={self.metric!r}, "
            f"direction={self.direction!r}, {len(self.skipped)} skipped)"
        )


class History(CurveSet):
    """Earlier studies. As a sequence, it is all their curves.

    Attributes:
        tasks: A `CurveSet` for each study, with its own scale and length, and a `name`. Its
            `direction` is that of its objective, or None if unknown. A trial that has only a
            final value is a `Curve` with no reports.
    """

    def __init__(self, studies: Iterable[CurveSet] = ()) -> None:
        self.tasks = tuple(copy.copy(study) for study in studies if len(study))
        for number, task in enumerate(self.tasks, start=1):
            task.name = task.name or f"earlier study {number}"
        directions = {task.direction for task in self.tasks}
        curves = (curve for task in self.tasks for curve in task)
        super().__init__(curves, direction=directions.pop() if len(directions) == 1 else None)


def direction_of_reports(task: CurveSet, default: Direction) -> Direction:
    """An earlier study may have maximised an accuracy and reported a loss."""
    scored = [c for c in task if c.objective is not None and np.isfinite(c.values[-1:]).any()]
    if task.direction is None or all(c.objective in c.values for c in scored):
        return task.direction or default
    pairs = np.array([(c.objective, c.values[-1]) for c in scored])
    if np.sign(pairs - np.median(pairs, axis=0)).prod(axis=1).sum() > 0:
        return task.direction
    # The objective is no guide, but training mostly improves what it reports.
    rises = sum(np.sign(c.values[-1] - c.values[0]) for c in scored)
    return "maximize" if rises > 0 else "minimize" if rises < 0 else default


@dataclass(eq=False)
class Trace:
    """A curve past the door: its losses are finite, and lower is better."""

    steps: Array
    losses: Array
    params: Mapping[str, Any]
    finished: bool

    @cached_property
    def numbers(self) -> dict[str, float]:
        """The parameters as numbers. A category becomes its own entry, "name=value", of 1."""
        numbers = {}
        for name, value in self.params.items():
            if isinstance(value, int | float | Real) and abs(value) < LARGEST:  # type: ignore[operator]
                numbers[str(name)] = float(value)
            else:
                numbers[f"{name}={value}"] = 1.0
        return numbers

    def score(self, judge_by: JudgeBy) -> float:
        return score_of(self.losses, judge_by)


def score_of(losses: Sequence[float] | Array, judge_by: JudgeBy) -> float:
    """A run's last loss or its lowest. It is infinite if there is no such finite loss."""
    counted = np.asarray(losses[-1:] if judge_by == "last" else losses, dtype=float)
    return float(counted[np.isfinite(counted)].min(initial=math.inf))


@dataclass(frozen=True)
class TrainingSet:
    """Curves past the door. No trace is empty.

    Attributes:
        horizons: The step at which each of `traces` ends, or would have ended.
        history: Traces borrowed from earlier studies, moved onto this one's scale and steps.
        live: True in a study, where `until` is always the end of the forecast curve's own run.
        cache: `cache(function, *arguments)` calls a pure function. A study keeps the results.
        history_horizon: The step at which the borrowed traces end, or would have ended.
        trust: From 0 to 1, how much they count. It falls if they fit badly, and as a study grows.
    """

    traces: list[Trace]
    horizons: list[float]
    judge_by: JudgeBy = "last"
    history: Sequence[Trace] = ()
    live: bool = False
    cache: Cache = NO_CACHE
    history_horizon: float = 0.0
    trust: float = 0.0

    def pooled(self) -> TrainingSet:
        """With the borrowed traces after its own, as if they were its own."""
        horizons = [*self.horizons, *[self.history_horizon] * len(self.history)]
        return replace(self, traces=[*self.traces, *self.history], horizons=horizons, history=())


def as_trace(curve: Curve, direction: Direction) -> Trace:
    """Drop non-finite reports and turn the rest into losses. The result may be empty."""
    if not isinstance(curve, Curve):
        raise TypeError(f"Expected a Curve; got a {type(curve).__name__}. Use Curve(values).")
    if direction not in curve._traces:
        finite = np.isfinite(curve.values)
        losses = SIGNS[direction] * np.minimum(np.maximum(curve.values[finite], -LARGEST), LARGEST)
        finished = curve.status == "finished" and len(curve) > 0 and math.isfinite(curve.values[-1])
        curve._traces[direction] = Trace(curve.steps[finite], losses, curve.params, finished)
    return curve._traces[direction]


def origin_of(steps: Sequence[float] | Array) -> float:
    """The step at which training began: one interval before the first report."""
    if len(steps) > 1:
        return float(2 * steps[0] - steps[1])
    return float(min(0.0, steps[0] - 1))


def share(steps: Sequence[float] | Array, index: int, horizon: float) -> float:
    """How much of a run was done at one of its reports."""
    origin = origin_of(steps)
    return float((steps[index] - origin) / (horizon - origin))
