"""The public forest predictor."""

from __future__ import annotations

import numpy as np
from scipy.special import ndtri

from lc_pruners.curves import Direction, Trace
from lc_pruners.forecast import Rollouts
from lc_pruners.predictors.base import Predictor, TrainingSet
from lc_pruners.predictors.forest.increments import IncrementModel

ROLLOUTS = 64


class ForestPredictor(Predictor):
    """Rolls curves forward with a random forest trained on other curves."""

    def __init__(
        self, *, direction: Direction = "minimize", seed: int = 0, variant: str = "increments"
    ) -> None:
        super().__init__(direction=direction, seed=seed)
        self.variant = variant

    def _fit(self, data: TrainingSet) -> None:
        self._model = IncrementModel.fit(data, self.seed)
        levels = ndtri((np.arange(ROLLOUTS) + 0.5) / ROLLOUTS)
        self._draws = np.random.default_rng(self.seed).permuted(np.tile(levels, (32, 1)), axis=1)

    def _roll(self, trace: Trace, until: float) -> Rollouts:
        return self._model.roll(trace, until, self._draws)
