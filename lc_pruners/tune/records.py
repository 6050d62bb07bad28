"""What `tune` keeps in its study, and what follows from it. docs/reference/formats.md lists it."""

from __future__ import annotations

import math
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Any

import optuna
from optuna.storages import BaseStorage
from optuna.trial import FrozenTrial, TrialState

from lc_pruners.curves import SIGNS
from lc_pruners.readers.tune_folder import (
    EXCUSED,
    RETRY_HISTORY,
    carried_on,
    is_interrupted,
    void_trials,
)

# The study's user attribute that says where reports are read.
SOURCE = "tune.source"
# User attributes of a trial.
FOLDER, WORKER, MARK = "dir", "worker", "tune.mark"
HEARTBEAT, SILENCE, KILLED_AFTER = "tune.heartbeat", "tune.silence", "tune.killed_after"
LEFT_OUT = "lc_pruners.left_out"
# How many reports it has made, and where the script says that it was at the latest of them.
PLACE = "lc_pruners.place"
# Of a confirmation run: the number of the first trial with its values.
CONFIRMS = "tune.confirms"
# The system attribute in which Optuna keeps the values that were enqueued.
FIXED = "fixed_params"


class Records:
    """A study in its storage. All that a worker knows of other trials comes from here."""

    def __init__(self, storage: BaseStorage, name: str, out: Path) -> None:
        self.storage, self.name, self.out = storage, name, out
        self.study = optuna.load_study(study_name=name, storage=storage)
        self._study_id = storage.get_study_id_from_name(name)

    def now(self) -> Snapshot:
        sign = SIGNS[self.study.direction.name.lower()]
        return Snapshot(self.study.get_trials(deepcopy=False), self.study.user_attrs, sign)

    def set_attr(self, number: int, key: str, value: Any) -> bool:
        """False if the trial has ended, as another process may have decided."""
        trial_id = self.storage.get_trial_id_from_study_id_trial_number(self._study_id, number)
        try:
            self.storage.set_trial_user_attr(trial_id, key, value)
        except RuntimeError:
            return False
        return True

    def has_ended(self, number: int) -> bool:
        return self.study.get_trials(deepcopy=False)[number].state.is_finished()

    def interrupt(self, number: int) -> None:
        """End a trial whose process has died."""
        self.set_attr(number, LEFT_OUT, True)
        try:
            self.study.tell(number, state=TrialState.FAIL, skip_if_finished=True)
        except RuntimeError:  # It has just been ended by another process.
            return

    def add_retry(self, trial: FrozenTrial) -> None:
        """Enqueue a trial that takes this one's place, with its values and its folder."""
        kept = {key: trial.user_attrs[key] for key in (FOLDER, CONFIRMS) if key in trial.user_attrs}
        self._enqueue_like(trial, kept, retry_attrs(trial))

    def add_repeat(self, trial: FrozenTrial) -> None:
        """Enqueue a confirmation run, with this trial's values and a folder and seed of its own."""
        self._enqueue_like(trial, {CONFIRMS: trial.number}, {FIXED: trial.params})

    def _enqueue_like(
        self, trial: FrozenTrial, user_attrs: dict[str, Any], system_attrs: dict[str, Any]
    ) -> None:
        """With its distributions too, so that its values stand even if a range has since moved."""
        waiting = optuna.create_trial(
            state=TrialState.WAITING,
            params=trial.params,
            distributions=trial.distributions,
            user_attrs=user_attrs,
            system_attrs=system_attrs,
        )
        self.study.add_trial(waiting)

    def excuse(self, numbers: Iterable[int]) -> None:
        """These failures count for nothing, and are not tried again."""
        excused = set(self.study.user_attrs.get(EXCUSED, ())).union(numbers)
        self.study.set_user_attr(EXCUSED, sorted(excused))

    def folder_of(self, trial: FrozenTrial) -> Path | None:
        """By its name alone, since the study's folder may have been moved."""
        if FOLDER not in trial.user_attrs:
            return None
        return self.out / Path(trial.user_attrs[FOLDER]).name


class Snapshot:
    """The study at one moment."""

    def __init__(self, trials: list[FrozenTrial], attrs: dict[str, Any], sign: float) -> None:
        self.trials, self.attrs, self.sign = list(trials), attrs, sign

    @cached_property
    def void(self) -> set[int]:
        return void_trials(self.trials, self.attrs)

    @cached_property
    def counted(self) -> list[FrozenTrial]:
        """The trials that have begun, less those that say nothing about their parameters."""
        started = [trial for trial in self.trials if trial.state != TrialState.WAITING]
        return [trial for trial in started if trial.number not in self.void]

    @cached_property
    def searched(self) -> list[FrozenTrial]:
        """The trials that count towards `--trials`."""
        return [trial for trial in self.counted if not is_confirmation(trial)]

    @cached_property
    def confirming(self) -> list[FrozenTrial]:
        """The runs that count towards `--confirm`: those since the search's latest trial."""
        latest = max(map(first_number, self.searched), default=-1)
        return [trial for trial in self.counted if first_number(trial) > latest]

    @cached_property
    def interrupted(self) -> list[FrozenTrial]:
        """Those that no retry has yet been made for."""
        replaced = carried_on(self.trials)
        return [t for t in self.trials if is_interrupted(t) and t.number not in replaced]

    @cached_property
    def finished(self) -> list[FrozenTrial]:
        """Those with a finite result, the best first."""
        complete = [trial for trial in self.counted if trial.state == TrialState.COMPLETE]
        finite = [trial for trial in complete if math.isfinite(value_of(trial))]
        return sorted(finite, key=lambda trial: self.sign * value_of(trial))

    @property
    def has_reports(self) -> bool:
        return any(trial.intermediate_values for trial in self.trials)

    def in_state(self, state: TrialState) -> list[FrozenTrial]:
        return [trial for trial in self.trials if trial.state == state]


def value_of(trial: FrozenTrial) -> float:
    return math.nan if trial.value is None else trial.value


def varied_params(trial: FrozenTrial) -> dict[str, Any]:
    """Without the constants."""
    params = trial.params.items()
    return {name: value for name, value in params if not trial.distributions[name].single()}


def is_confirmation(trial: FrozenTrial) -> bool:
    return CONFIRMS in trial.user_attrs


def retry_attrs(trial: FrozenTrial) -> dict[str, Any]:
    """The system attributes of a trial that takes this one's place, as Optuna's retries have."""
    history = [*trial.system_attrs.get(RETRY_HISTORY, ()), trial.number]
    attrs = {"failed_trial": history[0], RETRY_HISTORY: history}
    if FIXED in trial.system_attrs:
        attrs[FIXED] = trial.system_attrs[FIXED]
    return attrs


def first_number(trial: FrozenTrial) -> int:
    """The number that the script knows: that of the first trial with these values and folder."""
    return min([trial.number, *trial.system_attrs.get(RETRY_HISTORY, ())])
