"""What may be wrong with a study, and how it reads without the trials that are in doubt."""

from __future__ import annotations

from typing import NamedTuple

from lc_pruners.cache import Cache
from lc_pruners.stopping.safeguards.change import Change, ChangeFinder
from lc_pruners.stopping.safeguards.fluke import Suspect, bests_of, suspect_leader
from lc_pruners.study.forecaster import Forecaster
from lc_pruners.study.run import Run


class Doubts(NamedTuple):
    """Attributes:
    change: The latest change of loss or scale.
    suspect: The best trial since then, if it may be a fluke or a leak.
    forecaster: Reads the study without that trial and those before the change; None if there
        is no doubt.
    """

    change: Change | None = None
    suspect: Suspect | None = None
    forecaster: Forecaster | None = None

    @property
    def note(self) -> str | None:
        """Why a trial is compared with another than the best."""
        if self.suspect:
            return f"as trial {self.suspect.run.name} stands too far off to be believed alone"
        if self.change:
            return f"as the reports may have changed at trial {self.change.since.name}"
        return None


class DoubtTracker:
    """Gives the current doubts. They follow from the ledger alone."""

    def __init__(self, forecaster: Forecaster) -> None:
        self._forecaster = forecaster
        direction = forecaster.ledger.objective.direction
        self._earlier_bests = bests_of(forecaster.settings.history, direction)
        self._changes, self._forecasters = ChangeFinder(), Cache()
        self._doubts = Doubts()
        self._change: Change | None = None
        self._doubts_read: object = None
        self._change_read: object = None

    def current(self) -> Doubts:
        forecaster = self._forecaster
        running = [run for run in forecaster.ledger.running.values() if run.has_finite_report]
        running.sort(key=lambda run: run.number)
        progress = forecaster.state, [(run, run.feasible, run.n_read) for run in running]
        if progress != self._doubts_read:
            self._doubts, self._doubts_read = self._find(tuple(running)), progress
        return self._doubts

    def _find(self, running: tuple[Run, ...]) -> Doubts:
        state = self._forecaster.state
        if (state, running) != self._change_read:
            self._forecasters.age()
            self._change = self._changes.latest(state.ended, running)
            self._change_read = state, running
        earlier: frozenset[Run] = frozenset()
        later = None
        if self._change:
            runs, since = self._forecaster.ledger.runs.values(), self._change.since
            earlier = frozenset([run for run in runs if run.number < since.number])
            later = self._forecasters(self._without, earlier)
        suspect = suspect_leader(later or self._forecaster, self._earlier_bests)
        if suspect is None:
            return Doubts(self._change, None, later)
        rest = self._forecasters(self._without, earlier | {suspect.run})
        return Doubts(self._change, suspect, rest)

    def _without(self, runs: frozenset[Run]) -> Forecaster:
        return Forecaster(self._forecaster.ledger, self._forecaster.settings, runs)
