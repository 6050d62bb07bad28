"""Ray's ASHA scheduler as an Optuna pruner. No Ray node is started."""

from __future__ import annotations

from types import SimpleNamespace
from typing import Any

import optuna
from optuna.trial import FrozenTrial

try:
    from ray.tune.schedulers import ASHAScheduler
except ImportError as error:
    raise ImportError('ray-asha needs Ray Tune: pip install "lc-pruners[ray]"') from error


class RayAsha(optuna.pruners.BasePruner):
    """Hands each report to an `ASHAScheduler` that has its defaults, apart from `max_t`."""

    def __init__(self, max_t: int) -> None:
        self._max_t = max_t
        self._scheduler: Any = ASHAScheduler(metric="loss", mode="min", max_t=max_t)

    def prune(self, study: optuna.Study, trial: FrozenTrial) -> bool:
        reports, handle = trial.intermediate_values, SimpleNamespace(trial_id=trial.number)
        if len(reports) == 1:
            self._scheduler.on_trial_add(None, handle)
        sign = -1 if study.direction == optuna.study.StudyDirection.MAXIMIZE else 1
        result = {"training_iteration": len(reports), "loss": sign * reports[max(reports)]}
        answer = self._scheduler.on_trial_result(None, handle, result)
        # Ray also ends a trial at `max_t`, where it has finished.
        return answer == ASHAScheduler.STOP and len(reports) < self._max_t
