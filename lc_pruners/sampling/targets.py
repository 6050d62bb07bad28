"""What the Gaussian processes are fitted to: objectives, failures and constraints."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from lc_pruners.curves import Array
from lc_pruners.predictors.pretrained.param_model import normal_scores
from lc_pruners.study.estimates import Estimate
from lc_pruners.study.run import Run

# An objective is linear up to this share of the way from the best trial to the median.
LINEAR = 0.5
# It is capped at this quantile of the trials, as it does not matter how poor the poorest are. A
# normal score is capped at the second.
CAP, RANK_CAP = 0.9, 0.75
# A forecast's noise, as a share of its deviation. Part of its error is common to all forecasts.
NOISE = 0.8

Estimates = Mapping[Run, Estimate | None]


class Warp:
    """From losses to targets of unit variance: linear near the best, logarithmic far from it.

    Args:
        table: The low, median and high estimate of each trial. Some median is finite.
        by_rank: Gives normal scores instead (Salinas et al. 2020). They suit plateaus and cliffs,
            but hide the shape of a smooth objective, and cannot be undone.
        perfect: The loss of a perfect score. Noise grows with the distance from it, so the warp
            turns logarithmic within that distance of the best.

    Attributes:
        y: The trials' targets, which are capped.
        noise: The variance of each one's error.
    """

    def __init__(self, table: Array, by_rank: bool, perfect: float) -> None:
        medians = np.unique(table[np.isfinite(table[:, 1]), 1])
        gaps = medians[1:] - medians[0] if len(medians) > 1 else np.ones(1)
        self._best = medians[0]
        usual, runner_up = gaps[(len(gaps) - 1) // 2], gaps[:2][-1]
        self._scale = min(LINEAR * usual, max(self._best - perfect, LINEAR * runner_up))
        warped = self._bend(table)
        cap = min(5.0, float(self._bend(self._best + gaps[int(CAP * (len(gaps) - 1))])))
        if by_rank and len(medians) > 2:
            scores = normal_scores(medians)
            scores = scores - scores[0]
            warped = np.where(table < self._best, warped, np.interp(table, medians, scores))
            cap = scores[int(RANK_CAP * (len(scores) - 1))]
        low, y, high = warped.clip(-cap, [cap, cap + 0.2, cap + 1]).T
        # Whatever is surely past the cap is known well enough.
        width = np.where(low >= cap, 0, high - low) / 3.29
        self._centre, self._unit = y.mean(), y.std() or 1.0
        self.y = (y - self._centre) / self._unit
        self.noise = (NOISE * width / self._unit) ** 2

    def apply(self, losses: Array) -> Array:
        """Without the cap."""
        return (self._bend(losses) - self._centre) / self._unit

    def undo(self, y: Array) -> Array:
        return self._best + self._scale * np.sinh((self._centre + self._unit * y).clip(-30, 30))

    def _bend(self, losses: Array) -> Array:
        with np.errstate(over="ignore"):
            return np.arcsinh((losses - self._best) / self._scale)


class Targets(NamedTuple):
    """Values of about unit variance for some runs, and the variance of each one's error."""

    runs: list[Run]
    y: Array
    noise: Array
    warp: Warp | None = None


def objectives(
    estimates: Estimates, by_rank: bool, runs: Sequence[Run], perfect: float = -math.inf
) -> Targets:
    found = {run: one for run in runs if (one := estimates[run])}
    if not any(map(has_result, found.values())):
        return Targets([], np.zeros(0), np.zeros(0))
    warp = Warp(np.array(list(found.values())).clip(-1e300, None), by_rank, perfect)
    return Targets(list(found), warp.y, warp.noise, warp)


def has_result(estimate: Estimate | None) -> bool:
    return estimate is not None and estimate.median < math.inf


def failures(estimates: Estimates, runs: Sequence[Run]) -> Targets:
    """1 for a trial that crashed, diverged or ended with nothing to go by, and otherwise -1."""
    ended = [run for run in runs if run.status != "running"]
    y = np.array([-1.0 if has_result(estimates[run]) else 1.0 for run in ended])
    return Targets(ended, y, np.full(len(y), 0.1))


def constraint(name: str, runs: Sequence[Run]) -> Targets:
    known = [run for run in runs if name in run.constraints]
    values = np.array([run.constraints[name] for run in known]).clip(-1e100, 1e100)
    sizes = np.abs(values[values != 0])
    y = np.arcsinh(values / (np.median(sizes) if len(sizes) else 1)).clip(-3, 3)
    # Exactly 0 is feasible, and is often all that is said of a feasible trial.
    return Targets(known, np.where(values == 0, -0.5, y), np.zeros(len(y)))
