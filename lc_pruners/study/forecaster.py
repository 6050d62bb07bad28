"""Where any trial of a study will end, and its chance against a bar.

Each answer follows from the ledger alone, so that any process reaches the same one. All that is
kept here is a cache of it.
"""

from __future__ import annotations

import copy
import math
from collections.abc import Hashable, Sequence
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from lc_pruners.cache import Cache
from lc_pruners.curves import SIGNS, Curve, Direction, as_trace, share
from lc_pruners.forecast import Forecast
from lc_pruners.predictors.base import Evidence, Predictor
from lc_pruners.predictors.bounds import customary_bounds
from lc_pruners.predictors.rungs import latest_rung
from lc_pruners.study.earlier_lengths import EarlierLengths
from lc_pruners.study.horizon import SMOKE_TEST, Horizons
from lc_pruners.study.ledger import Ledger, Run
from lc_pruners.study.ranking import Ranking
from lc_pruners.study.results import Result
from lc_pruners.study.rivals import Field, advancing, field_of
from lc_pruners.study.scale import ChangeFinder
from lc_pruners.study.settings import Settings
from lc_pruners.study.state import StudyState

# A trained predictor is refitted each time the ended trials have grown by this factor.
REFIT_GROWTH = 1.3
# A predictor that reads context gets this many of the latest trials, and of the best finished.
# More costs time at every trial.
LATEST, BEST = 64, 16
# Reading the context takes as long as two forecasts. So stopped trials join it in batches: when the
# ended trials have grown by this factor, or by this many.
CONTEXT_GROWTH, BATCH = 1.12, 8


class Prospect(NamedTuple):
    """A run's forecast, and its chance against the bar, a loss that `setter` set."""

    forecast: Forecast
    chance: float
    bar: float
    setter: Run
    # Whether the chance is that of leading all the running trials.
    of_leading: bool
    # How far it is from where the bar's trial then was, over what that trial had still to gain.
    lag: float


class Forecaster:
    """Answers for the runs in a ledger.

    Args:
        direction: Of the study's objective. The reports share it unless the settings say otherwise.
    """

    def __init__(self, ledger: Ledger, settings: Settings, direction: Direction) -> None:
        self.ledger, self.settings = ledger, settings
        self.direction = settings.direction or direction
        self.sign, self.objective_sign = SIGNS[self.direction], SIGNS[direction]
        self._cache = Cache()
        self._results: dict[Run, Result] = {}
        self._seen: Hashable = None
        self._state = StudyState(Ranking(settings))
        self._changes = ChangeFinder(ledger, self.sign)
        self._horizons = Horizons(settings.max_step, [])
        self._earlier = EarlierLengths(settings.history)
        self._evidence: object = None
        self._fitted: Predictor | Exception | None = None

    @property
    def state(self) -> StudyState:
        self._catch_up()
        return self._state

    @property
    def horizons(self) -> Horizons:
        self._catch_up()
        return self._horizons

    def _catch_up(self) -> None:
        ledger = self.ledger
        if self._progress() != self._seen:
            finished = [run for run in ledger.finished if not run.left_out]
            self._horizons = self._cache(self._learn_horizons, *finished)
            self._state = StudyState.of(
                ledger, self.sign, self._changes.latest(), lambda r: self._cache(self._rank, *r)
            )
            self._seen = self._progress()

    def _progress(self) -> Hashable:
        """All that the state depends on. While the leader is an outlier, that includes rungs."""
        watched = self._state.doubt.outlier
        return len(self.ledger.ended), *(
            (run.first, run.feasible, watched and latest_rung(len(run.steps)))
            for run in self.ledger.running.values()
        )

    def _learn_horizons(self, *finished: Run) -> Horizons:
        return Horizons(self.settings.max_step, finished)

    def _rank(self, *finished: Run) -> Ranking:
        for run in finished:
            if run not in self._results:
                curve = self.curve(run)
                self._results[run] = Result.of(curve, self.direction, self.objective_sign, run)
        return Ranking(self.settings, *(self._results[run] for run in finished if run.can_win))

    def horizon(self, run: Run) -> float | None:
        """The step at which a run ends, or would have, if that can be known."""
        if self.horizons.unknown:
            return self._earlier.end_of(run.steps)
        end_of = self.horizons.end_of
        return end_of(run) if run.status == "running" else self._cache(end_of, run)

    def curve(self, run: Run, count: int | None = None) -> Curve:
        """The run's first reports: by default all, or while it runs those up to a rung."""
        if count is None:
            count = latest_rung(len(run.steps)) if run.status == "running" else len(run.steps)
        return self._cache(_prefix, run, count, run.revision)

    def forecast(self, run: Run) -> Forecast | None:
        """The future of any unfinished run. None if it has none, or no trial has finished.

        Only the best finished trials inform it, so one fit serves all runs, and seldom changes.
        """
        guides = self.state.ranking.ranked[:BEST]
        horizon = self.horizon(run) if guides and run.lowest < math.inf else None
        if horizon is None or run.steps[-1] >= horizon:
            return None
        return self.forecast_among([result.run for result in guides], self.curve(run), horizon)

    def forecast_among(self, guides: list[Run], curve: Curve, horizon: float) -> Forecast | None:
        """From these runs alone."""
        return self._cache(_forecast, self._cache(self._guided_by, *guides), curve, horizon)

    def score(self, run: Run) -> tuple[float, float, float] | None:
        """The 5%, 50% and 95% points of an unfinished run's score, in the reports' units."""
        forecast = self.forecast(run)
        return self._cache(forecast.score, self.state.ranking.judge_by) if forecast else None

    def bounded(self, values: Sequence[float]) -> list[float]:
        """These values of the metric, each moved to within the bounds that the reports suggest."""
        runs = [run for run in self.ledger.runs.values() if self._state.counts(run)]
        lowest = min((run.lowest for run in runs), default=-math.inf)
        low, high = customary_bounds(lowest, max((run.highest for run in runs), default=math.inf))
        return [min(max(value, low), high) for value in values]

    def _guided_by(self, *guides: Run) -> Predictor | None:
        return self._conditioned(list(guides))

    def prospect(self, run: Run, curve: Curve, horizon: float) -> Prospect | None:
        """From this much of the run's curve. None if there is too little to compare it with."""
        return self._cache(self._prospect, run, curve, horizon, self._scene(run))

    def known_prospect(self, run: Run, count: int, horizon: float) -> Prospect | None:
        """The prospect from `count` reports, if it costs nothing."""
        curve = self._cache.peek(_prefix, run, count, run.revision)
        return self._cache.peek(self._prospect, run, curve, horizon, self._scene(run))

    def _prospect(self, run: Run, curve: Curve, horizon: float, scene: Hashable) -> Prospect | None:
        settings, state = self.settings, self.state
        ranking, field = state.ranking, Field()
        if not ranking.bar:
            runs = [r for r in self.ledger.runs.values() if r.steps and state.counts(r)]
            curves, alive = {r: self.curve(r) for r in (*runs, run)}, advancing(run, self.ledger)
            field = field_of(run, curves, alive, self.direction, settings.top_k)
        if len(ranking.ranked) + len(field.rivals) < settings.top_k:
            return None
        predictor = self._cache(self._predictor, run, field.set_aside, scene)
        # A predictor that trains on the study knows nothing of its end until a trial gets there.
        knows_endings = settings.template.fitted or settings.template.reads_context
        if predictor is None or not (ranking.ranked or knows_endings):
            return None

        forecast = predictor.forecast(curve, until=self.horizons.stretched(run, horizon))
        if ranking.bar:
            bar, setter = ranking.bar.score(ranking.judge_by), ranking.bar.run
        else:
            scores = [(result.score(ranking.judge_by), result.run) for result in ranking.ranked]
            scores += [(self._median_score(predictor, rival), rival) for rival in field.rivals]
            bar, setter = sorted(scores, key=lambda pair: pair[0])[settings.top_k - 1]
        chance = lead = None if ranking.ranked or settings.top_k > 1 else forecast.chance_to_lead
        if chance is None:
            needed = self.sign * (bar + ranking.allowance - settings.min_delta)
            chance = forecast.chance_to_beat(needed, ranking.judge_by)
        if not 0 <= chance <= 1:
            raise ValueError(f"the predictor gave a chance of {chance}")
        return Prospect(
            forecast, float(chance), bar, setter, lead is not None, self._lag(curve, horizon)
        )

    def _lag(self, curve: Curve, horizon: float) -> float:
        ranking = self.state.ranking
        if not ranking.bar:
            return math.inf
        other, spent = ranking.bar.run, share(curve.steps, -1, horizon)
        then = self.sign * other.value_at(spent, self.horizon(other) or other.steps[-1])
        gap = abs(self.sign * float(curve.values[-1]) - then) + self.settings.min_delta
        left = then - ranking.bar.score(ranking.judge_by)
        return gap / left if 0 < left < math.inf else math.inf

    def _median_score(self, predictor: Predictor, run: Run) -> float:
        curve, horizon = self.curve(run), self.horizon(run) or 0
        judge_by = self.state.ranking.judge_by
        if curve.steps[-1] >= horizon:
            return as_trace(curve, self.direction).score(judge_by)
        return self.sign * predictor.forecast(curve, until=horizon).score(judge_by)[1]

    def _scene(self, run: Run) -> Hashable:
        """Changes whenever the predictor for this run, or the bar, may have."""
        ledger, state = self.ledger, self.state
        scene = len(ledger.ended), state.ranking, state.change
        if len(ledger.running) == 1 and run.status == "running":
            return scene
        alive = None if state.ranking.bar else advancing(run, ledger)
        return scene, alive, *map(self.curve, self._others(run))

    def _others(self, run: Run) -> list[Run]:
        others = [r for r in self.ledger.running.values() if r is not run and r.steps]
        return sorted(others, key=attrgetter("number"))

    def _predictor(self, run: Run, set_aside: frozenset[Run], *scene: Hashable) -> Predictor | None:
        """A predictor conditioned on the other runs, or None if there is nothing to learn from.

        Runs that are `set_aside` are kept out of its context, where they would count as rivals.
        """
        state, ended = self.state, self.ledger.ended
        if not self.settings.template.reads_context:
            ended = list(filter(state.counts, ended))
            return self._conditioned(ended[: refit_size(len(ended), REFIT_GROWTH)])
        best = [result.run for result in state.ranking.ranked[:BEST]]
        count = max(refit_size(len(ended), CONTEXT_GROWTH), len(ended) // BATCH * BATCH)
        others = self._others(run)[-LATEST:]
        chosen = frozenset({*best, *ended[:count][-LATEST:], *others} - {run} - set_aside)
        scene = state.ranking, state.change, *map(self.curve, others)
        return self._cache(self._in_context, chosen, scene)

    def _in_context(self, chosen: frozenset[Run], state: Hashable) -> Predictor | None:
        runs = [r for r in chosen if self._state.counts(r) and not self._misleads(r)]
        return self._conditioned(sorted(runs, key=attrgetter("number")))

    def _conditioned(self, runs: list[Run]) -> Predictor | None:
        self._cache.age()
        if not (template := self.settings.template).fitted:
            self._refit(runs)
            if isinstance(self._fitted, Exception):
                raise self._fitted.with_traceback(None)
            return self._fitted
        if template.direction != self.direction:
            raise ValueError(
                f"the predictor was fitted with direction={template.direction!r}, "
                f"but the reports' is {self.direction!r}"
            )
        return template

    def _misleads(self, run: Run) -> bool:
        """Whether a finished run is a false guide.

        A curve that beat the best trial's and still lost would pass for the incumbent, and a smoke
        test for a run that stopped itself.
        """
        ranking = self._state.ranking
        if run.status != "finished" or not ranking.ranked or run not in self._results:
            return False
        best = ranking.ranked[0]
        smoke_test = len(run.steps) < min(SMOKE_TEST, len(best.run.steps) / 2)
        return smoke_test or ranking.score(self._results[run]) < ranking.score(best)

    def _refit(self, runs: list[Run]) -> None:
        """A failure is kept like a result, so that a costly fit is not retried at every report."""
        curves = list(map(self.curve, runs))
        horizons = [max(self.horizon(run) or 0.0, run.steps[-1]) for run in runs]
        if (evidence := (curves, horizons, self.state.ranking.judge_by)) == self._evidence:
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


def _forecast(predictor: Predictor | None, curve: Curve, horizon: float) -> Forecast | None:
    return (
        predictor.forecast(curve, horizon)
        if predictor and np.isfinite(curve.values).any()
        else None
    )


def _prefix(run: Run, count: int, revision: int) -> Curve:
    # A run that cannot win still teaches, but no predictor should take it for the incumbent.
    status = "stopped" if run.status == "finished" and not run.can_win else run.status
    values, steps, name = run.values[:count], run.steps[:count], str(run.name)
    return Curve(values, run.params, steps=steps, status=status, name=name, objective=run.objective)


def refit_size(n_ended: int, growth: float) -> int:
    """How many of the first trials to have ended a costly fit learns from."""
    size = 0
    while (larger := max(size + 1, math.floor(size * growth))) <= n_ended:
        size = larger
    return size
