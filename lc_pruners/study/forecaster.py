"""Where a trial will end: the predictor, conditioned on the study's other trials."""

from __future__ import annotations

import copy
import math
from collections.abc import Iterable
from operator import attrgetter

import numpy as np

from lc_pruners.cache import Cache
from lc_pruners.curves import SIGNS, Curve, Direction, JudgeBy
from lc_pruners.forecast import Forecast
from lc_pruners.predictors.base import Evidence, Predictor
from lc_pruners.predictors.bounds import customary_bounds
from lc_pruners.study.horizon import SMOKE_TEST
from lc_pruners.study.ledger import Ledger, Run
from lc_pruners.study.ranking import Ranking
from lc_pruners.study.settings import Settings
from lc_pruners.study.state import LATEST, StateTracker, StudyState

# A trained predictor is refitted each time the ended trials have grown by this factor.
REFIT_GROWTH = 1.3
# A predictor that reads context gets the LATEST trials, and this many of the best finished.
# More costs time at every trial.
BEST = 16
# Reading the context takes as long as two forecasts. So stopped trials join it in batches: when the
# ended trials have grown by this factor, or by this many.
CONTEXT_GROWTH, BATCH = 1.12, 8


class Forecaster:
    """Forecasts one objective. Every cache here is keyed by all that its function reads.

    Args:
        direction: Of the study's objective. The reports share it unless the settings say otherwise.
    """

    def __init__(self, ledger: Ledger, settings: Settings, direction: Direction) -> None:
        self.ledger, self.settings = ledger, settings
        self.direction = settings.direction or direction
        self.sign, self.objective_sign = SIGNS[self.direction], SIGNS[direction]
        self._tracker, self._cache = StateTracker(ledger, settings, direction), Cache()

    @property
    def state(self) -> StudyState:
        return self._tracker.current()

    def horizon(self, run: Run) -> float | None:
        """The step at which a run ends, or would have, if that can be known."""
        return self.state.horizons.end_of(run)

    def score(self, run: Run) -> tuple[float, float, float] | None:
        """The 5%, 50% and 95% points of any unfinished run's score, in the reports' units."""
        forecast = self.ending(run)
        return self._cache(forecast.score, self.state.ranking.judge_by) if forecast else None

    def ending(self, run: Run) -> Forecast | None:
        """The forecast of any unfinished run, to its horizon.

        Only the best finished trials inform it, so one fit serves all runs, and seldom changes.
        """
        ranking = self.state.ranking
        if ranking.folds:
            return self.state.mean_of(run)
        horizon = self.horizon(run) if ranking.ranked and run.lowest < math.inf else None
        if horizon is None or run.status == "finished" or run.steps[-1] >= horizon:
            return None
        return self.forecast(self._cache(_steady_guides, ranking), run.curve(), horizon)

    def forecast(self, guides: list[Run], curve: Curve, until: float) -> Forecast | None:
        predictor = self.fitted_on(guides) if np.isfinite(curve.values).any() else None
        return self._cache(predictor.forecast, curve, until) if predictor else None

    def context(self, running: list[Run], hidden: set[Run]) -> list[Run]:
        """The runs to learn from, of those that ended and these others, without the `hidden`."""
        state = self.state
        if not self.settings.template.reads_context:
            ended = state.counted(state.ended)
            return ended[: refit_size(len(ended), REFIT_GROWTH)]
        best, n = state.ranking.ranked[:BEST], len(state.ended)
        ended = list(state.ended[: max(refit_size(n, CONTEXT_GROWTH), n // BATCH * BATCH)])
        chosen = {*(result.run for result in best), *ended[-LATEST:], *running[-LATEST:]}
        chosen -= hidden | self._cache(_false_guides, state.ranking)
        return sorted(filter(state.counts, chosen), key=attrgetter("number"))

    def fitted_on(self, runs: list[Run]) -> Predictor | None:
        """None if there is nothing to learn from."""
        state, curves = self.state, tuple(run.curve() for run in runs)
        ends = tuple(max(state.horizons.end_of(run) or 0.0, run.steps[-1]) for run in runs)
        fitted = self._cache(self._fit, curves, ends, state.ranking.judge_by)
        if isinstance(fitted, Exception):
            raise fitted.with_traceback(None)
        return fitted

    def _fit(
        self, curves: tuple[Curve, ...], ends: tuple[float, ...], judge_by: JudgeBy
    ) -> Predictor | Exception | None:
        """A failure is kept like a result, so that a costly fit is not retried at every report."""
        self._cache.age()
        if (template := self.settings.template).fitted:
            if template.direction == self.direction:
                return template
            return ValueError(
                f"the predictor was fitted with direction={template.direction!r}, "
                f"but the reports' is {self.direction!r}"
            )
        if not any(np.isfinite(curve.values).any() for curve in curves):
            return None
        predictor = copy.copy(template)
        predictor.direction = self.direction
        try:
            return predictor.fit(
                Evidence(curves, ends, judge_by, self.settings.history, self._cache)
            )
        except Exception as error:
            return error

    def bounded(self, values: Iterable[float]) -> list[float]:
        """These values of the metric, each moved to within the bounds that the reports suggest."""
        runs = self.state.counted(self.ledger.runs.values())
        lowest = min([run.lowest for run in runs], default=-math.inf)
        low, high = customary_bounds(lowest, max([run.highest for run in runs], default=math.inf))
        return [min(max(value, low), high) for value in values]


def _steady_guides(ranking: Ranking) -> list[Run]:
    """The best of the first runs to have finished. Those are taken in again as they grow."""
    runs = [result.run for result in ranking.ranked]
    first = set(sorted(runs, key=attrgetter("ended_at"))[: refit_size(len(runs), REFIT_GROWTH)])
    return [run for run in runs if run in first][:BEST]


def _false_guides(ranking: Ranking) -> set[Run]:
    """Finished runs that would mislead a predictor.

    A curve that beat the best trial's and still lost would pass for the incumbent, and a smoke
    test for a run that stopped itself.
    """
    return {
        result.run
        for best in ranking.ranked[:1]
        for result in ranking.ranked
        if len(result.run.steps) < min(SMOKE_TEST, len(best.run.steps) / 2)
        or ranking.score(result) < ranking.score(best)
    }


def refit_size(n_ended: int, growth: float) -> int:
    """How many of the first trials to have ended a costly fit learns from."""
    size = 0
    while (larger := max(size + 1, math.floor(size * growth))) <= n_ended:
        size = larger
    return size
