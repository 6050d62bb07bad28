"""The mean of all a trial's folds, forecast from its paired differences with finished trials.

Some folds are harder for every trial, and the best finished trials show by how much. What is left
is the trial's own luck on each fold, which is taken to be Gaussian with an unknown variance. Before
any fold, its mean is equally likely to have any rank among the other trials' (Hill 1968).
"""

from __future__ import annotations

import numpy as np

from lc_pruners.curves import Array, JudgeBy
from lc_pruners.forecast import Rollouts

# Each finished trial counts this much of the next better one. Higher is steadier, but poor trials
# find other folds hard than good ones do.
DECAY = 0.5
# The finished trials' luck counts as this many of a trial's own folds. Fewer gives heavier tails.
PRIOR_FOLDS = 4
# Luck is larger for a poor trial, by this share of its distance from the best.
POOR = 0.25
# It is at least this share of the differences between folds, even if finished trials agree exactly.
LEAST_LUCK = 0.1
# The edges of the cells in which the posterior is worked out, in standard errors.
GRID = np.sinh(np.linspace(-4, 4, 201))


class Posterior(Rollouts):
    """A trial's mean loss at its last step: it is under each of `losses` with chance `below`."""

    def __init__(self, step: float, losses: Array, below: Array) -> None:
        self._step, self._losses, self._below = step, losses, below

    @property
    def steps(self) -> Array:
        return np.array([self._step])

    @property
    def paths(self) -> Array:
        return self.score_quantiles(np.arange(0.005, 1, 0.01), "last")[:, None]

    def chance_below(self, bar: float, judge_by: JudgeBy) -> float:
        return float(np.interp(bar, self._losses, self._below))

    def score_quantiles(self, levels: Array, judge_by: JudgeBy) -> Array:
        return np.interp(levels, self._below, self._losses)


class PairedModel:
    """Of two or more finished trials' losses: a row for each, best first, and a column a fold."""

    def __init__(self, finished: Array) -> None:
        weights, means = DECAY ** np.arange(len(finished)), finished.mean(axis=1)
        centred = finished - means[:, None]
        self._best = float(means[0])
        self._difficulty = np.average(centred, axis=0, weights=weights)
        luck = (centred[1:] - centred[0]).var(axis=1, ddof=1)
        least = (LEAST_LUCK * centred.std()) ** 2
        self._variance = max(float(np.average(luck, weights=weights[1:])), least)

    def level(self, losses: Array) -> float:
        """An ended trial's mean, allowing for its folds' difficulty. It did not beat the best."""
        return max(self._best, float(np.nanmean(losses - self._difficulty)))

    def posterior(self, losses: Array, levels: Array, step: float) -> Posterior:
        """Of a trial with some folds left, which are NaN, given the ended trials' `levels`."""
        paired = (losses - self._difficulty)[~np.isnan(losses)]
        seen, level, freedom = len(paired), paired.mean(), PRIOR_FOLDS + len(paired) - 1

        def error(mean: Array) -> Array:
            """The standard error of `level`, for folds drawn without replacement."""
            prior = self._variance + (POOR * np.maximum(mean - self._best, 0)) ** 2
            variance = (PRIOR_FOLDS * prior + seen * paired.var()) / freedom
            return np.sqrt(variance * (1 / seen - 1 / len(losses))) + 1e-12 * (abs(level) or 1)

        # An edge lies just short of the best, so that a tie is no improvement.
        unit = error(level)
        edges = np.sort(np.r_[level + unit * GRID, self._best - 1e-3 * unit])
        lowest = min(self._best, level) - 2 * error(np.array(self._best))
        knots = np.sort(np.r_[levels, lowest, levels.max(initial=level) + 3 * unit])
        ranks = np.interp(edges, knots, np.arange(len(knots)))
        errors = error(means := (edges[1:] + edges[:-1]) / 2)
        student = (1 + ((level - means) / errors) ** 2 / freedom) ** (-(freedom + 1) / 2) / errors
        below = np.r_[0, np.cumsum(np.diff(ranks) * student)]
        return Posterior(step, edges, below / below[-1])
