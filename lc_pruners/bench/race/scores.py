"""A race's searches, summed up as geometric means over seeds."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import stats

from lc_pruners.bench.race.entrants import DEFAULTS
from lc_pruners.bench.race.run import Race
from lc_pruners.curves import Array

# Added to each regret, so that one search that hits the optimum cannot take the mean to zero.
REGRET_FLOOR = 0.01
# An interval from fewer spans many orders of magnitude.
FEWEST_SEEDS = 3
OVERALL = "all jobs"


@dataclass
class Score:
    """One entrant on one job. Each array has a row for each seed.

    Attributes:
        logs: The log regret, or log loss, after each full run's worth of steps.
        log_ratios: The last of these, less that of the defaults on the same seed.
        kept: Whether the best trial finished; NaN where stopped trials' endings are unknown.
        empty: Whether no trial finished.
    """

    logs: Array
    log_ratios: Array
    trials: Array
    seconds: Array
    kept: Array
    empty: Array


def scores_of(race: Race) -> dict[str, dict[str, Score]]:
    """By job, then by entrant. With several jobs, `OVERALL` weighs them equally."""
    scores = {name: _on_job(race, name) for name in race.jobs}
    if len(scores) > 1:
        overall = {}
        for entrant in race.seeds:
            fields = zip(*(vars(job[entrant]).values() for job in scores.values()), strict=True)
            overall[entrant] = Score(*(np.mean(field, axis=0) for field in fields))
        scores[OVERALL] = overall
    return scores


def geometric_mean(logs: Array) -> Array:
    """The mean over rows, then the ends of its 90% Student's t interval: NaN for too few rows."""
    mean, n = logs.mean(axis=0), len(logs)
    half = (
        stats.t.ppf(0.95, n - 1) * logs.std(axis=0, ddof=1) / n**0.5
        if n >= FEWEST_SEEDS
        else np.nan
    )
    return np.exp([mean, mean - half, mean + half])


def regret(loss: Array, best: float, median: float) -> Array:
    """How far a loss lies along the way from the best configuration to the median one."""
    return REGRET_FLOOR + np.maximum(loss - best, 0) / max(median - best, 1e-9)


def _on_job(race: Race, name: str) -> dict[str, Score]:
    marks = [runs * race.jobs[name].steps for runs in range(1, race.budget + 1)]
    outcomes = {x: [race.outcome(name, x, seed) for seed in race.seeds[x]] for x in race.seeds}
    references = [race.reference(name, seed) for seed in race.seeds[DEFAULTS]]
    logs = {}
    for entrant, own in outcomes.items():
        losses = np.array([[outcome.best(mark) for mark in marks] for outcome in own])
        pairs = zip(losses, references, strict=False)
        logs[entrant] = np.log([regret(row, *known) if known else row for row, known in pairs])
    # A search that has finished nothing counts as the worst of those that have.
    worst = np.ma.masked_invalid(np.vstack([*logs.values()])).max(axis=0).filled(np.nan)
    if np.isnan(worst[-1]):
        raise ValueError(f"No trial of {name} finished with a finite loss. Try a larger budget.")
    logs = {entrant: np.minimum(rows, worst) for entrant, rows in logs.items()}
    return {
        entrant: Score(
            logs[entrant],
            logs[entrant][:, -1] - logs[DEFAULTS][: len(own), -1],
            np.array([x.trials for x in own]),
            np.array([x.seconds for x in own]),
            np.array([x.best() <= x.best_stopped if references[0] else np.nan for x in own]),
            np.array([not x.finishes for x in own]),
        )
        for entrant, own in outcomes.items()
    }
