"""Copies what is new in an Optuna study into a ledger."""

from __future__ import annotations

import math
from itertools import islice, pairwise

from optuna import Study
from optuna.trial import FrozenTrial, TrialState

from lc_pruners.optuna_endings import ENDINGS, is_feasible, obeyed_stop
from lc_pruners.stopping.ledger import Ledger
from lc_pruners.stopping.run import Run


class OptunaFeed:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._n_listed = 0
        # Trials end out of order, so all that are still open are looked at again.
        self._open: list[int] = []

    def sync(self, study: Study) -> list[FrozenTrial]:
        """Bring the ledger up to date, and return the study's trials."""
        trials = study.get_trials(deepcopy=False)
        still_open = []
        for index in (*self._open, *range(self._n_listed, len(trials))):
            trial = trials[index]
            state = trial.state
            if state != TrialState.WAITING:
                run = self.read(trial)
                if state != TrialState.RUNNING:
                    self._close(run, trial)
                    continue
            still_open.append(index)
        self._open, self._n_listed = still_open, len(trials)
        return trials

    def read(self, trial: FrozenTrial) -> Run:
        """The trial's run, with any reports that it lacked."""
        run = self._ledger.open(trial.number, trial.number, trial.params)
        reports = trial.intermediate_values
        n_new = len(reports) - len(run.steps)
        if n_new > 0:
            # Another thread may be reporting; `list` reads a dictionary in one go.
            tail = list(islice(reversed(reports.items()), n_new + 1))[::-1]
            in_order = all(a[0] < b[0] for a, b in pairwise(tail))
            if not (in_order and run.steps and tail[0][0] == run.steps[-1]):
                run.rewind(-math.inf)
                tail = sorted(reports.copy().items())
            for step, value in tail[bool(run.steps) :]:
                run.report(step, value)
        return run

    def _close(self, run: Run, trial: FrozenTrial) -> None:
        obeyed = obeyed_stop(trial.user_attrs, trial.last_step)
        self._ledger.close(
            run,
            "stopped" if obeyed else ENDINGS[trial.state.name],
            ended_at=trial.datetime_complete.timestamp() if trial.datetime_complete else 0,
            objective=trial.value if trial.state == TrialState.COMPLETE else None,
            feasible=is_feasible(trial.system_attrs),
        )
