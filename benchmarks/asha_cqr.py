"""Syne Tune's ASHACQR, with its defaults, as an Optuna sampler and pruner in one."""

from datetime import datetime

import numpy as np
import optuna
from syne_tune import config_space
from syne_tune.backend.trial_status import Trial
from syne_tune.optimizer.baselines import ASHACQR


class AshaCqr(optuna.samplers.RandomSampler, optuna.pruners.BasePruner):
    """It needs the space in advance, so it takes the first trial's. The rest is drawn at random."""

    def __init__(self, seed, steps):
        super().__init__(seed)
        self._seed, self._steps, self._scheduler = seed, steps, None
        self._space, self._trials = {}, {}

    def infer_relative_search_space(self, study, trial):
        return self._space

    def sample_relative(self, study, trial, search_space):
        if not search_space:
            return {}
        config = self._scheduler.suggest().config
        self._trials[trial.number] = Trial(trial.number, config, datetime.now())
        self._scheduler.on_trial_add(self._trials[trial.number])
        return {k: _value(space, config[k]) for k, space in search_space.items()}

    def prune(self, study, trial):
        if self._scheduler is None:
            self._space = dict(trial.distributions)
            space = {name: _domain(one) for name, one in self._space.items()}
            self._scheduler = ASHACQR(space, "loss", "step", self._steps, random_seed=self._seed)
            config = {k: _plain(self._space[k], v) for k, v in trial.params.items()}
            self._trials[trial.number] = Trial(trial.number, config, datetime.now())
            self._scheduler.on_trial_add(self._trials[trial.number])
        return self._report(trial, trial.last_step, trial.intermediate_values[trial.last_step])

    def after_trial(self, study, trial, state, values):
        if values and state == optuna.trial.TrialState.COMPLETE:
            self._report(trial, self._steps, values[0])

    def _report(self, trial, step, loss):
        # Its trees take no NaN, and work in single precision.
        result = {"step": step, "loss": float(np.fmin(loss, 1e6))}
        return self._scheduler.on_trial_result(self._trials[trial.number], result) == "STOP"


def _domain(space):
    if hasattr(space, "choices"):
        return config_space.choice([str(choice) for choice in space.choices])
    kinds = {
        (False, False): config_space.uniform,
        (False, True): config_space.loguniform,
        (True, False): config_space.randint,
        (True, True): config_space.lograndint,
    }
    return kinds[isinstance(space.low, int), space.log](space.low, space.high)


def _plain(space, value):
    return str(value) if hasattr(space, "choices") else value


def _value(space, plain):
    return next(c for c in space.choices if str(c) == plain) if hasattr(space, "choices") else plain
