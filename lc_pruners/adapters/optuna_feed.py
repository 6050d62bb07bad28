"""Keeps a controller level with an Optuna study, and stores on a trial what it has to say."""

from __future__ import annotations

from typing import Any

from optuna import Study
from optuna.study import StudyDirection
from optuna.trial import FrozenTrial, TrialState

from lc_pruners.controller import Controller, News
from lc_pruners.decision import FORMAT, from_fields, to_fields
from lc_pruners.optuna_endings import ENDINGS, PREFIX, is_feasible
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

    def sync(self, study: Study) -> list[FrozenTrial]:
        """Bring the ledger up to date, and return the study's trials."""
        trials = study.get_trials(deepcopy=False)
        still_open = []
        for index in (*self._open, *range(self._n_listed, len(trials))):
            trial = trials[index]
            if trial.state != TrialState.WAITING:
                self._read(trial)
            if not trial.state.is_finished():
                still_open.append(index)
        self._open, self._n_listed = still_open, len(trials)
        return trials

    def _read(self, trial: FrozenTrial) -> None:
        run = self.controller.ledger.open(trial.number, trial.number, trial.params)
        run.update(trial.intermediate_values)
        run.notes = trial.system_attrs.get(NOTES, run.notes)
        step = trial.user_attrs.get(PREFIX + "step")
        if step is not None and (run.stop is None or step > run.stop.step):
            run.stop = from_fields(trial.user_attrs, PREFIX)
        if trial.state.is_finished():
            run.feasible = is_feasible(trial.system_attrs)
            at = trial.datetime_complete.timestamp() if trial.datetime_complete else 0
            objective = trial.value if trial.state == TrialState.COMPLETE else None
            self.controller.end(run, ENDINGS[trial.state.name], at, objective)


def store(study: Study, trial: FrozenTrial, run: Run, news: News) -> None:
    # Optuna has no public way for a pruner to write to a trial; its own pruners use the storage.
    storage: Any = study._storage
    if news.notes:
        storage.set_trial_system_attr(trial._trial_id, NOTES, run.notes | {"format": FORMAT})
    if news.stop:
        for key, value in to_fields(news.stop, PREFIX).items():
            storage.set_trial_user_attr(trial._trial_id, key, value)
