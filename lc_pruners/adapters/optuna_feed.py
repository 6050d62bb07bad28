"""Keeps a controller level with an Optuna study, and stores on a trial what it has to say."""

from __future__ import annotations

from bisect import bisect_left
from datetime import datetime
from typing import Any

from optuna import Study
from optuna.study import StudyDirection
from optuna.trial import FrozenTrial, TrialState

from lc_pruners.controller import Controller, News
from lc_pruners.decision import FORMAT, from_fields, to_fields
from lc_pruners.optuna_endings import ENDINGS, PREFIX, constraints_of, is_feasible
from lc_pruners.study.ledger import Run
from lc_pruners.study.settings import Settings

# The system attribute that holds a run's notes.
NOTES = PREFIX + "notes"


class OptunaFeed:
    def __init__(self, study: Study, settings: Settings) -> None:
        maximize = study.direction == StudyDirection.MAXIMIZE
        self.controller = Controller(settings, "maximize" if maximize else "minimize")
        self._n_listed = 0
        # Trials end out of order, so all that are still open are looked at again.
        self._open: list[int] = []

    def sync(self, trials: list[FrozenTrial]) -> list[FrozenTrial]:
        """Bring the ledger up to date with all the study's trials, and return them."""
        still_open = []
        for index in (*self._open, *range(self._n_listed, len(trials))):
            trial = trials[index]
            if trial.state != TrialState.WAITING:
                self._catch_up(trial)
            if not trial.state.is_finished():
                still_open.append(index)
        self._open, self._n_listed = still_open, len(trials)
        return trials

    def read(self, trial: FrozenTrial, reports: dict[int, float]) -> Run:
        """The trial's run, with any of these reports that it lacked."""
        ledger = self.controller.ledger
        run = ledger.open(trial.number, trial.number, trial.params)
        if reports and (parent := ledger.runs.get(_parent(trial))):
            # A retry that resumed from a checkpoint reports only the later steps.
            parent.left_out, run.inherited = True, bisect_left(parent.steps, min(reports))
            earlier: Any = zip(parent.steps[: run.inherited], parent.values, strict=False)
            reports = dict(earlier) | reports
        run.update(reports)
        return run

    def _catch_up(self, trial: FrozenTrial) -> None:
        run, attrs = self.read(trial, trial.intermediate_values), trial.system_attrs
        run.began_at = run.began_at or _seconds(trial.datetime_start)
        if attrs:
            run.constraints, run.feasible = constraints_of(attrs), is_feasible(attrs)
            # A retry begins with a copy of its parent's attributes.
            if attrs.get(NOTES, {}).get("trial") == trial.number:
                run.notes = attrs[NOTES]
        step = trial.user_attrs.get(PREFIX + "step")
        if step is not None and (run.stop is None or step > run.stop.step):
            stop = from_fields(trial.user_attrs, PREFIX)
            parent = self.controller.ledger.runs.get(_parent(trial))
            if parent is None or stop != parent.stop or trial.state == TrialState.PRUNED:
                run.stop = stop
        if trial.state.is_finished():
            at = _seconds(trial.datetime_complete)
            objective = trial.value if trial.state == TrialState.COMPLETE else None
            self.controller.end(run, ENDINGS[trial.state.name], at, objective)


def _parent(trial: FrozenTrial) -> int:
    """The number of the trial that this one retries, or -1."""
    history = trial.system_attrs.get("retry_history")
    return max((n for n in history if n < trial.number), default=-1) if history else -1


def _seconds(time: datetime | None) -> float:
    return time.timestamp() if time else 0.0


def store(study: Study, trial: FrozenTrial, run: Run, news: News) -> None:
    # Optuna has no public way for a pruner to write to a trial; its own pruners use the storage.
    storage: Any = study._storage
    if news.notes:
        storage.set_trial_system_attr(
            trial._trial_id, NOTES, run.notes | {"format": FORMAT, "trial": trial.number}
        )
    if news.stop:
        for key, value in to_fields(news.stop, PREFIX).items():
            storage.set_trial_user_attr(trial._trial_id, key, value)
