"""The trials of a saved search, as every question about it reads them."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean

import numpy as np

from lc_pruners.analysis.redaction import is_secret
from lc_pruners.curves import (
    SIGNS,
    Array,
    Curve,
    CurveSet,
    Direction,
    as_trace,
    direction_of_reports,
    origin_of,
)
from lc_pruners.predictors.params import ParamSpace, tabulate
from lc_pruners.study.forecaster import Forecaster
from lc_pruners.study.records import Record
from lc_pruners.study.run import Run
from lc_pruners.study.saved import forecaster_of, scored_by
from lc_pruners.study.scoring import loss_of, objective_losses

# Of parameters and their categories. A trainer may log hundreds of settings.
MOST_COLUMNS = 500


@dataclass(eq=False)
class Trial:
    """Attributes:
    loss: Its objective, lower being better. It is infinite unless the trial can win.
    seconds: How long it trained.
    """

    name: str
    curve: Curve
    record: Record
    loss: float
    seconds: float | None = None

    @property
    def state(self) -> str:
        """The curve's status, or "infeasible" for a whole run that broke a constraint."""
        return "infeasible" if self.curve.infeasible else self.curve.status

    @property
    def last_step(self) -> float:
        return float(max(self.curve.steps[-1:], default=0))

    @property
    def steps(self) -> float:
        """How many it trained for: 20, whether its epochs are 1 to 20 or 0 to 19."""
        return self.last_step - origin_of(self.curve.steps) if len(self.curve) else 0.0

    @property
    def place(self) -> str | None:
        """Under `tune`, where its script said that it was at its latest report: "epoch 3"."""
        n_reports, place = self.curve.stored.get("place", (0, None))
        return place if n_reports == len(self.curve) else None

    def searches(self, name: str) -> bool:
        """Whether the parameter is known to have had a choice of values."""
        declared = self.curve.ranges.get(name, {})
        return len(declared.get("choices", ())) > 1 or declared.get("low") != declared.get("high")

    @property
    def span(self) -> float | None:
        """The seconds from its start to its end."""
        seconds = self.curve.seconds
        return float(seconds) if seconds is not None and 0 <= seconds < math.inf else None


class Trials(list[Trial]):
    """In the order in which they began.

    Attributes:
        reported: Those that made a report.
        ranked: Those that finished with a score, best first.
        judge_by: The report that the objective follows.
    """

    def __init__(
        self, curves: CurveSet, direction: Direction, records: Sequence[Record] = ()
    ) -> None:
        records = records or list(map(Record.of, curves))
        losses = objective_losses(curves, direction).tolist()
        super().__init__(
            Trial(str(row if curve.name is None else curve.name), curve, record, loss)
            for row, (curve, record, loss) in enumerate(zip(curves, records, losses, strict=True))
        )
        self.curves, self.direction, self.sign = curves, direction, SIGNS[direction]
        self.ranked = sorted((t for t in self if t.loss < math.inf), key=lambda t: t.loss)
        self.judge_by = scored_by([t.curve for t in self.ranked], direction)
        self.reported = [trial for trial in self if len(trial.curve)]
        self.stopped = [trial for trial in self.reported if trial.state == "stopped"]
        self._finished = [trial for trial in self.reported if trial.state == "finished"]
        self._time()

    @cached_property
    def forecaster(self) -> Forecaster:
        """The search as a live study would be read."""
        return forecaster_of(self.curves, self.direction)

    @cached_property
    def runs(self) -> dict[Trial, Run]:
        """Each trial's run in the forecaster's ledger."""
        return dict(zip(self, self.forecaster.ledger.runs.values(), strict=True))

    @property
    def goal(self) -> str:
        """Such as "minimize val_loss"."""
        if not self.curves.objectives:
            return f"{self.direction} {self.curves.metric or 'the objective'}"
        *first, last = (f"{part.direction} {part.metric}" for part in self.curves.objectives)
        return f"{', '.join(first)} and {last}"

    @cached_property
    def unit(self) -> str:
        """What the curves' steps count. `tune` counts reports, whatever its script counts."""
        return "report" if any("place" in trial.curve.stored for trial in self) else "step"

    @cached_property
    def secret_params(self) -> set[str]:
        """Loggers record a run's whole configuration, with any token. A searched choice is none."""
        texts = set()
        for trial in self:
            for name, value in trial.curve.params.items():
                if not (isinstance(value, int | float | None) or trial.searches(name)):
                    texts.add((str(name), str(value)))
        return {name for name, text in texts if is_secret(name, text)}

    def _time(self) -> None:
        """A paused trial's wait is no training, so it is timed by its pace, or the rest's."""
        timed = [t for t in self.reported if t.span is not None and not t.record.paused]
        usual = sum(t.span or 0.0 for t in timed) / (sum(t.steps for t in timed) or 1.0)
        for trial in self:
            trial.seconds = trial.span
            if trial.span and trial.record.paused and (pace := trial.record.pace or usual):
                trial.seconds = min(trial.span, pace * trial.steps)

    def value(self, trial: Trial) -> float:
        """A ranked trial's objective."""
        return self.sign * trial.loss

    @cached_property
    def on_folds(self) -> bool:
        """Whether the objective is a mean over folds, so that the reports are no learning curve."""
        return self.forecaster.state.ranking.folds is not None

    def score(self, trial: Trial) -> float | None:
        """Its last report, its best or its mean over folds, whichever the objective follows."""
        if self.on_folds:
            return finite(self.value(trial))
        if not len(trial.curve):
            # Its objective is on the reports' scale only if the others' are.
            alike = all(t.curve.objective in t.curve.values for t in self.ranked if len(t.curve))
            return finite(self.value(trial)) if alike else None
        return finite(self.sign * loss_of(trial.curve, self.direction, self.judge_by))

    @property
    def bar(self) -> float | None:
        """The best trial's score."""
        return self.score(self.ranked[0]) if self.ranked else None

    def horizon(self, trial: Trial) -> float | None:
        """The latest step at which the trial would have ended, if that can be known."""
        stored = trial.record.stop.horizon if trial.record.stop else None
        inferred = self.forecaster.horizon(self.runs[trial]) if len(trial.curve) else None
        known = [end for end in (stored, inferred) if end is not None]
        return min(known, default=None)

    def steps_left(self, trial: Trial) -> float | None:
        """How many more a stopped trial would probably have run."""
        horizon = self.horizon(trial)
        return None if horizon is None else max(0.0, self._reach * horizon - trial.last_step)

    @cached_property
    def _reach(self) -> float:
        """Trainers that stop themselves run this share of their horizon."""
        shares = [min(1, t.last_step / end) for t in self._finished if (end := self.horizon(t))]
        return fmean(shares) if shares else 1.0

    @cached_property
    def reports_direction(self) -> Direction:
        """A search may maximise an accuracy and report a loss."""
        return direction_of_reports(self.curves, self.direction)

    @cached_property
    def points(self) -> Array:
        """Each trial's parameters in the unit cube. Labels and constants are left out."""
        traces = [as_trace(trial.curve, self.direction) for trial in self]
        counts = Counter(name for trace in traces for name in trace.numbers)
        names = [name for name, count in counts.most_common() if count > 1]
        table = tabulate(traces, names[:MOST_COLUMNS])
        points = ParamSpace.of_table(names[:MOST_COLUMNS], table).encode_table(table)
        return points[:, np.ptp(points, axis=0) > 0]


def finite(number: float) -> float | None:
    return float(number) if math.isfinite(number) else None
