"""A race's searches, summed up as geometric means over seeds."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy import stats

from lc_pruners.bench.race.conditions import Condition
from lc_pruners.bench.race.entrants import DEFAULTS, OURS
from lc_pruners.bench.race.run import Case, Race
from lc_pruners.bench.race.search import Outcome
from lc_pruners.curves import Array

# Added to each regret, so that one search that hits the optimum cannot take the mean to zero.
REGRET_FLOOR = 0.01
# Nor can one whose only result is a run that all but diverged set the mean.
MOST_REGRET = 3
# An interval from fewer spans many orders of magnitude.
FEWEST_SEEDS = 3
OVERALL = "all jobs"


@dataclass
class Score:
    """One entrant on one job. Each array has a row for each seed.

    Attributes:
        logs: The log regret, or log loss, after each full run of the budget.
        spent: The time that workers trained for, in full runs.
        kept: Whether the best trial finished; NaN where stopped trials' endings are unknown.
        empty: Whether no trial finished.
    """

    logs: Array
    trials: Array
    spent: Array
    seconds: Array
    kept: Array
    empty: Array

    def log_ratios(self, other: Score) -> Array:
        """The final result over the other's, on each seed that both ran."""
        shared = min(len(self.logs), len(other.logs))
        return self.logs[:shared, -1] - other.logs[:shared, -1]


# By job, then by entrant.
Scores = Mapping[str, Mapping[str, Score]]


def scores_of(race: Race, condition: Condition) -> Scores:
    """With several jobs, `OVERALL` comes last and weighs them equally."""
    scores = {name: _on_job(race, condition, name) for name in race.jobs}
    if len(scores) > 1:
        means = {}
        for entrant in race.seeds:
            fields = zip(*(vars(job[entrant]).values() for job in scores.values()), strict=True)
            means[entrant] = Score(*(np.mean(field, axis=0) for field in fields))
        scores[OVERALL] = means
    return scores


def overall(scores: Scores) -> Mapping[str, Score]:
    """Those over all the jobs, or of the only one."""
    return list(scores.values())[-1]


def best_peer(scores: Mapping[str, Score]) -> str:
    """The entrant against which ours does worst, on the seeds that both ran."""
    peers = [name for name in scores if name != OURS]
    return max(peers, key=lambda name: scores[OURS].log_ratios(scores[name]).mean())


def geometric_mean(logs: Array) -> Array:
    """The mean over rows, then the ends of its 90% Student's t interval: NaN for too few rows."""
    mean, n = logs.mean(axis=0), len(logs)
    half = np.nan
    if n >= FEWEST_SEEDS:
        half = stats.t.ppf(0.95, n - 1) * logs.std(axis=0, ddof=1) / n**0.5
    return np.exp([mean, mean - half, mean + half])


def regret(loss: Array, best: float, median: float) -> Array:
    """How far a loss lies along the way from the best configuration to the median one."""
    return REGRET_FLOOR + np.clip((loss - best) / max(median - best, 1e-9), 0, MOST_REGRET)


def _on_job(race: Race, condition: Condition, job: str) -> dict[str, Score]:
    references = {seed: race.reference(job, seed) for seed in race.seeds[DEFAULTS]}
    outcomes, logs = {}, {}
    for entrant, seeds in race.seeds.items():
        own = {seed: race.outcome(Case(condition, job, entrant, seed)) for seed in seeds}
        outcomes[entrant] = list(own.values())
        logs[entrant] = np.array([_logs(own[seed], condition, references[seed]) for seed in seeds])

    # A search that has finished nothing counts as the worst of those that have.
    worst = np.ma.masked_invalid(np.vstack([*logs.values()])).max(axis=0).filled(np.nan)
    if np.isnan(worst[-1]):
        raise ValueError(f"No trial of {job} finished with a finite loss. Try a larger budget.")
    endings_known = any(references.values())
    scores = {}
    for entrant, searches in outcomes.items():
        kept = np.array([one.best() <= one.best_stopped for one in searches])
        scores[entrant] = Score(
            logs=np.minimum(logs[entrant], worst),
            trials=np.array([one.trials for one in searches]),
            spent=np.array([one.spent for one in searches]),
            seconds=np.array([one.seconds for one in searches]),
            kept=kept if endings_known else np.full(len(kept), np.nan),
            empty=np.array([not one.finishes for one in searches]),
        )
    return scores


def _logs(outcome: Outcome, condition: Condition, reference: tuple[float, float] | None) -> Array:
    """After each full run of the budget. Infinite until a trial has finished."""
    losses = np.array([outcome.best(runs + 1) for runs in range(math.ceil(condition.budget))])
    if reference is None:
        return np.log(losses)
    return np.where(np.isfinite(losses), np.log(regret(losses, *reference)), np.inf)
