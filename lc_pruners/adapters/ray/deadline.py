"""Plans the end of a search under Ray's `time_budget_s`."""

from __future__ import annotations

from collections.abc import Mapping
from datetime import timedelta
from typing import Any

from lc_pruners.decision import Decision
from lc_pruners.stopping import budget
from lc_pruners.stopping.controller import Controller
from lc_pruners.study.budget import Budget
from lc_pruners.study.ledger import Run


class Deadline:
    def __init__(self, controller: Controller, time_budget: float | timedelta | None) -> None:
        self._controller = controller
        seconds = time_budget.total_seconds() if isinstance(time_budget, timedelta) else time_budget
        self._budget = controller.ledger.budget = Budget(seconds=seconds or None)
        # Each run's first step, and its training time by then.
        self._firsts: dict[Run, tuple[float, float]] = {}

    def judge(self, run: Run, result: Mapping[str, Any]) -> Decision | None:
        """Note the run's pace, and stop it if it cannot finish."""
        if self._budget.timed and (seconds := result.get("time_total_s")) is not None:
            step, then = self._firsts.setdefault(run, (run.steps[-1], seconds))
            if run.steps[-1] > step:
                run.state.pace = (seconds - then) / (run.steps[-1] - step)
        return budget.stop_if_late(run, self._controller, self._budget) if self._applies else None

    def close_if_due(self, tune: Any) -> None:
        """Let no further trial begin, once none could finish."""
        if self._applies and not budget.can_start(self._controller, self._budget):
            tune.search_alg.set_finished()
            for trial in list(tune.get_live_trials()):
                if trial.status == trial.PENDING and not trial.has_reported_at_least_once():
                    tune.stop_trial(trial)

    @property
    def _applies(self) -> bool:
        """Until a trial has finished, `max_t` may be a cap that none is meant to reach."""
        finished, dry_run = self._controller.ledger.n_finished, self._controller.settings.dry_run
        return self._budget.timed and finished > 0 and not dry_run
