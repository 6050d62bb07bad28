"""What follows from a study's ledger: which trials count, their ranking, and where runs end."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property

from lc_pruners.cache import Cache
from lc_pruners.curves import SIGNS, Array, Direction
from lc_pruners.forecast import Forecast
from lc_pruners.predictors.rungs import latest_rung
from lc_pruners.study.anomalies import Doubt, doubt_about, earlier_bests
from lc_pruners.study.horizon import Horizons, earlier_ends
from lc_pruners.study.ledger import Ledger, Run
from lc_pruners.study.ranking import Ranking
from lc_pruners.study.results import Result
from lc_pruners.study.scale import Change, ChangeFinder
from lc_pruners.study.settings import Settings

# The best trial is compared with this many of the latest.
LATEST = 64


@dataclass(frozen=True, eq=False)
class StudyState:
    """One objective at one moment. A new state is a new object, so it can key a cache.

    Attributes:
        ended: The runs that had ended, in that order.
        change: The latest change of scale. Runs before it do not count.
        doubt: What speaks against the best finished run.
        doubted: That run, if it is left out of `ranking`.
    """

    ended: tuple[Run, ...]
    horizons: Horizons
    ranking: Ranking
    change: Change | None
    doubt: Doubt
    doubted: Run | None = None

    def counts(self, run: Run) -> bool:
        return bool(self.counted([run]))

    def counted(self, runs: Iterable[Run]) -> list[Run]:
        first = self.change.since.number if self.change else -math.inf
        return [r for r in runs if r.number >= first and not r.left_out and r is not self.doubted]

    def mean_of(self, run: Run) -> Forecast | None:
        """The forecast of its mean, where the objective is a mean over folds."""
        folds = self.ranking.folds
        return folds.forecast(run, self._levels) if folds else None

    @cached_property
    def _levels(self) -> Array:
        assert self.ranking.folds
        return self.ranking.folds.levels(r for r in self.ended if self.counts(r) and r.can_win)


class StateTracker:
    """Gives the current state. It follows from the ledger alone, so every process has the same."""

    def __init__(self, ledger: Ledger, settings: Settings, direction: Direction) -> None:
        self._ledger, self._settings, self._objective_sign = ledger, settings, SIGNS[direction]
        self._direction = settings.direction or direction
        self._changes, self._cache = ChangeFinder(ledger, SIGNS[self._direction]), Cache()
        self._earlier = earlier_ends(settings.history)
        self._bests = earlier_bests(settings.history, direction)
        self._results: dict[Run, Result] = {}
        self._state: StudyState | None = None
        self._seen: Hashable = None

    def current(self) -> StudyState:
        if self._state is None or self._progress(self._state) != self._seen:
            self._state = self._read()
            self._seen = self._progress(self._state)
        return self._state

    def _progress(self, state: StudyState) -> Hashable:
        """What a state depends on. While a doubt is pending, that includes rungs."""
        return len(self._ledger.ended), *(
            (run.first, run.feasible, state.doubt.pending and latest_rung(len(run.steps)))
            for run in self._ledger.running.values()
        )

    def _read(self) -> StudyState:
        ledger, cache = self._ledger, self._cache
        cache.age()
        change = self._changes.latest()
        finished = tuple([run for run in ledger.finished if not run.left_out])
        first = change.since.number if change else -math.inf
        counted = [run for run in finished if run.number >= first]
        horizons, ranking = cache(self._horizons, finished), cache(self._ranking, *counted)
        state = StudyState(tuple(ledger.ended), horizons, ranking, change, Doubt())
        if not ranking.ranked or ranking.hindrance or ranking.folds:
            return state
        best = ranking.ranked[0]
        runs = filter(state.counts, (*ledger.ended[-LATEST:], *ledger.running.values()))
        doubt = doubt_about(ranking, runs, SIGNS[self._direction], self._bests)
        if not doubt.doubted:
            return replace(state, doubt=doubt)
        rest = cache(self._ranking, *[run for run in counted if run is not best.run])
        return replace(state, ranking=rest, doubt=doubt, doubted=best.run)

    def _horizons(self, finished: tuple[Run, ...]) -> Horizons:
        return Horizons(self._settings.max_step, finished, self._earlier)

    def _ranking(self, *finished: Run) -> Ranking:
        for run in set(finished).difference(self._results):
            self._results[run] = Result.of(run.curve(), self._direction, self._objective_sign, run)
        results = (self._results[run] for run in finished if run.can_win)
        return Ranking(self._settings, self._direction, *results)
