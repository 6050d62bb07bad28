"""Every use of Optuna's private names."""

from __future__ import annotations

from typing import Any

from optuna import Study
from optuna.trial import FrozenTrial, Trial


def set_user_attr(study: Study, trial: FrozenTrial | Trial, key: str, value: Any) -> None:
    """A pruner has no public way to write to a trial. Optuna's own use the storage too."""
    study._storage.set_trial_user_attr(trial._trial_id, key, value)


def set_system_attr(study: Study, trial: FrozenTrial | Trial, key: str, value: Any) -> None:
    study._storage.set_trial_system_attr(trial._trial_id, key, value)


def whole_study(study: Study) -> Study:
    """`HyperbandPruner` hands samplers a study that shows only the trials of one bracket."""
    return getattr(study, "_study", study)


def inner_pruner(study: Study) -> object:
    """The study's pruner, or the one inside its `PatientPruner`."""
    return getattr(study.pruner, "_wrapped_pruner", study.pruner)


def inner_sampler(study: Study) -> object:
    """The study's sampler, or the one inside its `PartialFixedSampler`."""
    sampler = getattr(study, "sampler", None)
    return getattr(sampler, "_base_sampler", sampler)


def fixed_by_sampler(study: Study) -> dict[str, Any]:
    """What the study's `PartialFixedSampler` fixes."""
    return getattr(study.sampler, "_fixed_params", {})
