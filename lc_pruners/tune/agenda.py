"""What runs next: an interrupted trial, then a guess, then a point of the grid or a proposal."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any

from optuna.trial import FrozenTrial, TrialState

from lc_pruners.tune.grid import points_of
from lc_pruners.tune.records import FIXED, Records, Snapshot, value_of
from lc_pruners.tune.settings import Settings


class Agenda:
    """It remembers nothing, so every copy of the command comes to the same answer."""

    def __init__(self, settings: Settings, records: Records) -> None:
        self._settings, self._records = settings, records

    def has_work(self, study: Snapshot) -> bool:
        if len(study.counted) >= (self._settings.trials or float("inf")):
            return False
        if self.unfinished(study):
            return True
        if self.has_reached_target(study):
            return False
        return not self._settings.is_grid or self._given_values(study) is not None

    def prepare(self, study: Snapshot) -> None:
        """Put the next trial into Optuna's queue, unless it is to be the sampler's proposal."""
        unfinished = self.unfinished(study)
        if any(trial.state == TrialState.WAITING for trial in unfinished):
            return
        if unfinished:
            self._records.add_retry(unfinished[0])
            return
        values = self._given_values(study)
        if values is not None:
            self._records.study.enqueue_trial(values)

    def unfinished(self, study: Snapshot) -> list[FrozenTrial]:
        """The trials that wait to be run, or to be carried on if they still lie in the space."""
        interrupted = [trial for trial in study.interrupted if self._is_in_space(trial.params)]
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

    def _is_in_space(self, params: Mapping[str, Any]) -> bool:
        space = self._settings.space
        return all(name in space and space[name].contains(value) for name, value in params.items())


def _key(params: Mapping[str, Any]) -> str:
    return json.dumps(params, sort_keys=True)
