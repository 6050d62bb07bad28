"""A scheduler of Syne Tune (Salinas et al. 2022) as an Optuna sampler and pruner in one."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import datetime
from typing import Any

import numpy as np
from optuna import Study
from optuna.distributions import BaseDistribution, CategoricalDistribution, IntDistribution
from optuna.pruners import BasePruner
from optuna.samplers import RandomSampler
from optuna.trial import FrozenTrial, TrialState
from syne_tune import config_space
from syne_tune.backend.trial_status import Trial
from syne_tune.optimizer import baselines

# Its models take no NaN, so a run that has diverged reports this.
DIVERGED = 1e12


class SyneTune(RandomSampler, BasePruner):
    """Syne Tune needs the whole space in advance, and a job shows its branches one by one.

    So a new parameter is drawn at random, and the scheduler is built again on the wider space and
    told every report so far. Earlier trials, which did not use it, are given random values.
    """

    def __init__(self, method: str, seed: int, steps: int) -> None:
        super().__init__(seed)
        self._method, self._steps = getattr(baselines, method), steps
        self._random = np.random.RandomState(seed)
        self._space: dict[str, BaseDistribution] = {}
        self._trials: dict[int, Trial] = {}
        self._reports: list[tuple[Trial, dict[str, float]]] = []
        self._built: Any = None

    def before_trial(self, study: Study, trial: FrozenTrial) -> None:
        config = self._scheduler().suggest().config if self._space else {}
        self._trials[trial.number] = Trial(trial.number, config, datetime.now())
        if self._built:
            self._built.on_trial_add(self._trials[trial.number])

    def sample_independent(
        self,
        study: Study,
        trial: FrozenTrial,
        param_name: str,
        param_distribution: BaseDistribution,
    ) -> Any:
        if param_name not in self._space:
            self._space[param_name], self._built = param_distribution, None
            for one in self._trials.values():
                one.config[param_name] = _domain(param_distribution).sample(
                    random_state=self._random
                )
        # It has no way to say that a range depends on other parameters.
        if self._space[param_name] != param_distribution:
            return super().sample_independent(study, trial, param_name, param_distribution)
        return _value(param_distribution, self._trials[trial.number].config[param_name])

    def prune(self, study: Study, trial: FrozenTrial) -> bool:
        return self._report(trial) == "STOP"

    def after_trial(
        self, study: Study, trial: FrozenTrial, state: TrialState, values: Sequence[float] | None
    ) -> None:
        if state == TrialState.COMPLETE:
            self._report(trial)

    def _report(self, trial: FrozenTrial) -> str:
        step, scheduler = max(trial.intermediate_values), self._scheduler()
        loss = float(np.log(np.fmin(trial.intermediate_values[step], DIVERGED)))
        self._reports.append((self._trials[trial.number], {"step": step, "loss": loss}))
        return scheduler.on_trial_result(*self._reports[-1])

    def _scheduler(self) -> Any:
        if self._built is None:
            space = {name: _domain(distribution) for name, distribution in self._space.items()}
            seed = self._random.randint(2**31 - 1)
            np.random.seed(seed)  # BOHB draws from the global generator too.
            self._built = self._method(space, "loss", "step", self._steps, random_seed=seed)
            for trial in self._trials.values():
                self._built.on_trial_add(trial)
            for report in self._reports:
                self._built.on_trial_result(*report)
        return self._built


def _domain(space: Any) -> Any:
    if isinstance(space, CategoricalDistribution):
        return config_space.choice([str(place) for place in range(len(space.choices))])
    if isinstance(space, IntDistribution):
        return (config_space.lograndint if space.log else config_space.randint)(
            space.low, space.high
        )
    return (config_space.loguniform if space.log else config_space.uniform)(space.low, space.high)


def _value(space: Any, plain: Any) -> Any:
    if isinstance(space, CategoricalDistribution):
        return space.choices[int(plain)]
    if space.step:
        plain = space.low + round((plain - space.low) / space.step) * space.step
    return min(max(plain, space.low), space.high)
