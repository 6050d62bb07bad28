"""Copies what is new in an Optuna study into a ledger."""

from __future__ import annotations

import math
from itertools import islice, pairwise

from optuna import Study
from optuna.trial import FrozenTrial, TrialState

from lc_pruners.curves import Status
from lc_pruners.stopping.ledger import Ledger
from lc_pruners.stopping.run import Run

PREFIX = "lc_pruners."
ENDINGS: dict[TrialState, Status] = {
    TrialState.COMPLETE: "finished",
    TrialState.PRUNED: "stopped",
    TrialState.FAIL: "failed",
}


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
                if state in ENDINGS:
                    ended_at = trial.datetime_complete.timestamp() if trial.datetime_complete else 0
                    objective = trial.value if state == TrialState.COMPLETE else None
                    self._ledger.close(run, _ending(trial), ended_at, objective, _feasible(trial))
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


def _ending(trial: FrozenTrial) -> Status:
    # An objective may leave its loop at our stop and return a value; that curve is cut short too.
    attrs = trial.user_attrs
    obeyed = attrs.get(PREFIX + "step", -1) == trial.last_step and not attrs.get(PREFIX + "dry_run")
    return "stopped" if obeyed else ENDINGS[trial.state]


def _feasible(trial: FrozenTrial) -> bool:
    # Optuna 5 has named constraints; a sampler's `constraints_func` leaves a list.
    named = getattr(trial, "constraints", None) or {}
    listed = trial.system_attrs.get("constraints") or ()
    return all(value <= 0 for value in (*named.values(), *listed))
