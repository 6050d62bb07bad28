"""What the Gaussian processes are fitted to: objectives, failures and constraints."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from lc_pruners.curves import Array
from lc_pruners.predictors.pretrained.param_model import normal_scores
from lc_pruners.study.estimates import Estimate
from lc_pruners.study.ledger import Run

# An objective is linear up to this share of the way from the best trial to the median.
LINEAR = 0.5
# It is capped at this quantile of the trials, as it does not matter how poor the poorest are. A
# normal score is capped at the second.
CAP, RANK_CAP = 0.9, 0.75
# A forecast's noise, as a share of its deviation. Part of its error is common to all forecasts.
NOISE = 0.8

Estimates = Mapping[Run, Estimate | None]


class Targets(NamedTuple):
    """Values of about unit variance for some runs, and the variance of each one's error."""

    runs: list[Run]
    y: Array
    noise: Array


def objectives(estimates: Estimates, by_rank: bool, runs: Sequence[Run]) -> Targets:
    """Warped to be linear near the best and logarithmic far from it, and capped.

    `by_rank` gives normal scores instead (Salinas et al. 2020). They suit plateaus and cliffs,
    but hide the shape of a smooth objective.
    """
    found = {run: one for run in runs if (one := estimates[run])}
    table = np.array(list(found.values())).reshape(-1, 3).clip(-1e300, None)
    medians = np.unique(table[np.isfinite(table[:, 1]), 1])
    if not len(medians):
        return Targets([], np.zeros(0), np.zeros(0))
    gaps = medians[1:] - medians[0] if len(medians) > 1 else np.ones(1)
    scale = LINEAR * gaps[(len(gaps) - 1) // 2]
    with np.errstate(over="ignore"):
        warped = np.arcsinh((table - medians[0]) / scale)
        cap = min(5.0, np.arcsinh(gaps[int(CAP * (len(gaps) - 1))] / scale))
    if by_rank and len(medians) > 2:
        scores = normal_scores(medians)
        scores = scores - scores[0]
        warped = np.where(table < medians[0], warped, np.interp(table, medians, scores))
        cap = scores[int(RANK_CAP * (len(scores) - 1))]
    low, y, high = warped.clip(-cap, [cap, cap + 0.2, cap + 1]).T
    # Whatever is surely past the cap is known well enough.
    width = np.where(low >= cap, 0, high - low) / 3.29
    deviation = y.std() or 1.0
    return Targets(list(found), (y - y.mean()) / deviation, (NOISE * width / deviation) ** 2)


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
