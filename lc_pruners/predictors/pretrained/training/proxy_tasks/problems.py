"""A random data set, and a random search space over it."""

from __future__ import annotations

import numpy as np

from lc_pruners.predictors.pretrained.training.draws import Array, Draws

RUNS = 170


class Problem(Draws):
    """Attributes:
    points: For each hyperparameter that is tuned, where each run has it, from 0 to 1.
    refined: Whether the search refines a known recipe, as those of costly models do. It then has
        much data, few hyperparameters and a narrow range of rates, and often tunes the schedule.
    """

    def __init__(self, seed: int) -> None:
        super().__init__(np.random.default_rng([seed, 5]))
        self.points: list[Array] = []
        self.refined = seed % 4 == 3
        self._keenness = self.even(0.1, 0.6) if self.refined else self.even(0.3, 1.4)

    def knob(self, usual: float, low: float, high: float, odds: float = np.inf) -> Array:
        """One number for each run: `usual`, unless this search tunes it, on a log scale."""
        if not self.chance(odds * self._keenness):
            return np.full(RUNS, float(usual))
        place, levels = self.rng.random(RUNS), self.rng.integers(2, 7) + 2 * self.refined
        if self.chance(0.45) if self.refined else self.points and self.chance(0.2):
            place = np.floor(place * levels) / (levels - 1)
        self.points.append(place)
        return low * (high / low) ** place

    def switch(self, usual: float, odds: float) -> Array:
        """A choice between two things. Where it is not tuned, `usual` is the chance of True."""
        if not self.chance(odds * self._keenness):
            return np.full(RUNS, self.chance(usual))
        self.points.append(0.7 * (on := self.rng.random(RUNS) < 0.5))
        return on

    def seeds(self) -> Array:
        """Each run's luck. In some searches, all have the same."""
        return self.rng.integers(2**31, size=1 if self.chance(0.35) else RUNS) + np.zeros(RUNS, int)

    def data(self, rows: int, features: int, outputs: int) -> tuple[Array, Array]:
        """Inputs, and a random function of them with unit variance."""
        rng, ranks = self.rng, np.arange(1, features + 1)
        x = rng.standard_normal((rows, features))
        used = ranks ** -self.even(0.2, 1.6) * (ranks <= self.log(4, 2 * features))
        mixes = rng.standard_normal((features, 24)) * rng.random((features, 24)) ** 2
        hidden = x * used / np.linalg.norm(used) @ mixes * self.log(1.5, 8) + self.normal(24)
        signal = (np.sin(hidden) if self.chance(0.4) else hidden.clip(0)) @ self.normal(24, outputs)
        skew = self.chance(0.3) * self.even(0, 0.7) + 0.01
        sizes = (ranks if self.chance(0.6) else rng.permutation(ranks)) ** -self.even(0, 0.8)
        return np.expm1(skew * x) / skew * sizes, (signal - signal.mean(0)) / signal.std(0)
