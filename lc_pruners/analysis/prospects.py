"""What more would bring: longer runs of the best trials, or as many trials again."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.stats import linregress
from scipy.stats import t as student

from lc_pruners.analysis.trials import Trial, Trials
from lc_pruners.curves import as_trace

# A trend is read from this share of a run, its end, and from no fewer reports than this.
TAIL, FEWEST_REPORTS = 1 / 3, 4
# A change of less than this share of the run's whole gain is not worth more steps.
NEGLIGIBLE = 0.005
MOST_TRENDS = 5
# The odds on a better trial where the sampler learns from its results. At random they are even.
ADAPTIVE_ODDS = 3.0
# How many standard errors nearer to the leader than chance the trials of such a sampler lie.
ADAPTIVE_FROM = 2.5
# Each trial is compared with this many of the first.
MOST_COMPARED = 200


@dataclass(frozen=True)
class Trend:
    """How one of the best trials moved in the last third of its run.

    Attributes:
        verdict: "unclear" if noise may explain the gain, and "unknown" with too few reports.
        gain: Of a straight line through those reports, in their units. Above 0 is better.
    """

    trial: str
    verdict: Literal["improving", "level", "worsening", "unclear", "unknown"]
    gain: float | None


@dataclass(frozen=True)
class Another:
    """The search, carried on for as many trials again.

    Attributes:
        chance: That one of them is strictly better than the best so far.
        adaptive: Whether the trials gathered near the leader, as when a sampler learns.
        ties: How many trials have the best value, itself included.
        perfect: Whether that is an error of 0, or a score of 1 or 100, which none can beat.
        late_gain: By how much the second half of the trials improved on the first.
    """

    chance: float
    adaptive: bool
    ties: int
    perfect: bool
    late_gain: float | None


def trends_of(trials: Trials) -> list[Trend]:
    return [_trend(trials, trial) for trial in trials.ranked[:MOST_TRENDS]]


def _trend(trials: Trials, trial: Trial) -> Trend:
    trace = as_trace(trial.curve, trials.direction)
    if len(trace.steps) <= FEWEST_REPORTS:
        return Trend(trial.name, "unknown", None)
    count = max(FEWEST_REPORTS, int(np.sum(trace.steps >= trial.last_step - TAIL * trial.steps)))
    steps, losses = trace.steps[-count:], trace.losses[-count:]
    if np.ptp(losses) == 0:
        return Trend(trial.name, "level", 0.0)
    line = linregress((steps - steps[0]) / np.ptp(steps), (losses - losses[0]) / np.ptp(losses))
    gain, error = -line.slope * np.ptp(losses), line.stderr * np.ptp(losses)
    # A first report may be far out, so the whole gain is counted from a tenth of the way.
    whole = trace.losses[len(trace.steps) // 10] - trace.losses.min()
    if abs(gain) <= NEGLIGIBLE * whole:
        return Trend(trial.name, "level", float(gain))
    if abs(gain) <= student.ppf(0.975, count - 2) * error:
        return Trend(trial.name, "unclear", float(gain))
    return Trend(trial.name, "improving" if gain > 0 else "worsening", float(gain))


def another_of(trials: Trials) -> Another | None:
    """Among 2n trials drawn alike, the best is as likely to be in either half.

    A tie shows that the metric is coarse, or at its limit, and divides those odds.
    """
    if len(trials) < 2 or not trials.ranked:
        return None
    best = trials.ranked[0]
    ties = sum(trial.loss == best.loss for trial in trials.ranked)
    adaptive, perfect = _gathering(trials) > ADAPTIVE_FROM, _is_perfect(trials)
    odds = 0.0 if perfect else (ADAPTIVE_ODDS if adaptive else 1.0) / ties
    early = min(trial.loss for trial in trials[: len(trials) // 2])
    late_gain = early - best.loss if math.isfinite(early - best.loss) else None
    return Another(odds / (1 + odds), adaptive, ties, perfect, late_gain)


def _is_perfect(trials: Trials) -> bool:
    limits = (0.0,) if trials.direction == "minimize" else (1.0, 100.0)
    best, worst = trials.value(trials.ranked[0]), trials.value(trials.ranked[-1])
    return best in limits and worst >= 0


def _gathering(trials: Trials) -> float:
    """How much nearer than the trials before it each lay to the leader, in standard errors.

    Under random search, a trial's rank by that distance is uniform. Only the leaders' results are
    read, so it does not matter which other trials were stopped.
    """
    points, leader, shares = trials.points, 0, []
    for row in range(1, len(trials)):
        others = [other for other in range(min(row, MOST_COMPARED)) if other != leader]
        if len(others) > 1 and trials[leader].loss < math.inf:
            distances = np.abs(points[[row, *others]] - points[leader]).sum(axis=1)
            shares.append(np.sign(distances[1:] - distances[0]).mean())
        leader = row if trials[row].loss < trials[leader].loss else leader
    # Each share is uniform from -1 to 1, and the trials that it is compared with are chance too.
    count = len(shares)
    return (
        float(sum(shares)) / math.sqrt(count / 3 * (1 + count / MOST_COMPARED)) if shares else 0.0
    )
