"""The random choices that make one synthetic task, and one batch of its runs."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

# Single precision where that is quicker.
Array = NDArray[Any]


class Draws:
    """A task's own random choices."""

    def __init__(self, rng: np.random.Generator) -> None:
        self.rng = rng

    def chance(self, probability: float) -> bool:
        return self.rng.random() < probability

    def even(self, low: float, high: float) -> float:
        return low + (high - low) * self.rng.random()

    def log(self, low: float, high: float) -> float:
        return low * (high / low) ** self.even(0, 1)

    def normal(self, *shape: int) -> Array:
        return self.rng.standard_normal(shape)


class Batch:
    """Some runs of one task. A column holds one number for each run.

    Attributes:
        x: The hyperparameters, of unit variance.
        t: The share of the run that is done at each report.
        rate: A column that acts as the log of the learning rate. It follows the first parameter.
    """

    def __init__(
        self, kind: str, n_reports: int, points: Array, draw: Draws, rng: np.random.Generator
    ) -> None:
        self.kind, self.draw, self.rng = kind, draw, rng
        self.shape = len(points), n_reports
        self.x = np.float32(12**0.5) * (points.astype(np.float32) - 0.5)
        self.t = np.arange(1, n_reports + 1, dtype=np.float32) / n_reports
        self.importance = np.exp(draw.even(0.3, 1.5) * draw.normal(points.shape[1]))
        self.unexplained = draw.log(0.06, 1.3) if draw.chance(0.88) else 10.0
        lead = draw.log(*{"boosting": (3, 15), "annealed": (1.5, 100)}.get(kind, (0.3, 5)))
        self.rate = (lead * self.x[:, :1] + self.effect()) / (lead**2 + 1) ** 0.5
        self.log_horizon = draw.chance(0.1) * draw.even(0.2, 0.8) * self.x[:, -1:]

    def effect(self) -> Array:
        """A random function of the parameters plus luck, of about unit variance; a column."""
        draw, x = self.draw, self.x
        weights = self.importance * draw.normal(4, x.shape[1]) * [[1], [0.6], [0.5], [0.5]]
        weights[1] = np.abs(weights[1])
        weights /= np.sqrt((weights**2).sum())
        value = x @ weights[0] + (x**2 - 1) @ weights[1] + 2 * (x @ weights[2]) * (x @ weights[3])
        luck = self.unexplained * self.rng.standard_normal(len(x))
        return ((value + luck) / np.hypot(1, self.unexplained))[:, None].astype(np.float32)

    def luck(self) -> Array:
        return self.rng.random((self.shape[0], 1), dtype=np.float32)

    def setting(self, index: int) -> Array:
        """One hyperparameter, from 0 to 1; a column."""
        return (self.x[:, index % self.x.shape[1], None] / 12**0.5 + 0.5).clip(0, 1)
