"""The sampler's Gaussian process, read in the objective's own units."""

from __future__ import annotations

import numpy as np

from lc_pruners.curves import Array
from lc_pruners.sampling.gp import Data, GaussianProcess, tune
from lc_pruners.sampling.surrogate import Surrogate


class Posterior:
    """Of the mean loss of any configuration."""

    def __init__(self, surrogate: Surrogate) -> None:
        runs = surrogate.known
        table = np.array([surrogate.estimates[0][run] for run in runs])
        medians = np.unique(table[np.isfinite(table[:, 1]), 1])
        self._best = medians[0]
        self._scale = 0.5 * np.median(medians[1:] - medians[0]) if len(medians) > 1 else 1.0
        low, y, high = np.arcsinh((table - self._best) / self._scale).clip(-3, 3).T
        self._centre, self._unit = y.mean(), y.std() or 1.0
        doubt = (0.25 * (high - low) / self._unit) ** 2
        y = (y - self._centre) / self._unit
        data = Data(surrogate.features(runs), surrogate.space.sources, y, doubt)
        self.model = GaussianProcess(data, tune(data))

    def loss(self, y: Array) -> Array:
        return self._best + self._scale * np.sinh(self._centre + self._unit * y)
