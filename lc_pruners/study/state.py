"""What follows from a study's ledger: the ranking of its trials, and where runs end."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from lc_pruners.cache import Cache
from lc_pruners.curves import Array
from lc_pruners.forecast import Forecast
from lc_pruners.study.horizon import Horizons, earlier_ends
from lc_pruners.study.ledger import Ledger
from lc_pruners.study.ranking import Ranking
from lc_pruners.study.results import Result, ran_their_course
from lc_pruners.study.run import Run
from lc_pruners.study.settings import Settings


@dataclass(frozen=True, eq=False)
class StudyState:
    """One objective at one moment. A new state is a new object, so it can key a cache.

    Attributes:
        ended: The runs that had ended and that count, in the order in which they ended.
        gave_up: Those that count as finished, but ended early as they diverged.
    """

    ended: tuple[Run, ...]
    horizons: Horizons
    ranking: Ranking
    gave_up: frozenset[Run]

    def mean_of(self, run: Run) -> Forecast | None:
        """The forecast of its mean loss, where the objective is a mean over folds."""
        folds = self.ranking.folds
        return folds.forecast(run, self._levels) if folds else None

    @cached_property
    def _levels(self) -> Array:
        assert self.ranking.folds
        return self.ranking.folds.levels(run for run in self.ended if run.feasible)


class StateTracker:
    """Gives the current state of the runs that `counted` keeps.

    It follows from the ledger alone, so every process has the same.
    """

    def __init__(
        self, ledger: Ledger, settings: Settings, counted: Callable[[list[Run]], list[Run]]
    ) -> None:
        self._ledger, self._settings, self._counted = ledger, settings, counted
        self._earlier = earlier_ends(settings.history)
        self._cache = Cache()
        self._state: StudyState | None = None
        self._progress = 0, 0

    def current(self) -> StudyState:
        progress = len(self._ledger.ended), self._ledger.n_left_out
        if self._state is None or progress != self._progress:
            self._progress = progress
            ended = tuple(self._counted(self._ledger.ended))
            finished = tuple(self._counted(self._ledger.finished))
            self._state = StudyState(ended, *self._cache(self._read, finished))
        return self._state

    def _read(self, finished: tuple[Run, ...]) -> tuple[Horizons, Ranking, frozenset[Run]]:
        self._cache.age()
        results = [self._cache(Result.of, run) for run in finished]
        whole = [result.run for result in ran_their_course(results)]
        horizons = Horizons(self._settings.max_step, whole, self._earlier)
        feasible = [result for result in results if result.run.feasible]
        return horizons, Ranking(self._settings, feasible), frozenset(finished).difference(whole)
