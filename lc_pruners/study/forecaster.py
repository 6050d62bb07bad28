"""Where a trial will end: the predictor, conditioned on the study's other trials."""

from __future__ import annotations

import copy
import math
from collections.abc import Iterable
from operator import attrgetter

import numpy as np

from lc_pruners.cache import Cache
from lc_pruners.curves import Curve, JudgeBy, origin_of
from lc_pruners.forecast import Forecast
from lc_pruners.predictors.base import Evidence, Predictor
from lc_pruners.predictors.bounds import customary_bounds
from lc_pruners.study.horizon import SMOKE_TEST
from lc_pruners.study.ledger import Ledger
from lc_pruners.study.ranking import Ranking
from lc_pruners.study.run import Run
from lc_pruners.study.settings import Settings
from lc_pruners.study.state import StateTracker, StudyState

# A trained predictor is refitted each time the ended trials have grown by this factor.
REFIT_GROWTH = 1.3
# A predictor that reads context gets this many of the latest trials, and of the best finished.
# More costs time at every trial.
LATEST, BEST = 64, 16
# Reading the context takes as long as two forecasts. So stopped trials join it in batches: when the
# ended trials have grown by this factor, or by this many.
CONTEXT_GROWTH, BATCH = 1.12, 8
# Until a trial has finished, runs are taken to last this many times as long as the furthest has,
# and for at least this many reports. Longer runs leave more time to catch up, so fewer stop.
ASSUMED_STRETCH, ASSUMED_REPORTS = 3, 24
# It takes this many running trials to judge them by one another when their length is unknown.
FIRST_WAVE = 3


class Forecaster:
    """Forecasts one objective's losses. Every cache here is keyed by all that its function reads.

    Args:
        without: Runs to read the study without. Only a safeguard gives any, to ask whether a trial
            would then be kept.
    """

    def __init__(
        self, ledger: Ledger, settings: Settings, without: frozenset[Run] = frozenset()
    ) -> None:
        self.ledger, self.settings, self._without = ledger, settings, without
        self._tracker = StateTracker(ledger, settings, self.counted)
        self._cache = Cache()

    @property
    def state(self) -> StudyState:
        return self._tracker.current()

    def counted(self, runs: Iterable[Run]) -> list[Run]:
        """Those that may set the bar, and inform forecasts."""
        return [run for run in runs if not (run.left_out or run in self._without)]

    def horizon(self, run: Run) -> float | None:
        """The step at which a run ends, or would have, if that can be known."""
        return self.state.horizons.end_of(run)

    @property
    def has_a_wave(self) -> bool:
        """Whether enough trials are running to be judged by one another."""
        return len(self.ledger.running) >= FIRST_WAVE

    def until(self, run: Run) -> float | None:
        """The step to forecast a run to: its horizon, or an assumed one while none is known."""
        horizon = self.horizon(run)
        if horizon is not None or not self.state.horizons.unknown:
            return horizon
        furthest = max([*self._reporting(), run], key=lambda other: other.steps[other.n_read - 1])
        steps = furthest.steps[: furthest.n_read]
        origin = origin_of(steps)
        return origin + (steps[-1] - origin) * max(ASSUMED_STRETCH, ASSUMED_REPORTS / len(steps))

    def score(self, run: Run) -> tuple[float, float, float] | None:
        """The 5%, 50% and 95% points of any unfinished run's score."""
        forecast = self.ending(run)
        return self._cache(forecast.score, self.state.ranking.judge_by) if forecast else None

    def ending(self, run: Run) -> Forecast | None:
        """The forecast of any unfinished run, to its horizon.

        Only the best finished trials inform it, so one fit serves all runs, and seldom changes.
        """
        ranking = self.state.ranking
        if ranking.folds:
            return self.state.mean_of(run)
        if run.status == "finished" or not run.has_finite_report:
            return None
        if ranking.ranked:
            guides, until = self._cache(_steady_guides, ranking), self.horizon(run)
        elif self.settings.template.reads_context and self.has_a_wave:
            guides, until = self.context(self._reporting(), set()), self.until(run)
        else:
            return None
        if until is None or run.steps[-1] >= until:
            return None
        return self.forecast(guides, run.curve(), until)

    def forecast(self, guides: list[Run], curve: Curve, until: float) -> Forecast | None:
        """None if the guides or the curve have no finite report."""
        if not np.isfinite(curve.values).any():
            return None
        predictor = self._fitted_on(guides)
        return self._cache(_forecast, predictor, curve, until) if predictor else None

    def context(self, running: list[Run], hidden: set[Run]) -> list[Run]:
        """The runs to learn from, of those that ended and these others, without the `hidden`."""
        state = self.state
        n_ended = len(state.ended)
        if not self.settings.template.reads_context:
            return list(state.ended[: refit_size(n_ended, REFIT_GROWTH)])
        n_joined = max(refit_size(n_ended, CONTEXT_GROWTH), n_ended // BATCH * BATCH)
        chosen = {result.run for result in state.ranking.ranked[:BEST]}
        latest = state.ended[max(0, n_joined - LATEST) : n_joined]
        chosen.update([run for run in latest if _can_guide(run)])
        chosen.update(self.counted(running[-LATEST:]))
        chosen -= hidden | state.gave_up | self._cache(_false_guides, state.ranking)
        return sorted(chosen, key=attrgetter("number"))

    def described(self, score: tuple[float, float, float]) -> tuple[float, tuple[float, float]]:
        """A score's median and 90% interval in the reports' units, within the metric's bounds."""
        reports = self.ledger.reports
        runs = self.counted(self.ledger.runs.values())
        lowest = min([run.lowest for run in runs], default=-math.inf)
        highest = max([run.highest for run in runs], default=math.inf)
        bounds = customary_bounds(*reports.value_interval(lowest, highest))
        low, median, high = np.clip(score, *reports.loss_interval(*bounds)).tolist()
        return reports.value(median), reports.value_interval(low, high)

    def _reporting(self) -> list[Run]:
        return [run for run in self.ledger.running.values() if run.steps]

    def _fitted_on(self, runs: list[Run]) -> Predictor | None:
        state, curves = self.state, tuple(run.curve() for run in runs)
        assumed = self.until(runs[0]) if runs and state.horizons.unknown else None
        ends = tuple(max(self.horizon(run) or assumed or 0.0, run.steps[-1]) for run in runs)
        fitted = self._cache(self._fit, curves, ends, state.ranking.judge_by)
        if isinstance(fitted, Exception):
            raise fitted.with_traceback(None)
        return fitted

    def _fit(
        self, curves: tuple[Curve, ...], ends: tuple[float, ...], judge_by: JudgeBy
    ) -> Predictor | Exception | None:
        """A failure is kept like a result, so that a costly fit is not retried at every report."""
        self._cache.age()
        template, direction = self.settings.template, self.ledger.reports.direction
        if template.fitted:
            if template.direction == direction:
                return template
            return ValueError(
                f"the predictor was fitted with direction={template.direction!r}, "
                f"but the reports' is {direction!r}"
            )
        if not any(np.isfinite(curve.values).any() for curve in curves):
            return None
        predictor = copy.copy(template)
        predictor.direction = direction
        evidence = Evidence(curves, ends, judge_by, self.settings.history, self._cache)
        try:
            return predictor.fit(evidence)
        except Exception as error:
            return error


def _can_guide(run: Run) -> bool:
    """A run that diverged and ran on is failed in Optuna and finished in Ray. Neither guides."""
    if run.status == "finished" and run.losses:
        return math.isfinite(run.losses[-1])
    return run.status != "failed"


def _forecast(predictor: Predictor, curve: Curve, until: float) -> Forecast:
    return predictor.forecast(curve, until).as_losses()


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
    if not ranking.ranked:
        return set()
    best = ranking.ranked[0]
    shortest = min(SMOKE_TEST, len(best.run.steps) / 2)
    return {
        result.run
        for result in ranking.ranked
        if len(result.run.steps) < shortest or ranking.score(result) < ranking.score(best)
    }


def refit_size(n_ended: int, growth: float) -> int:
    """How many of the first trials to have ended a costly fit learns from."""
    size = 0
    while (larger := max(size + 1, math.floor(size * growth))) <= n_ended:
        size = larger
    return size
