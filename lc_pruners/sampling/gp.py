"""A Gaussian process from hyperparameters to a target, with its own noise for each point.

Its covariance is a Matérn 5/2 kernel, plus a slope and a bend for each feature. Those carry what
is learned about one parameter across the whole space.
"""

from __future__ import annotations

import numpy as np
from scipy.linalg.lapack import dpotrf, dtrtri
from scipy.optimize import minimize

from lc_pruners.curves import Array

ITERATIONS = 15
# The priors' medians, the first three for one feature. Longer lengths explore less.
LENGTH, SLOPE, BEND, SIZE, NOISE = 0.25, 1.5, 0.8, 0.8, 0.08
# The deviations of their logs.
WIDTHS = 0.8, 0.8, 0.8, 0.7, 1.5


class Surrogate:
    """Args:
    x: Features, centred on 0 and about 1 wide.
    y: Targets of about unit variance.
    noise: The variance that each target is known to have, beyond the common noise.
    theta: From `tune`: the logs of each feature's length, slope and bend, the size and the noise.
    """

    def __init__(self, x: Array, y: Array, noise: Array, theta: Array) -> None:
        d, self._given = x.shape[1], (x, y, noise, theta)
        self.lengths, self._trend = np.exp(theta[:d]), np.exp(theta[d : 3 * d])
        self._size, self._noise = np.exp(2 * theta[-2:])
        self._x, self._basis = x / self.lengths, self._trends(x)
        self._r = self._distances(self._x)
        self._decay = self._size * np.exp(-self._r)
        gram = (1 + self._r + self._r**2 / 3) * self._decay + self._basis @ self._basis.T + 1
        gram.flat[:: len(x) + 1] += noise + self._noise + 1e-6
        factor, failed = dpotrf(gram, lower=True)
        if failed:
            raise np.linalg.LinAlgError("the covariance is not positive definite")
        self._root = dtrtri(factor, lower=True)[0]
        self._y = y
        self._alpha = self._root.T @ (self._root @ self._y)

    def predict(self, x: Array) -> tuple[Array, Array]:
        """The mean and the deviation of the target, without its noise."""
        r, basis = self._distances(x / self.lengths), self._trends(x)
        cross = (1 + r + r * r / 3) * (self._size * np.exp(-r)) + basis @ self._basis.T + 1
        variance = (
            self._size + (basis**2).sum(axis=1) + 1 - ((cross @ self._root.T) ** 2).sum(axis=1)
        )
        return cross @ self._alpha, np.sqrt(np.maximum(variance, 1e-12))

    def told(self, x: Array, y: Array) -> Surrogate:
        """The model that has also seen these targets, without any noise."""
        old_x, old_y, noise, theta = self._given
        exact = np.full(len(y), 1e-6 - self._noise)
        return Surrogate(np.r_[old_x, x], np.r_[old_y, y], np.r_[noise, exact], theta)

    def surprise(self) -> tuple[float, Array]:
        """The negative log marginal likelihood, and its gradient in `theta`."""
        x, root = self._x, self._root
        w = root.T @ root - np.outer(self._alpha, self._alpha)
        bent = w * (1 + self._r) * self._decay
        lengths = 5 / 3 * (bent.sum(axis=1) @ x**2 - (x * (bent @ x)).sum(axis=0))
        trends = (self._basis * (w @ self._basis)).sum(axis=0)
        size = bent.sum() + (w * self._r**2 * self._decay).sum() / 3
        value = self._y @ self._alpha / 2 - np.log(root.diagonal()).sum()
        return float(value), np.concatenate([lengths, trends, [size, self._noise * w.trace()]])

    def _trends(self, x: Array) -> Array:
        return np.concatenate([x, 4 * x * x - 1 / 3], axis=1) * self._trend

    def _distances(self, x: Array) -> Array:
        squares = (x * x).sum(axis=1)[:, None] + (self._x**2).sum(axis=1) - 2 * x @ self._x.T
        return np.sqrt(5 * np.maximum(squares, 0))


def tune(x: Array, y: Array, noise: Array) -> Array:
    """The likeliest `theta`, under log-normal priors."""
    d = x.shape[1]
    counts = [d, d, d, 1, 1]
    medians = [LENGTH * d**0.5, SLOPE / d**0.5, BEND / d**0.5, SIZE, NOISE]
    centre, width = np.log(medians).repeat(counts), np.repeat(WIDTHS, counts)

    def cost(z: Array) -> tuple[float, Array]:
        value, gradient = Surrogate(x, y, noise, centre + width * z).surprise()
        return value + float(z @ z) / 2, width * gradient + z

    options = {"maxiter": ITERATIONS, "maxfun": 2 * ITERATIONS, "ftol": 1e-4}
    bounds = [(-4, 4)] * len(centre)
    found = minimize(
        cost, np.zeros(len(centre)), jac=True, method="L-BFGS-B", bounds=bounds, options=options
    )
    return centre + width * found.x
