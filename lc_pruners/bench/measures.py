"""How well a pruner did on a table: speed-up, cost, kept and regret."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.stats import rankdata

from lc_pruners.analysis.replay.search import Attempt, Recording, Search
from lc_pruners.curves import Array

MEASURES = ["speed_up", "cost", "kept", "regret", "ms_per_trial"]
# How many points along a study its progress is given at.
POINTS = 100


class Progress(NamedTuple):
    """One row for each seed, one column for each trial: the state once that trial has ended."""

    steps: Array
    # Of the best finished trial. The rank is its place in the table, and the last if none finished.
    loss: Array
    log_rank: Array

    @classmethod
    def of(cls, recording: Recording, searches: Sequence[Search]) -> Progress:
        cells = np.array([[(a.row, a.spent, a.stopped) for a in s.attempts] for s in searches])
        rows, spent, stopped = np.moveaxis(cells, -1, 0)
        log_ranks = np.log(rankdata(recording.losses))
        return cls(
            spent.cumsum(axis=1).astype(float),
            np.minimum.accumulate(np.where(stopped, np.inf, recording.losses[rows]), axis=1),
            np.minimum.accumulate(np.where(stopped, log_ranks.max(), log_ranks[rows]), axis=1),
        )


def measure(
    recording: Recording, searches: Sequence[Search], unpruned: Sequence[Search], weights: Array
) -> Array:
    """One row for each of `MEASURES`; one column for each row of `weights`, a mix of the seeds."""
    own, full = Progress.of(recording, searches), Progress.of(recording, unpruned)
    spent, result = weights @ own.steps[:, -1], weights @ own.log_rank[:, -1]
    paid, reached = weights @ full.steps, weights @ full.log_rank
    needed = np.array([_steps_to_reach(*mix) for mix in zip(result, reached, paid, strict=True)])

    best, losses = own.loss[:, -1], recording.losses
    kept = best == [losses[[a.row for a in search.attempts]].min() for search in searches]
    spread = np.median(losses[np.isfinite(losses)]) - losses.min()
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        regret = np.where(best == full.loss[:, -1], 0, (best - full.loss[:, -1]) / spread)
    ms = [1e3 * search.seconds / len(search.attempts) for search in searches]
    means = [weights @ values for values in (kept, regret.clip(-1, 1), ms)]
    return np.array([needed / spent, spent / paid[:, -1], *means])


def _steps_to_reach(result: float, reached: Array, paid: Array) -> float:
    """The steps that the unpruned search takes to reach a result; all, if it gets no further."""
    if result <= reached[-1] + 1e-9:
        return paid[-1]
    return float(np.interp(-result, -reached, paid))


def trajectory(
    recording: Recording, searches: Sequence[Search], unpruned: Sequence[Search]
) -> Array:
    """Two rows, along the study: the share of the unpruned steps spent, and the mean log rank."""
    own, full = Progress.of(recording, searches), Progress.of(recording, unpruned)
    trials = np.linspace(0, own.steps.shape[1] - 1, POINTS).round().astype(int)
    shares = own.steps.mean(axis=0) / full.steps[:, -1].mean()
    return np.array([shares[trials], own.log_rank.mean(axis=0)[trials]])


def foresight(recording: Recording, unpruned: Search) -> Search:
    """The search of one who knows every outcome: finish each record, stop the rest at once."""
    search, record = Search(), np.inf
    for attempt in unpruned.attempts:
        loss = recording.losses[attempt.row]
        wins = loss < record or not search.attempts
        search.attempts.append(attempt if wins else Attempt(attempt.row, 1, stopped=True))
        record = min(record, loss)
    return search
