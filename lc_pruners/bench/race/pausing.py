"""Peers that train a configuration up to a report, and may later ask for more of it."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from lc_pruners.bench.race.flat_space import Config, FlatSpace
from lc_pruners.bench.race.search import Run, Search, Searcher

# A peer that asks only for what it has seen would never spend its budget, so it ends after this
# many such requests in a row.
MOST_REPEATS = 500


class Request(NamedTuple):
    """`own` is the peer's record of it, which the peer gets back with the answer."""

    config: Config
    report: int
    own: Any


class PausingSearcher(Searcher):
    """A paused run resumes at no cost, and a report that it has made is never paid for twice."""

    def __init__(self, search: Search) -> None:
        if search.n_reports < 3:
            name = type(self).__name__
            raise ValueError(f"{name} needs 3 reports a run; the job makes {search.n_reports}.")
        self.space = FlatSpace(search)
        self._search = search
        self._runs: dict[tuple[Any, ...], Run] = {}
        self._repeats = 0

    @abstractmethod
    def ask(self) -> Request:
        """What to train next."""

    @abstractmethod
    def tell(self, request: Request, log_loss: float) -> None:
        """Give the peer its answer."""

    def paused(self) -> Iterable[Run]:
        return self._runs.values()

    def work(self) -> Iterator[float]:
        while self._search.clock.has_time_left and self._repeats < MOST_REPEATS:
            request = self.ask()
            key = tuple(request.config[name] for name in self.space.ranges)
            if key in self._runs:
                # Taken out while it trains, so that no other worker advances it.
                run = self._runs.pop(key)
            elif self._search.can_start():
                run = self._search.start(self.space.trial(request.config))
            else:
                return
            self._repeats += 1
            while len(run.reports) < request.report and not run.finished:
                self._repeats = 0
                yield from self._search.advance(run)
            self._runs[key] = run
            loss = run.reports[min(request.report, len(run.reports)) - 1]
            self.tell(request, self._search.log_loss(loss))
