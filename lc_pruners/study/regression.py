"""Ridge regression, read as Bayesian linear regression (Bishop 2006, section 3.3)."""

from __future__ import annotations

import numpy as np

from lc_pruners.curves import Array


class Ridge:
    """`y` is `x @ weights` plus noise. It takes little time if either rows or columns are few.

    Args:
        prior: The standard deviation of each weight around 0, before any data.
        noise: The standard deviation of the noise.
    """

    def __init__(self, x: Array, y: Array, prior: Array, noise: float) -> None:
        self._prior = prior
        left, sizes, self._axes = np.linalg.svd(x * prior, full_matrices=False)
        self._shrinkage = sizes**2 / (sizes**2 + noise**2)
        self._weights = prior * (self._axes.T @ (sizes / (sizes**2 + noise**2) * (y @ left)))
        self._leverage = left**2 @ self._shrinkage
        self.residuals = y - self.mean(x)

    def mean(self, x: Array) -> Array:
        return x @ self._weights

    def variance(self, x: Array) -> Array:
        """Of the mean, without the noise."""
        scaled = x * self._prior
        explained = (scaled @ self._axes.T) ** 2 @ self._shrinkage
        return np.maximum((scaled**2).sum(axis=-1) - explained, 0)

    @property
    def leave_one_out_errors(self) -> Array:
        """Each row's residual, had the model been fitted without that row."""
        return self.residuals / np.maximum(1 - self._leverage, 1e-12)
