"""What the hyperparameters alone say about a trial: a Gaussian process on ranks."""

from __future__ import annotations

import numpy as np
from scipy.linalg.lapack import dpotrf, dtrtri
from scipy.special import ndtri

from lc_pruners.curves import Array
from lc_pruners.predictors.pretrained.grid import MEAN, Cells

# The share of a rank's variance that parameters are assumed not to explain.
NOISE = 0.25
# The kernel's total inverse squared length scale, shared out among the parameters by relevance.
SHARPNESS = 0.35
# The relevance of a parameter that has shown none yet.
BASE_RELEVANCE = 0.01


def normal_scores(values: Array) -> Array:
    """Ranks as quantiles of a standard normal. Ties share their rank."""
    ordered = np.sort(values)
    ranks = ordered.searchsorted(values) + ordered.searchsorted(values, side="right")
    return ndtri(ranks / (2 * len(values)))


def rank_curves(cells: Cells, channel: int) -> Array:
    """A normal score for each curve: those that went further first, then by their latest loss."""
    latest = cells.values[np.arange(len(cells.reach)), channel, cells.reach]
    return normal_scores(normal_scores(latest) - 100.0 * cells.reach)


class ParamModel:
    """Predicts a curve's rank at its first report, and its rank now, from points in a unit cube.

    Attributes:
        left_out: Both predictions for each given curve, made without it; (curves, 2).
        skill: How well each of them matches the truth, about a correlation.
    """

    def __init__(self, points: Array, cells: Cells, ranking: Array) -> None:
        n = len(points)
        targets = np.array([normal_scores(cells.values[:, MEAN, 0]), ranking]).T
        self._centre = points.sum(axis=0) / n
        centred = points - self._centre
        spread = np.sqrt((centred**2).sum(axis=0) / n + 1e-3)
        unit = centred / spread
        # Relevance is the share of variance that a parabola explains, beyond what chance would.
        bowl = (unit**2).T @ targets
        explained = (unit.T @ targets) ** 2 + bowl**2 * n / ((unit**2 - 1) ** 2 + 0.1).sum(0)[
            :, None
        ]
        relevance = np.maximum(explained / n**2 - 1 / n, 0) @ [0.4, 0.6] + BASE_RELEVANCE + 0.5 / n
        self._stretch = np.sqrt(SHARPNESS * relevance / (relevance.sum() + 1e-12)) / spread
        self._spread = spread
        self._points = centred * self._stretch
        self._norms = (self._points**2).sum(axis=1)
        gram = self._kernel(self._points)
        gram.flat[:: n + 1] += NOISE
        self._root = dtrtri(dpotrf(gram, lower=True)[0], lower=True)[0]
        self._weights = self._root.T @ (self._root @ targets)
        self.left_out = targets - self._weights / (self._root**2).sum(axis=0)[:, None]
        size = np.sqrt((self.left_out**2).sum(axis=0) * (n + 5)) + 1
        self.skill = (self.left_out * targets).sum(axis=0) / size

    def predict(self, points: Array) -> tuple[Array, Array]:
        """Both ranks and their variance, (points, 3); and the likeness to each curve."""
        likeness = self._kernel((points - self._centre) * self._stretch)
        variance = 1 - ((likeness @ self._root.T) ** 2).sum(axis=1, keepdims=True)
        return np.concatenate([likeness @ self._weights, variance], axis=1), likeness

    def kinship(self, points: Array, others: Array) -> Array:
        """A broader covariance, in which any parameter may set a trend. Own variances come last."""
        centred = np.concatenate([points, others]) - self._centre
        scaled = centred * self._stretch
        evenly = centred / self._spread / max(centred.shape[1], 1) ** 0.5
        trends = np.concatenate([1.7 * scaled, evenly], axis=1)
        n, norms = len(points), (scaled**2).sum(axis=1)
        near = np.exp(2 * scaled[:n] @ scaled[n:].T - norms[:n, None] - norms[n:])
        own = 2 + (trends[:n] ** 2).sum(axis=1, keepdims=True)
        return np.concatenate([0.5 + 1.5 * near + trends[:n] @ trends[n:].T, own], axis=1)

    def _kernel(self, scaled: Array) -> Array:
        norms = (scaled**2).sum(axis=1, keepdims=True)
        return np.exp(2 * scaled @ self._points.T - norms - self._norms)
