"""Each configuration's mean loss, with the luck taken out of its results.

The Gaussian process and its data are the sampler's. It is fitted again, to a warp that can be
undone, since the sampler's normal scores have no units.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from lc_pruners.curves import Array
from lc_pruners.sampling.gp import Data, GaussianProcess, tune
from lc_pruners.sampling.surrogate import Surrogate
from lc_pruners.study.ledger import Run

# The median of the noise's prior, as a share of the targets' deviation, and the width of its log.
NOISE = 0.25, 0.8
# Losses are capped at this quantile, as it does not matter how poor the poorest are.
CAP = 0.75
# A forecast's own noise, as a share of its deviation, and any trial's, of its gap to the best.
FORECAST, POOR = 0.5, 0.05
# The model is too sure of a single run, so its deviation is widened by this share.
WIDEN = 0.8
# Luck is limited to this factor on a loss's distance from perfection. A larger gap is the model's
# error, as where one configuration learns and its neighbours do not.
MOST_LUCK = 2.0
# Configurations are ranked with this share of their luck taken out. All of it gains more in long
# searches, but now and then passes over a true leader in short ones.
TRUST = 0.5
# Repeats of this many of the best configurations measure the noise.
LEADERS = 5
Z90 = 1.645


class Belief(NamedTuple):
    """About one configuration, as losses. `low` to `high` holds its mean with 90% probability.

    Attributes:
        runs: Its finished runs.
        tied: Whether it cannot be told from the best configuration.
    """

    runs: list[Run]
    mean: float
    low: float
    high: float
    noise: float
    tied: bool


def averages(groups: Sequence[list[Run]], losses: Mapping[Run, float]) -> list[Belief]:
    """Best first, where there is no noise or no model. Then only repeats show any noise."""
    values = [np.array([losses[run] for run in group]) for group in groups]
    means = [float(own[0] + (own - own[0]).mean()) for own in values]
    noise, freedom = _pooled([values[row] for row in np.argsort(means)[:LEADERS]])
    reach = [noise and float(stdtrit(freedom, 0.95)) * noise / len(own) ** 0.5 for own in values]
    best, best_reach = min(zip(means, reach, strict=True))
    beliefs = (
        Belief(group, mean, mean - r, mean + r, noise, mean - best <= math.hypot(r, best_reach))
        for group, mean, r in zip(groups, means, reach, strict=True)
    )
    return sorted(beliefs, key=lambda belief: belief.mean)


def posterior(
    groups: Sequence[list[Run]], losses: Mapping[Run, float], surrogate: Surrogate, perfect: float
) -> list[Belief]:
    """Best first, for the groups that the surrogate reads. No loss is under `perfect`."""
    table = np.array([surrogate.estimates[0][run] for run in surrogate.known])
    warp = _Warp(table, min(losses.values()), perfect)
    low, y, high = warp(table).T
    centre, unit = y.mean(), y.std() or 1.0
    doubt = (FORECAST * (high - low) / (2 * Z90)) ** 2 * (low < warp.cap) + (POOR * y) ** 2
    x = surrogate.features(surrogate.known)
    data = Data(x, surrogate.space.sources, (y - centre) / unit, doubt / unit**2)
    model = GaussianProcess(data, tune(data, NOISE))

    read = set(surrogate.runs)
    groups = [group for group in groups if not read.isdisjoint(group)]
    members = [next(run for run in group if run in read) for group in groups]
    means, deviations = model.predict(surrogate.features(members))
    means, deviations, noise = centre + unit * means, unit * deviations, unit * model.noise**0.5
    own = [warp(np.array([losses[run] for run in group]), capped=False) for group in groups]
    seen, counts = np.array([one.mean() for one in own]), np.array([len(one) for one in own])

    # The model's noise includes its own misfit, which repeats leave out.
    measured, freedom = _pooled([own[row] for row in means.argsort()[:LEADERS]])
    ratio = (measured / noise) ** (freedom / (freedom + 1)) if measured else 1.0
    luck = warp.most_luck * np.tanh((means - seen) * min(1.0, ratio**2) / warp.most_luck)
    means = seen + luck
    deviations, noise = ratio * deviations, ratio * noise

    # The further the model has moved a result, the more it may be the model that is wrong.
    spreads = np.hypot((1 + WIDEN / counts) * deviations, luck)
    order = (seen + TRUST * luck).argsort(kind="stable")
    best = order[0]
    tied = means - means[best] <= Z90 * np.hypot(deviations, deviations[best])
    # A log-normal's mean lies above its median.
    centres = means + min(noise, warp.most_luck, 1.0) ** 2 / 2
    ends = warp.undo(centres[:, None] + Z90 * spreads[:, None] * [0, -1, 1]).clip(perfect)
    noises = (warp.undo(means + noise) - warp.undo(means - noise)) / 2
    rows = np.column_stack([ends, noises]).tolist()
    return [Belief(groups[i], *rows[i], bool(tied[i])) for i in order]  # type: ignore[call-arg]


class _Warp:
    """The log of a loss's distance from perfection, since noise grows with that distance.

    Where perfection is far off or unknown, the origin is as far under the best loss as the better
    trials are above it.
    """

    def __init__(self, estimates: Array, best: float, perfect: float) -> None:
        medians = estimates[np.isfinite(estimates[:, 1]), 1]
        gaps = np.unique(medians[medians > best]) - best
        gaps = gaps if len(gaps) else np.ones(1)
        usual = gaps[(len(gaps) - 1) // 2] / 2
        self._best, self._scale = best, min(usual, max(best - perfect, gaps[:2][-1] / 2))
        distance = np.clip((best - perfect) / self._scale, 1, 1e6)
        self.most_luck = math.log1p((MOST_LUCK - 1) * distance)
        self.cap = math.log1p(min(gaps[int(CAP * (len(gaps) - 1))] / self._scale, 1e6))

    def __call__(self, losses: Array, capped: bool = True) -> Array:
        """If `capped`, `losses` has a column each for low, median and high."""
        with np.errstate(over="ignore"):
            y = np.log1p(((losses - self._best) / self._scale).clip(-0.7, 1e12))
        return np.minimum(y, self.cap * np.array([1, 1.05, 1.3])) if capped else y

    def undo(self, y: Array) -> Array:
        return self._best + self._scale * np.expm1(y)


def _pooled(samples: Sequence[Array]) -> tuple[float, int]:
    """The standard deviation within the samples, and its degrees of freedom."""
    freedom = sum(len(sample) - 1 for sample in samples)
    squares = sum(len(sample) * (sample - sample[0]).var() for sample in samples)
    return math.sqrt(squares / max(freedom, 1)), freedom
