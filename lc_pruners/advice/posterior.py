"""Each configuration's mean loss, with the luck taken out of its results."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from functools import partial
from statistics import median_low
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from lc_pruners.advice.noise import neighbours_differ, pooled_deviation
from lc_pruners.curves import Array
from lc_pruners.sampling.gp import Data, Prior
from lc_pruners.sampling.surrogate import Surrogate
from lc_pruners.sampling.targets import objectives
from lc_pruners.study.run import Run

# Of the noise, as a share of the targets' deviation. The sampler's lets a few trials fit exactly.
NOISE = Prior(0.25, 0.8)
# The model is too sure of a single run, so its deviation is widened by this share.
WIDEN = 0.8
# Luck is limited to this factor on a loss's distance from perfection. A larger gap is the model's
# error, as where one configuration learns and its neighbours do not.
MOST_LUCK = 2.0
# Repeats of this many of the best configurations measure the noise.
LEADERS = 5
# One that varies by this many times the usual is unstable, and says nothing of the others' noise.
UNSTABLE = 10
Z90 = 1.645

Losses = Mapping[Run, float]


class Belief(NamedTuple):
    """About one configuration, as losses. `low` to `high` holds its mean with 90% probability.

    Attributes:
        runs: Its finished runs.
        tied: Whether it cannot be told from the recommended configuration.
    """

    runs: list[Run]
    mean: float
    low: float
    high: float
    noise: float
    tied: bool


def best_first(groups: Sequence[list[Run]], losses: Losses) -> list[list[Run]]:
    """By their mean result. Once repeats show noise, by the worse end of that mean's interval."""
    groups = sorted(groups, key=lambda group: _mean(group, losses))
    noise, _ = _repeat_noise([results_of(group, losses) for group in groups])
    return sorted(groups, key=lambda group: _mean(group, losses) + Z90 * noise / len(group) ** 0.5)


def averages(groups: Sequence[list[Run]], losses: Losses) -> list[Belief]:
    """Without a model, so that only repeats show noise. `groups` are best first."""
    means = [_mean(group, losses) for group in groups]
    noise, freedom = _repeat_noise([results_of(group, losses) for group in groups])
    reach = float(stdtrit(freedom, 0.95)) * noise if noise else 0.0
    reaches = [reach / len(group) ** 0.5 for group in groups]
    beliefs = []
    for group, mean, own in zip(groups, means, reaches, strict=True):
        tied = mean - means[0] <= math.hypot(own, reaches[0])
        beliefs.append(Belief(group, mean, mean - own, mean + own, noise, tied))
    return beliefs


def unknown(group: list[Run], losses: Losses) -> Belief:
    """With neither a model nor repeats, nothing tells noise from the effect of the parameters."""
    return Belief(group, _mean(group, losses), -math.inf, math.inf, math.inf, tied=True)


class Posterior:
    """The surrogate's model of the objective, under a warp that can be undone.

    Args:
        perfect: The loss of a perfect score, which no result is under.
    """

    def __init__(self, surrogate: Surrogate, losses: Losses, perfect: float) -> None:
        self._surrogate, self._losses, self._perfect = surrogate, losses, perfect
        kind = partial(objectives, surrogate.estimates[0], False, perfect=perfect)
        self._targets = kind(surrogate.runs)
        self._model = surrogate.fit(kind, self._targets, NOISE)

    def neighbours_differ(self, trained: bool) -> bool | None:
        finished = [run in self._losses for run in self._targets.runs]
        x, sources, y, noise = self._model.data
        return neighbours_differ(Data(x[finished], sources, y[finished], noise[finished]), trained)

    def beliefs(self, groups: Sequence[list[Run]], lucky: bool) -> list[Belief]:
        """Of those `groups` that the model reads, which are best first.

        Unless they may be `lucky`, results stand as they are and the model only gives intervals.
        """
        warp, read = self._targets.warp, set(self._surrogate.runs)
        assert warp
        groups = [groups[0], *(group for group in groups[1:] if not read.isdisjoint(group))]
        space = self._surrogate.space
        points = self._surrogate.points([group[0] for group in groups])
        predicted, deviations = self._model.predict(space.features(points))
        results = [warp.apply(results_of(group, self._losses)) for group in groups]
        seen = np.array([one.mean() for one in results])
        counts = np.array([len(one) for one in results])

        # The model's noise includes its own misfit, which repeats leave out.
        noise = self._model.noise**0.5
        measured, freedom = _repeat_noise(results)
        ratio = (measured / noise) ** (freedom / (freedom + 1)) if measured else 1.0
        deviations, noise = ratio * deviations, ratio * noise
        limit = self._most_luck(_mean(groups[0], self._losses))
        luck = limit * np.tanh((predicted - seen) * min(1.0, ratio**2) / limit)

        # The further the model has moved a result, the more it may be the model that is wrong.
        reach = Z90 * np.hypot((1 + WIDEN / counts) * deviations, luck)
        means = seen + luck if lucky else seen
        tied = means - means[0] <= Z90 * np.hypot(deviations, deviations[0])
        noises = (warp.undo(means + noise) - warp.undo(means - noise)) / 2
        lows, highs = warp.undo(means - reach).clip(self._perfect), warp.undo(means + reach)
        centres = warp.undo(means).clip(self._perfect)
        if not lucky:
            centres = np.array([_mean(group, self._losses) for group in groups])
        rows = np.column_stack([centres, lows, highs, noises]).tolist()
        return [
            Belief(group, mean, low, high, own_noise, is_tied)
            for group, (mean, low, high, own_noise), is_tied in zip(
                groups, rows, tied.tolist(), strict=True
            )
        ]

    def _most_luck(self, best: float) -> float:
        """In the targets' units."""
        assert self._targets.warp
        unlucky = best + (MOST_LUCK - 1) * min(best - self._perfect, 1e100)
        at_best, at_worst = self._targets.warp.apply(np.array([best, unlucky]))
        return max(float(at_worst - at_best), self._model.noise**0.5)


def results_of(group: list[Run], losses: Losses) -> Array:
    return np.array([losses[run] for run in group])


def _mean(group: list[Run], losses: Losses) -> float:
    """Equal results give exactly their value."""
    results = results_of(group, losses)
    return float(results[0] + (results - results[0]).mean())


def _repeat_noise(results: Sequence[Array]) -> tuple[float, int]:
    """Of the best configurations that were repeated. `results` are best first."""
    repeated = [one for one in results if len(one) > 1][:LEADERS]
    deviations = [pooled_deviation([one])[0] for one in repeated]
    usual = median_low([deviation for deviation in deviations if deviation] or [0.0])
    steady = zip(repeated, deviations, strict=True)
    return pooled_deviation([one for one, deviation in steady if deviation <= UNSTABLE * usual])
