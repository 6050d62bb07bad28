"""A trial's probability of improvement (Kushner 1964), whatever it must improve on."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple

from lc_pruners.curves import share
from lc_pruners.decision import Cause
from lc_pruners.predictors.rungs import latest_rung
from lc_pruners.study.forecaster import Forecaster
from lc_pruners.study.results import Result
from lc_pruners.study.run import Run


class Improvement(NamedTuple):
    """A run's prospects, from some of its reports.

    Attributes:
        places: How many trials can be among the best: `top_k`, or the size of the front.
        spent: The share of the run that those reports cover.
        reports: How many they are.
        grounds: Gives the forecast and what it must beat, as fields of a `Decision`.
        lag: The run's distance from where the incumbent then was, over what that had still to gain.
    """

    probability: float
    places: int
    spent: float
    reports: int
    grounds: Callable[[], dict[str, Any]]
    lag: float = math.inf


class Goal(ABC):
    """All that the stop rules ask of a study. The defaults are for learning curves."""

    def __init__(self, forecaster: Forecaster) -> None:
        self.forecaster = forecaster
        # For each running trial: what its answers were worked out from, and those by count.
        self._known: dict[Run, tuple[object, dict[int, Improvement | Cause]]] = {}

    @property
    def incumbent(self) -> Result | None:
        """The one result to beat, if there is such a thing."""
        return self.forecaster.state.ranking.incumbent

    def is_done(self, run: Run) -> bool:
        """Whether the run is known to have made its last report."""
        return self.forecaster.state.horizons.at_last_step(run)

    def why_no_forecast(self, run: Run) -> Cause | None:
        if cause := self.unreadable():
            return cause
        horizons = self.forecaster.state.horizons
        horizon = horizons.end_of(run)
        if horizon is None and horizons.unknown:
            # Running trials can still be compared with one another.
            return None if self.forecaster.has_a_wave else "no_horizon"
        if horizon is None:
            return "untested_length"
        return "past_horizon" if run.steps[-1] >= horizon else None

    def unreadable(self) -> Cause | None:
        """Why the reports do not yet say who will win, if that is so."""
        return self.forecaster.state.ranking.unreadable

    def rungs(self, run: Run) -> tuple[int, int]:
        """The last two counts of reports at which the run was due a forecast; 0 for none."""
        latest = latest_rung(len(run.steps))
        return (latest_rung(latest - 1) if latest > 1 else 0), latest

    def spent(self, run: Run, count: int) -> float:
        """The share of the run that its first `count` reports cover."""
        return share(run.steps, count - 1, self.forecaster.until(run) or run.steps[-1])

    def improvement(self, run: Run, count: int) -> Improvement | Cause:
        """From the run's first `count` reports; or else what is missing."""
        if not all(math.isfinite(part.losses[count - 1]) for part in run.parts):
            return "not_finite"
        answers = self._answers(run)
        if count not in answers:
            answers[count] = self._work_out(run, count)
        return answers[count]

    def has_worked_out(self, run: Run, count: int) -> bool:
        return count in self._answers(run)

    def _answers(self, run: Run) -> dict[int, Improvement | Cause]:
        inputs = run.revision, self.forecaster.until(run), self._inputs(run)
        if run not in self._known or self._known[run][0] != inputs:
            self._known = {r: known for r, known in self._known.items() if r.status == "running"}
            self._known[run] = inputs, {}
        return self._known[run][1]

    @abstractmethod
    def _inputs(self, run: Run) -> object:
        """All that `_work_out` reads of the other trials. Answers are kept while it is equal."""

    @abstractmethod
    def _work_out(self, run: Run, count: int) -> Improvement | Cause: ...
