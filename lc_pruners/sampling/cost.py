"""What a trial will really cost: the share of a run that the pruner lets it make, at its price."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from lc_pruners.curves import Array, share
from lc_pruners.sampling.gp import GaussianProcess
from lc_pruners.sampling.surrogate import Surrogate
from lc_pruners.sampling.targets import Targets
from lc_pruners.study.forecaster import Forecaster
from lc_pruners.study.run import Run

# A trial that ends within this many deviations of the incumbent runs to its end under any pruner.
# Normal scores stretch the gaps near the best, so the second is for them. More explores more.
NEAR_TIE, NEAR_TIE_BY_RANK = 0.15, 0.5
# A trial that made more than this share of a run was not stopped cheaply.
CHEAP = 0.3
# No trial is priced under this share of a run, since each must also be set up.
LEAST = 0.09
# A new best result is progress if it gains this many deviations.
PROGRESS = 0.02
# The power of a whole run's price at the start of a budget. It falls to 0 at the end (Lee et al.
# 2020). More starves the large models, which are often the best. The second is for trainers that
# stop themselves, whose longer runs gain little.
PRICE_POWER, PRICE_POWER_EARLY_STOPPING = 0.4, 1.0


class Spending(NamedTuple):
    """How the pruner in use has treated this study's trials.

    Attributes:
        least: The share of a run that a clear loser makes; 1 if none has been stopped.
        in_vain: The runs' worth of steps spent on near ties since the last progress.
        near_tie: How far behind the incumbent a trial may end, and not be stopped.
        streak: How many trials have begun since the last long one.
    """

    least: float = 1.0
    in_vain: float = 0.0
    near_tie: float = NEAR_TIE
    streak: int = 0

    @classmethod
    def of(cls, surrogate: Surrogate) -> Spending:
        runs, y, *_ = surrogate.targets[0]
        shares = np.array([_share_made(run, surrogate.forecasters[0]) for run in runs])
        finished = np.array([run.status == "finished" and run.feasible for run in runs])
        gaps = y - np.minimum.accumulate(np.r_[np.inf, np.where(finished, y, np.inf)])[:-1]
        near_tie = NEAR_TIE_BY_RANK if surrogate.by_rank else NEAR_TIE
        losers = shares[(gaps > near_tie) & ~np.isnan(shares)]
        if not (losers <= CHEAP).any():
            return cls()
        latest = np.flatnonzero(finished & (gaps < -PROGRESS)).max(initial=-1)
        ties = (np.arange(len(runs)) > latest) & (gaps <= near_tie) & (shares > CHEAP)
        streak = len(runs) - 1 - int(np.flatnonzero(shares > CHEAP).max(initial=-1))
        return cls(max(LEAST, float(np.median(losers))), shares[ties].sum(), near_tie, streak)

    def share(self, gap: Array, deviation: Array) -> Array:
        """That a trial will make, if it is expected to end `gap` behind the incumbent."""
        return self.least + (1 - self.least) * ndtr((self.near_tie - gap) / deviation)


def _share_made(run: Run, forecaster: Forecaster) -> float:
    """NaN for a run whose end was not the pruner's choice, or is still to come."""
    if run.status == "stopped" and run.steps and (horizon := forecaster.horizon(run)):
        return min(1.0, share(run.steps, -1, max(horizon, run.steps[-1])))
    return 1.0 if run.status == "finished" else math.nan


def price_power(forecaster: Forecaster) -> float:
    stop_themselves = forecaster.state.horizons.stop_themselves
    power = PRICE_POWER_EARLY_STOPPING if stop_themselves else PRICE_POWER
    return power * forecaster.ledger.budget.share_left


def price_model(surrogate: Surrogate, of_the_rest: bool = False) -> GaussianProcess | None:
    """Of the log of a whole run's seconds under a budget of time, and otherwise of its steps.

    It is relative to the usual run, or to the rest of the budget. None if that cannot matter.
    """
    forecaster = surrogate.forecasters[0]
    budget = forecaster.ledger.budget
    if of_the_rest and not budget.limited:
        return None
    left = budget.seconds_left if budget.timed else budget.steps_left
    kind = partial(_prices, forecaster, max(left, 1e-9) if of_the_rest else None)
    now = kind(surrogate.runs)
    varies = len(now.runs) > 1 and np.ptp(now.y) > 1e-9
    return surrogate.fit(kind, now) if varies and now.y.max() > 0 else None


def _prices(forecaster: Forecaster, unit: float | None, runs: Sequence[Run]) -> Targets:
    timed = forecaster.ledger.budget.timed
    priced = [run for run in runs if run.steps and (run.state.pace or not timed)]
    steps = [1 + (forecaster.horizon(run) or run.steps[-1]) for run in priced]
    y = np.log(steps) + (np.log([run.state.pace for run in priced]) if timed else 0)
    shift = math.log(unit) if unit else y.mean() if priced else 0.0
    return Targets(priced, y - shift, np.zeros(len(y)))
