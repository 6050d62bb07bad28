"""The sampler and the pruner, as a worker of `tune` needs them."""

from __future__ import annotations

from typing import Any

import optuna
from optuna import Study
from optuna.distributions import BaseDistribution
from optuna.trial import FrozenTrial, Trial

from lc_pruners import RolloutPruner, RolloutSampler
from lc_pruners.tune.context import Context
from lc_pruners.tune.space import Distribution, Space
from lc_pruners.tune.sweep_parameters import nearest_multiple


class AskedPruner(RolloutPruner):
    """Judges only when `should_stop` asks. `optimize` would have it judge every report."""

    _is_asked = False

    def should_stop(self, trial: Trial) -> bool:
        self._is_asked = True
        try:
            return trial.should_prune()
        finally:
            self._is_asked = False

    def prune(self, study: Study, trial: FrozenTrial) -> bool:
        return self._is_asked and super().prune(study, trial)


class SpaceSampler(RolloutSampler):
    """Keeps to a space that Optuna's distributions cannot express.

    A study's choices may never change, so one that the user has dropped stays in the stored list.
    And a log scale has no steps.
    """

    def __init__(self, space: Space, stored: dict[str, Distribution], **arguments: Any) -> None:
        super().__init__(**arguments)
        self._parameters = space
        self._is_special = any(
            one.multiple_of or one.distribution != stored[name] for name, one in space.items()
        )

    def infer_relative_search_space(
        self, study: Study, trial: FrozenTrial
    ) -> dict[str, BaseDistribution]:
        if self._is_special:
            return {}
        return super().infer_relative_search_space(study, trial)

    def sample_independent(
        self,
        study: Study,
        trial: FrozenTrial,
        param_name: str,
        param_distribution: BaseDistribution,
    ) -> Any:
        parameter = self._parameters[param_name]
        if len(parameter.choices) == 1:
            return parameter.choices[0]
        value = super().sample_independent(study, trial, param_name, parameter.distribution)
        if parameter.multiple_of:
            return nearest_multiple(value, parameter.multiple_of)
        return value


def load_study(context: Context, void: set[int]) -> Study:
    """With a sampler and a pruner that learn nothing from the `void` trials."""
    options, records = context.settings.options, context.records
    pruner = AskedPruner(
        risk=options.risk,
        max_step=options.max_step,
        judge_by=options.judge_by,
        history=context.history,
        ignore=sorted(void),
    )
    sampler = SpaceSampler(context.settings.space, context.distributions, seed=options.seed)
    return optuna.load_study(
        study_name=records.name, storage=records.storage, sampler=sampler, pruner=pruner
    )
