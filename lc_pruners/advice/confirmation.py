"""Confirming a search's winner: which configuration to run again, and what the repeats measure.

A configuration's first run made it a leader, and so was partly lucky. That run counts in the
ranking, but only the repeats give the mean. The survivor's repeats were lucky too, by less.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from scipy.special import stdtrit

from lc_pruners.advice.noise import pooled_deviation
from lc_pruners.advice.posterior import Z90, Belief, Losses, results_of
from lc_pruners.curves import Array
from lc_pruners.study.run import Run

# There is one contender for every so many runs that are left. The last ones go to the leader.
RUNS_A_CONTENDER = 4
# It takes this many finished repeats to measure a configuration, or the noise without a model.
FEWEST_REPEATS = 2
# Training goes badly wrong more often than it goes as far right, and a few runs seldom include
# such a one. So the interval reaches this many times as far on the worse side.
SKEW = 1.6
DRAWS = 4000

Params = Mapping[str, Any]


def next_repeat(leaders: Sequence[Params], begun: Sequence[Params], n_left: int) -> Params:
    """The configuration to run again: of those still in contention, the one with the fewest runs.

    >>> a, b, c = {"x": 1}, {"x": 2}, {"x": 3}
    >>> next_repeat([a, b, c], [a, b, c, a, b], n_left=10)
    {'x': 3}
    >>> next_repeat([a, b, c], [a, b, c, a, b], n_left=4)
    {'x': 1}

    Args:
        leaders: The recommended configuration and its ties, as they stand now.
        begun: The parameters of every trial so far, the running ones included.
        n_left: How many runs are still to begin, with this one.
    """
    contenders = leaders[: math.ceil(n_left / RUNS_A_CONTENDER)]
    return min(contenders, key=begun.count)


def is_measured(group: list[Run]) -> bool:
    return len(group) > FEWEST_REPEATS


def measured(groups: Sequence[list[Run]], losses: Losses) -> Belief:
    """Of the first of these configurations, which are best first. Each has its runs in order."""
    results = results_of(groups[0], losses)
    noise, freedom = pooled_deviation([results])
    repeats = [results_of(group, losses)[1:] for group in groups if len(group) > 1]
    mean = float(repeats[0].mean()) + _survivors_luck(repeats, noise)
    reach = float(stdtrit(freedom, 0.95)) * noise / math.sqrt(len(repeats[0]))
    return Belief(groups[0], mean, mean - reach, mean + SKEW * reach, noise, tied=True)


def _survivors_luck(repeats: Sequence[Array], noise: float) -> float:
    """By how much the winner's mean flatters it, on average, if the contest is drawn again.

    This is the parametric bootstrap's estimate of the bias. With no close rival it is 0.
    """
    means = np.array([one.mean() for one in repeats])
    errors = noise / np.sqrt([len(one) for one in repeats])
    half = np.random.default_rng(0).normal(size=(DRAWS // 2, len(repeats)))
    lucks = errors * np.vstack([half, -half])
    winners = np.argmin(means - lucks + Z90 * errors, axis=1)
    return float(lucks[np.arange(DRAWS), winners].mean())
