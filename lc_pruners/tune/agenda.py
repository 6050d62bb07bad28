"""What runs next: an interrupted trial, a guess, the grid or a proposal, and last a repeat."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any

from optuna.trial import FrozenTrial, TrialState

from lc_pruners.tune.confirmation import Confirmation
from lc_pruners.tune.context import Context
from lc_pruners.tune.grid import points_of
from lc_pruners.tune.records import FIXED, Snapshot, is_confirmation, value_of


class Agenda:
    """It goes by what is stored, so that all copies of the command agree while they have time."""

    def __init__(self, context: Context) -> None:
        self._settings, self._records = context.settings, context.records
        self.confirmation = Confirmation(context)

    def has_work(self, study: Snapshot) -> bool:
        if self.is_confirming(study):
            return self.confirmation.n_left(study) > 0 and not self.is_waiting(study)
        return self._has_trials_left(study)

    def is_confirming(self, study: Snapshot) -> bool:
        if not (self._settings.options.confirm and study.finished):
            return False
        return self.confirmation.is_due(study) or not self._has_trials_left(study)

    def is_waiting(self, study: Snapshot) -> bool:
        """Whether the confirmation waits for the search's last trials, one of which may win."""
        running = study.in_state(TrialState.RUNNING)
        return self.is_confirming(study) and not all(map(is_confirmation, running))

    def n_planned(self, study: Snapshot) -> int | None:
        """How many trials the study will have in the end, with its confirmation runs."""
        if self._settings.trials is None:
            return None
        n_to_search = max(0, self._settings.trials - len(study.searched))
        n_to_confirm = self._settings.options.confirm or 0
        if not n_to_search:
            n_to_confirm = max(0, n_to_confirm - len(study.confirming))
        return len(study.counted) + n_to_search + n_to_confirm

    def _has_trials_left(self, study: Snapshot) -> bool:
        if len(study.searched) >= (self._settings.trials or float("inf")):
            return False
        if not all(map(is_confirmation, self.unfinished(study))):
            return True
        if self.has_reached_target(study):
            return False
        return not self._settings.is_grid or self._given_values(study) is not None

    def prepare(self, study: Snapshot) -> None:
        """Put the next trial into Optuna's queue, unless it is to be the sampler's proposal."""
        unfinished = self.unfinished(study)
        if any(trial.state == TrialState.WAITING for trial in unfinished):
            return
        is_confirming = self.is_confirming(study)
        if is_confirming:
            unfinished = list(filter(is_confirmation, unfinished))
        if unfinished:
            self._records.add_retry(unfinished[0])
            return
        if is_confirming:
            self.confirmation.enqueue(study)
            return
        values = self._given_values(study)
        if values is not None:
            self._records.study.enqueue_trial(values)

    def unfinished(self, study: Snapshot) -> list[FrozenTrial]:
        """The trials that wait to be run, or to be carried on if they still lie in the space."""
        interrupted = [t for t in study.interrupted if is_confirmation(t) or self._is_in_space(t)]
        return study.in_state(TrialState.WAITING) + interrupted

    def has_reached_target(self, study: Snapshot) -> bool:
        target = self._settings.target
        if target is None or not study.finished:
            return False
        return study.sign * value_of(study.finished[0]) <= study.sign * target

    def _given_values(self, study: Snapshot) -> dict[str, Any] | None:
        given = {_key(trial.system_attrs.get(FIXED, {})) for trial in study.counted}
        for guess in self._settings.guesses:
            if _key(guess) not in given:
                return guess
        if self._settings.is_grid:
            tried = given | {_key(trial.params) for trial in study.counted}
            for point in points_of(self._settings.space):
                if _key(point) not in tried:
                    return point
        return None

    def _is_in_space(self, trial: FrozenTrial) -> bool:
        space, params = self._settings.space, trial.params
        return all(name in space and space[name].contains(value) for name, value in params.items())


def _key(params: Mapping[str, Any]) -> str:
    return json.dumps(params, sort_keys=True)
