"""A Gaussian process with its own noise for each point (Rasmussen and Williams 2006, ch. 2 and 5).

Its covariance is a Matérn 5/2 kernel, plus a slope and a bend for each feature. Those carry what
is learned about one parameter across the whole space. The one-hot features of a category share
their hyperparameters, which makes theirs an overlap kernel.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.linalg.lapack import dpotrf, dtrtri
from scipy.optimize import minimize

from lc_pruners.curves import Array


class Prior(NamedTuple):
    """A log-normal prior: its median, and the standard deviation of its log."""

    median: float
    width: float


ITERATIONS = 12
# The first three are for one parameter. Longer lengths explore less.
LENGTH, SLOPE, BEND = Prior(0.25, 0.8), Prior(1.5, 0.8), Prior(0.8, 0.8)
SIZE, NOISE_PRIOR = Prior(0.8, 0.7), Prior(0.08, 1.5)


class Data(NamedTuple):
    """Attributes:
    x: Features, centred on 0 and about 1 wide.
    sources: For each feature, the number of its parameter.
    y: Targets of about unit variance.
    noise: The variance that each target is known to have, beyond the common noise.
    """

    x: Array
    sources: NDArray[np.intp]
    y: Array
    noise: Array


class GaussianProcess:
    """`theta` holds the logs of each parameter's length, slope and bend, the size and the noise."""

    def __init__(self, data: Data, theta: Array) -> None:
        self.data, self.theta = data, theta
        lengths, *trends = np.exp(theta[:-2]).reshape(3, -1)[:, data.sources]
        self._lengths, self._trend = lengths, np.concatenate(trends)
        self._size, self.noise = np.exp(2 * theta[-2:])
        self._x, self._basis = self._expand(data.x)
        self._r = self._distances(self._x)
        self._decay = self._size * np.exp(-self._r)
        gram = (1 + self._r + self._r**2 / 3) * self._decay + self._basis @ self._basis.T + 1
        gram.flat[:: len(gram) + 1] += data.noise + self.noise + 1e-6
        factor, failed = dpotrf(gram, lower=True)
        if failed:
            raise np.linalg.LinAlgError("the covariance is not positive definite")
        self._root = dtrtri(factor, lower=True)[0]
        self._alpha = self._root.T @ (self._root @ data.y)

    def predict(self, x: Array) -> tuple[Array, Array]:
        """The mean and the deviation of the target, without its noise."""
        cross, basis = self._covariance(x)
        explained = ((cross @ self._root.T) ** 2).sum(axis=1)
        variance = self._size + (basis**2).sum(axis=1) + 1 - explained
        return cross @ self._alpha, np.sqrt(np.maximum(variance, 1e-12))

    def mean(self, x: Array) -> Array:
        return self._covariance(x)[0] @ self._alpha

    @property
    def leave_one_out_error(self) -> float:
        """The mean squared error of each target, predicted from all the others."""
        return float(((self._alpha / (self._root**2).sum(axis=0)) ** 2).mean())

    def fantasise(self, x: Array, y: Array) -> GaussianProcess:
        """The model that has also seen these targets, without any noise."""
        old, exact = self.data, np.full(len(y), 1e-6 - self.noise)
        data = Data(np.r_[old.x, x], old.sources, np.r_[old.y, y], np.r_[old.noise, exact])
        return GaussianProcess(data, self.theta)

    def negative_log_marginal_likelihood(self) -> tuple[float, Array]:
        """Up to a constant, and its gradient in `theta`."""
        x, root = self._x, self._root
        w = root.T @ root - np.outer(self._alpha, self._alpha)
        bent = w * (1 + self._r) * self._decay
        lengths = 5 / 3 * (bent.sum(axis=1) @ x**2 - (x * (bent @ x)).sum(axis=0))
        trends = (self._basis * (w @ self._basis)).sum(axis=0).reshape(2, -1)
        shared = [np.bincount(self.data.sources, part) for part in (lengths, *trends)]
        size = bent.sum() + (w * self._r**2 * self._decay).sum() / 3
        value = self.data.y @ self._alpha / 2 - np.log(root.diagonal()).sum()
        return float(value), np.concatenate([*shared, [size, self.noise * w.trace()]])

    def _expand(self, x: Array) -> tuple[Array, Array]:
        """The features over their lengths, and the basis of the linear part."""
        return x / self._lengths, slopes_and_bends(x) * self._trend

    def _covariance(self, features: Array) -> tuple[Array, Array]:
        """With the data; then the basis."""
        x, basis = self._expand(features)
        r = self._distances(x)
        matern = (1 + r + r * r / 3) * (self._size * np.exp(-r))
        return matern + basis @ self._basis.T + 1, basis

    def _distances(self, x: Array) -> Array:
        squares = (x * x).sum(axis=1)[:, None] + (self._x**2).sum(axis=1) - 2 * x @ self._x.T
        return np.sqrt(5 * np.maximum(squares, 0))


def slopes_and_bends(x: Array) -> Array:
    """The basis of a trend: each feature, then its square, centred."""
    return np.concatenate([x, 4 * x * x - 1 / 3], axis=1)


def tune(data: Data, noise: Prior = NOISE_PRIOR, weights: Array | None = None) -> Array:
    """The likeliest `theta`, under the priors.

    A parameter with more weight is expected to have a shorter length, and more slope and bend.
    """
    d = data.sources[-1] + 1
    counts = [d, d, d, 1, 1]
    medians, widths = np.array([LENGTH, SLOPE, BEND, SIZE, noise]).T
    medians *= [d**0.5, d**-0.5, d**-0.5, 1, 1]
    centre, width = np.log(medians).repeat(counts), widths.repeat(counts)
    if weights is not None:
        centre[: 3 * d] += np.log(np.concatenate([1 / weights, weights, weights]))

    def loss(z: Array) -> tuple[float, Array]:
        model = GaussianProcess(data, centre + width * z)
        value, gradient = model.negative_log_marginal_likelihood()
        return value + float(z @ z) / 2, width * gradient + z

    options = {"maxiter": ITERATIONS, "maxfun": 2 * ITERATIONS, "ftol": 1e-4}
    bounds = [(-4, 4)] * len(centre)
    found = minimize(
        loss, np.zeros(len(centre)), jac=True, method="L-BFGS-B", bounds=bounds, options=options
    )
    return centre + width * found.x
