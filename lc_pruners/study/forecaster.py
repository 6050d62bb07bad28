"""Where any trial of a study will end, and its chance against a bar.

Each answer follows from the ledger alone, so that any process reaches the same one. All that is
kept here is a cache of it.
"""

from __future__ import annotations

import copy
import math
from collections.abc import Hashable
from operator import attrgetter
from typing import NamedTuple

from lc_pruners.cache import Cache
from lc_pruners.checkpoints import latest_checkpoint
from lc_pruners.curves import SIGNS, Curve, Direction, as_trace
from lc_pruners.forecast import Forecast
from lc_pruners.predictors.base import Evidence, Predictor
from lc_pruners.study.ledger import Ledger, Run
from lc_pruners.study.rivals import Field, field_of
from lc_pruners.study.settings import Settings
from lc_pruners.study.standings import Result, Standings

# A trained predictor is refitted each time the ended trials have grown by this factor.
REFIT_GROWTH = 1.3
# A predictor that reads context gets this many of the latest trials, and of the best finished.
# More costs time at every trial.
LATEST, BEST = 64, 16


class Prospect(NamedTuple):
    """A run's forecast, and its chance against the bar, a loss that `setter` set."""

    forecast: Forecast
    chance: float
    bar: float
    setter: Run
    # Whether the chance is that of leading all the running trials.
    of_leading: bool


class Forecaster:
    """Answers for the runs in a ledger.

    Args:
        direction: Of the study's objective. The reports share it unless the settings say otherwise.
    """

    def __init__(self, ledger: Ledger, settings: Settings, direction: Direction) -> None:
        self.ledger, self.settings = ledger, settings
        self.direction = settings.direction or direction
        self.sign, self._objective_sign = SIGNS[self.direction], SIGNS[direction]
        self._cache = Cache()
        self._results: dict[Run, Result] = {}
        self._standings = 0, Standings(settings, [], [])
        self._evidence: object = None
        self._fitted: Predictor | Exception | None = None

    @property
    def standings(self) -> Standings:
        finished = self.ledger.finished
        if self._standings[0] != len(finished):
            for run in finished:
                if run.can_win and run not in self._results:
                    curve = self.curve(run)
                    self._results[run] = Result.of(curve, self.direction, self._objective_sign, run)
            results = [self._results[run] for run in finished if run.can_win]
            self._standings = len(finished), Standings(self.settings, finished, results)
        return self._standings[1]

    def horizon(self, run: Run) -> float | None:
        """The step at which a run ends, or would have, if that can be known."""
        end_of = self.standings.horizons.end_of
        return end_of(run) if run.status == "running" else self._cache(end_of, run)

    def curve(self, run: Run, count: int | None = None) -> Curve:
        """The run's first reports: by default all, or while it runs those up to a checkpoint."""
        if count is None:
            count = latest_checkpoint(len(run.steps)) if run.status == "running" else len(run.steps)
        return self._cache(_prefix, run, count, run.revision)

    def forecast(self, run: Run) -> Forecast | None:
        """The future of a running or stopped run. None if it has none, or too little is known."""
        horizon = self.horizon(run)
        if horizon is None or run.lowest == math.inf or run.steps[-1] >= horizon:
            return None
        predictor = self._predictor(run, frozenset())
        return predictor.forecast(self.curve(run, len(run.steps)), horizon) if predictor else None

    def prospect(self, run: Run, curve: Curve, horizon: float) -> Prospect | None:
        """From this much of the run's curve. None if there is too little to compare it with."""
        return self._cache(self._prospect, run, curve, horizon, self._scene(run))

    def _prospect(self, run: Run, curve: Curve, horizon: float, scene: Hashable) -> Prospect | None:
        settings, standings = self.settings, self.standings
        field = Field()
        if not standings.bar:
            curves = {r: self.curve(r) for r in self.ledger.runs.values() if r.steps}
            field = field_of(run, curves, self.direction, settings.top_k, len(self.ledger.running))
        if len(standings.ranked) + len(field.rivals) < settings.top_k:
            return None
        predictor = self._cache(self._predictor, run, field.set_aside, scene)
        # A predictor that trains on the study knows nothing of its end until a trial gets there.
        knows_endings = settings.template.fitted or settings.template.reads_context
        if predictor is None or not (standings.ranked or knows_endings):
            return None

        forecast = predictor.forecast(curve, until=horizon)
        if standings.bar:
            bar, setter = standings.bar.score(standings.judge_by), standings.bar.run
        else:
            scores = [(result.score(standings.judge_by), result.run) for result in standings.ranked]
            scores += [(self._median_score(predictor, rival), rival) for rival in field.rivals]
            bar, setter = sorted(scores, key=lambda pair: pair[0])[settings.top_k - 1]
        chance = lead = None if standings.ranked or settings.top_k > 1 else forecast.chance_to_lead
        if chance is None:
            needed = self.sign * (bar - settings.min_delta)
            chance = forecast.chance_to_beat(needed, standings.judge_by)
        if not 0 <= chance <= 1:
            raise ValueError(f"the predictor gave a chance of {chance}")
        return Prospect(forecast, float(chance), bar, setter, lead is not None)

    def _median_score(self, predictor: Predictor, run: Run) -> float:
        curve, horizon, judge_by = self.curve(run), self.horizon(run) or 0, self.standings.judge_by
        if curve.steps[-1] >= horizon:
            return as_trace(curve, self.direction).score(judge_by)
        return self.sign * predictor.forecast(curve, until=horizon).score(judge_by)[1]

    def _scene(self, run: Run) -> Hashable:
        """Changes whenever the predictor for this run, or the bar, may have."""
        ledger = self.ledger
        if len(ledger.running) == 1 and run.status == "running":
            return len(ledger.ended)
        return len(ledger.ended), *map(self.curve, self._others(run))

    def _others(self, run: Run) -> list[Run]:
        others = [r for r in self.ledger.running.values() if r is not run and r.steps]
        return sorted(others, key=attrgetter("number"))

    def _predictor(self, run: Run, set_aside: frozenset[Run], *scene: Hashable) -> Predictor | None:
        """A predictor conditioned on the other runs, or None if there is nothing to learn from.

        Runs that are `set_aside` are kept out of its context, where they would count as rivals.
        """
        template, ended = self.settings.template, self.ledger.ended
        if template.fitted:
            if template.direction != self.direction:
                raise ValueError(
                    f"the predictor was fitted with direction={template.direction!r}, "
                    f"but the reports' is {self.direction!r}"
                )
            return template
        if template.reads_context:
            best = [result.run for result in self.standings.ranked[:BEST]]
            chosen = {*best, *ended[-LATEST:], *self._others(run)[-LATEST:]} - {run}
            self._refit(sorted(chosen - set_aside, key=attrgetter("number")))
        else:
            self._refit(ended[: _refit_size(len(ended))])
        if isinstance(self._fitted, Exception):
            raise self._fitted.with_traceback(None)
        return self._fitted

    def _refit(self, runs: list[Run]) -> None:
        """A failure is kept like a result, so that a costly fit is not retried at every report."""
        self._cache.age()
        curves = list(map(self.curve, runs))
        horizons = [max(self.horizon(run) or 0.0, run.steps[-1]) for run in runs]
        if (evidence := (curves, horizons, self.standings.judge_by)) == self._evidence:
            return
        self._evidence, self._fitted = evidence, None
        if any(len(as_trace(curve, self.direction).steps) for curve in curves):
            predictor = copy.copy(self.settings.template)
            predictor.direction = self.direction
            try:
                self._fitted = predictor.fit(
                    Evidence(*evidence, self.settings.history, self._cache)
                )
            except Exception as error:
                self._fitted = error


def _prefix(run: Run, count: int, revision: int) -> Curve:
    # A run that cannot win still teaches, but no predictor should take it for the incumbent.
    status = "stopped" if run.status == "finished" and not run.can_win else run.status
    values, steps, name = run.values[:count], run.steps[:count], str(run.name)
    return Curve(values, run.params, steps=steps, status=status, name=name, objective=run.objective)


def _refit_size(n_ended: int) -> int:
    """How many of the first trials to have ended a trained predictor learns from."""
    size = 0
    while (larger := max(size + 1, math.floor(size * REFIT_GROWTH))) <= n_ended:
        size = larger
    return size
