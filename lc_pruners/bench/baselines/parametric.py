"""A Bayesian fit of parametric curves to the prefix alone, after Domhan et al. (2015)."""

from __future__ import annotations

import numpy as np
from scipy.special import log_ndtr, ndtri_exp, softmax

from lc_pruners.bench.baselines.draws import LEAST_NOISE, PATHS, mirrored_normal
from lc_pruners.bench.baselines.shapes import FAMILIES, shapes
from lc_pruners.curves import Trace, origin_of
from lc_pruners.forecast import GaussianRollouts, Rollouts
from lc_pruners.predictors.base import Predictor, TrainingSet
from lc_pruners.predictors.frame import Frame

RATES = np.geomspace(0.5, 1000, 48)
NOISES = np.geomspace(LEAST_NOISE, 1, 14)[:, None]
# A longer prefix is thinned to this many reports.
MOST_REPORTS = 100


class ParametricFit(Predictor):
    """Averages over curves y = c + a·f(rate·t) + noise, with a > 0, by how well each fits.

    The posterior is exact on a grid of families f, rates and noise levels, since a and c enter
    linearly. The training curves give only the unit of the priors.
    """

    def learn(self, data: TrainingSet) -> None:
        self._frame = Frame.of(data.traces, data.horizons, "last")

    def roll(self, trace: Trace, until: float) -> Rollouts:
        kept = np.unique(np.linspace(0, len(trace.steps) - 1, MOST_REPORTS).round().astype(int))
        n, steps = len(kept), self._frame.steps_ahead(trace.steps, until)
        level, unit = trace.losses[kept].mean(), np.ptp(trace.losses) + self._frame.spread
        y, origin = (trace.losses[kept] - level) / unit, origin_of(trace.steps)
        spent = (np.r_[trace.steps[kept], steps] - origin) / (until - origin)
        f = shapes(np.multiply.outer(spent, RATES)[..., None].repeat(FAMILIES, axis=-1))
        # Each shape falls by 1 over the run and is centred on the prefix; a's prior is |N(0, 1)|.
        f = f.reshape(len(spent), -1)
        f = (f - f[:n].mean(axis=0)) / np.maximum(f[0] - f[-1], 1e-12)

        precision = (f[:n] ** 2).sum(axis=0) / NOISES**2 + 1
        z = y @ f[:n] / NOISES**2 / np.sqrt(precision)
        evidence = (z**2 - y @ y / NOISES**2 - np.log(precision)) / 2 - (n - 1) * np.log(NOISES)
        weights = softmax(evidence + log_ndtr(z)).ravel()
        rng = np.random.default_rng([self.seed, 1])
        i, j = np.unravel_index(rng.choice(z.size, PATHS, p=weights), z.shape)
        above_zero = z[i, j] - ndtri_exp(log_ndtr(z[i, j]) - rng.exponential(size=PATHS))
        a = above_zero / np.sqrt(precision[i, j])
        c = rng.normal(0, NOISES[i] / np.sqrt(n))

        means = level + unit * (c + a[:, None] * f[n:, j].T)
        stds = (unit * NOISES[i]).repeat(len(steps), axis=1)
        paths = means + stds * mirrored_normal(self.seed, len(steps))
        return GaussianRollouts(steps, paths, means, stds)
