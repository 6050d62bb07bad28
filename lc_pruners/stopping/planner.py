"""Which trial gets the next of a budget, for every framework: a paused one or a new one."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from lc_pruners.decision import Decision
from lc_pruners.stopping import budget
from lc_pruners.stopping.budget import Left
from lc_pruners.stopping.controller import Controller
from lc_pruners.study.ledger import Run

# Once no trial can start, a paused one goes on if it has this chance.
LAST_CALL = 0.01
UNPLANNED = "the end of the budget could not be planned"


class Planner:
    """A trial that would be stopped as unlikely is paused, and may be resumed or closed later."""

    def __init__(self, controller: Controller, max_paused: float) -> None:
        self._controller, self.max_paused = controller, max_paused
        # Each paused run's trial, and the latest decision on it.
        self.paused: dict[Run, tuple[Any, Decision]] = {}
        self._reviewed: object = None

    def judge(self, run: Run, trial: Any, left: Left, can_pause: bool = True) -> Decision | None:
        """As the controller's. Afterwards the run is in `paused`, `cut_short`, or to go on."""
        controller = self._controller
        stop = controller.judge(run, trial)
        if run.stop and run.cut_short and run.stop.reason == "unlikely" and can_pause:
            self.hold(run, trial, run.stop)
            return None
        if not (run.cut_short or controller.settings.dry_run or self._can_finish(run, left)):
            run.stop = self.out_of_budget(run)
            return run.stop
        return stop

    def hold(self, run: Run, trial: Any, decision: Decision) -> None:
        self.paused[run] = trial, decision
        run.stop, run.state.pause = None, decision

    def can_start(self, left: Left) -> bool:
        with self._controller.guard(UNPLANNED):
            return budget.can_start(self._controller.forecaster, left)
        return min(left) > 0

    def resume(self, left: Left, last_call: bool) -> Run | None:
        """Take out of `paused` the most hopeful run that can finish, if it deserves to go on."""
        controller = self._controller
        # Forecasts change little until another trial finishes.
        if self._reviewed != (now := (controller.ledger.n_finished, last_call)):
            self._reviewed = now
            for run, (trial, _) in self.paused.items():
                self.paused[run] = trial, controller.reconsider(run, trial)
        for run in reversed(self._by_hope()):
            if self.deserves(run, left, last_call):
                del self.paused[run]
                return run
        return None

    def deserves(self, run: Run, left: Left, last_call: bool) -> bool:
        decision = self.paused[run][1]
        near = last_call and _hope(decision) >= LAST_CALL
        return (near or not decision.stop) and self._can_finish(run, left)

    def surplus(self, room: float | None = None) -> list[Run]:
        """Take out the least hopeful runs until `room` are left. Each gets its stop."""
        room = self.max_paused if room is None else room
        closed = self._by_hope()[: int(max(0, len(self.paused) - room))]
        for run in closed:
            decision = self.paused.pop(run)[1]
            run.stop = decision if decision.stop else self.out_of_budget(run, decision)
        return closed

    def out_of_budget(self, run: Run, latest: Decision | None = None) -> Decision:
        step = run.steps[-1] if run.steps else None
        stop = Decision(stop=True, reason="out_of_budget", step=step)
        return replace(latest, stop=True, reason=stop.reason, step=step) if latest else stop

    def _by_hope(self) -> list[Run]:
        return sorted(self.paused, key=lambda run: _hope(self.paused[run][1]))

    def _can_finish(self, run: Run, left: Left) -> bool:
        with self._controller.guard(UNPLANNED):
            return budget.can_finish(run, self._controller.forecaster, left)
        return True


def _hope(decision: Decision) -> float:
    return float(not decision.stop) if decision.chance is None else decision.chance
