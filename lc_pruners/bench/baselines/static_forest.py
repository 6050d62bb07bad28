"""A forest from the hyperparameters and the step to the value. It never looks at the prefix."""

from __future__ import annotations

import numpy as np
from sklearn.ensemble import RandomForestRegressor

from lc_pruners.bench.baselines.draws import LEAST_NOISE, mirrored_normal
from lc_pruners.curves import Array, Trace
from lc_pruners.forecast import GaussianRollouts, Rollouts
from lc_pruners.predictors.base import Predictor, TrainingSet
from lc_pruners.predictors.forest.trees import Trees
from lc_pruners.predictors.frame import MOVES, Frame
from lc_pruners.predictors.params import ParamSpace

TREES = 32


class StaticForest(Predictor):
    """Forecasts each step from (θ, t) alone, with the forest's total variance."""

    def learn(self, data: TrainingSet) -> None:
        self._frame = Frame.of(data.traces, data.horizons, "last")
        self._space = ParamSpace.of(data.traces)
        positions = np.linspace(0, 1, MOVES + 1)
        states = self._frame.tabulate(data.traces, data.horizons, positions).ravel()
        inputs, seen = _pairs(self._space.encode(data.traces), positions), np.isfinite(states)
        rng = np.random.RandomState(np.random.MT19937(self.seed))
        forest = RandomForestRegressor(
            TREES, min_samples_leaf=2, max_features=0.5, random_state=rng
        )
        self._trees = Trees.of(forest.fit(inputs[seen], states[seen]).estimators_)

    def roll(self, trace: Trace, until: float) -> Rollouts:
        frame = self._frame
        steps = frame.steps_ahead(trace.steps, until)
        inputs = _pairs(self._space.encode([trace]), frame.positions(steps, until))
        means, variances = self._trees.predict(inputs)
        stds = np.sqrt(variances) + LEAST_NOISE
        states = np.clip(means + stds * mirrored_normal(self.seed, 1), *frame.limits(trace))
        return GaussianRollouts(steps, frame.losses(states), means[None], stds[None], frame.state)


def _pairs(thetas: Array, positions: Array) -> Array:
    """One row for each θ at each position."""
    return np.c_[thetas.repeat(len(positions), axis=0), np.tile(positions, len(thetas))]
