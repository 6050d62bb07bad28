"""What more would bring: longer runs of the best trials, or as many trials again."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.stats import linregress
from scipy.stats import t as student

from lc_pruners.advice.convergence import Prospect
from lc_pruners.analysis.trials import Trial, Trials, finite
from lc_pruners.curves import as_trace

# A trend is read from this share of a run, its end, and from no fewer reports than this.
TAIL, FEWEST_REPORTS = 1 / 3, 4
# A change of less than this share of the run's whole gain is not worth more steps.
NEGLIGIBLE = 0.005
MOST_TRENDS = 5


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
    """The search, carried on for as much budget again. What needs a model is None without one.

    Attributes:
        chance: That it finds a better configuration, by however little.
        gain: The gain to expect, in the objective's units.
        min_gain: The least gain that counts.
        stop: Whether a gain of that size is so unlikely that the search should end.
        ties: How many trials have the best value, itself included.
        perfect: Whether that is an error of 0, or a score of 1 or 100.
        late_gain: By how much the second half of the trials improved on the first.
    """

    ties: int
    perfect: bool
    late_gain: float | None
    chance: float | None = None
    gain: float | None = None
    min_gain: float | None = None
    stop: bool | None = None


def trends_of(trials: Trials) -> list[Trend]:
    return [trend_of(trials, trial) for trial in trials.ranked[:MOST_TRENDS]]


def trend_of(trials: Trials, trial: Trial) -> Trend:
    trace = as_trace(trial.curve, trials.reports_direction)
    if len(trace.steps) <= FEWEST_REPORTS or trials.on_folds:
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


def another_of(trials: Trials, prospect: Prospect | None) -> Another | None:
    if len(trials) < 2 or not trials.ranked:
        return None
    best, worst = trials.ranked[0], trials.ranked[-1]
    ties = sum(trial.loss == best.loss for trial in trials.ranked)
    limits = (0.0,) if trials.direction == "minimize" else (1.0, 100.0)
    perfect = trials.value(best) in limits and trials.value(worst) >= 0
    late_gain = finite(min(trial.loss for trial in trials[: len(trials) // 2]) - best.loss)
    said = (prospect.chance, prospect.gain, prospect.min_gain, prospect.stop) if prospect else ()
    return Another(ties, perfect, late_gain, *said)
