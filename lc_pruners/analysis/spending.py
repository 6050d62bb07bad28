"""The steps and seconds that a search spent, and those that its stops saved."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy.optimize import least_squares

from lc_pruners.analysis.trials import Trial, Trials
from lc_pruners.analysis.words import QUICK_STEP
from lc_pruners.curves import Array

# The time that trials take to set up is fitted on this many at most, and needs this many.
MOST_TIMED, FEWEST_TIMED = 500, 5
# Holds back the parameters' effects on a step's time. Higher suits fewer trials.
RIDGE = 0.1


@dataclass(frozen=True)
class Spending:
    """What the source cannot tell is None.

    Attributes:
        steps_saved: What the stopped trials had left, whoever stopped them.
        seconds_spent: The trials' times added up, so more than the clock's if they ran at once.
        seconds_saved: An estimate. None where steps are so quick that the database's time for
            each decision, which is not on record, may outweigh it.
        setup_seconds: The time that a trial seems to take besides its steps, which no stop saves.
        dry_stops: How many trials a dry run would have stopped.
    """

    steps_spent: float
    steps_saved: float | None
    seconds_spent: float | None
    seconds_saved: float | None
    setup_seconds: float | None
    dry_stops: int
    dry_steps_saved: float
    dry_best_kept: bool | None


def spending_of(trials: Trials) -> Spending:
    ends = {trial: trials.steps_left(trial) for trial in trials.stopped}
    left = {trial: steps for trial, steps in ends.items() if steps is not None}
    times = [trial.seconds for trial in trials if trial.seconds is not None]
    known = bool(left or not ends)
    saved, setup = _seconds_left(trials, left) if times and known else (None, None)
    if saved and trials.curves.from_database and seconds_a_report(trials, setup) < QUICK_STEP:
        saved = None
    dry = {t: t.record.stop for t in trials if t.record.stop and t.record.stop.dry_run}
    return Spending(
        steps_spent=sum(trial.steps for trial in trials),
        steps_saved=sum(left.values(), 0.0) if known else None,
        seconds_spent=sum(times) if times else None,
        seconds_saved=saved,
        setup_seconds=setup,
        dry_stops=len(dry),
        dry_steps_saved=sum((t.last_step - (stop.step or 0.0) for t, stop in dry.items()), 0.0),
        dry_best_kept=trials.ranked[0] not in dry if dry and trials.ranked else None,
    )


def seconds_a_report(trials: Trials, setup: float | None) -> float:
    """The mean time from one report to the next; infinite if no trial was timed."""
    timed = [(t.seconds, len(t.curve)) for t in trials.reported if t.seconds]
    training = sum(seconds - (setup or 0.0) for seconds, _ in timed)
    return max(training, 0.0) / sum(count for _, count in timed) if timed else math.inf


def _seconds_left(trials: Trials, left: Mapping[Trial, float]) -> tuple[float | None, float | None]:
    """The time that those steps would have taken, and a trial's time to set up.

    A trial that is stopped at once has spent much of its time setting up, and plain proportion
    would count that again for every step.
    """
    rows = [row for row, trial in enumerate(trials) if trial.seconds and trial.steps > 0]
    timed = [trials[row] for row in rows]
    if not any(trial in left for trial in timed):
        return (None if left else 0.0), None
    seconds, steps, more = np.array([(t.seconds, t.steps, left.get(t, 0.0)) for t in timed]).T
    if len(timed) < FEWEST_TIMED or steps.max() < 2 * steps.min():
        return float(seconds @ (more / steps)), None
    setup, paces = _fit_times(seconds, steps, trials.points[rows])
    return float(seconds @ (more * paces / (setup + steps * paces))), setup


def _fit_times(seconds: Array, steps: Array, points: Array) -> tuple[float, Array]:
    """Fit seconds = setup + steps * pace, where log pace is linear in the parameters."""
    unit, inputs = seconds.min(), np.c_[np.ones(len(points)), points - points.mean(axis=0)]
    some = slice(None, None, 1 + len(seconds) // MOST_TIMED)

    def errors(x: Array) -> Array:
        fitted = unit * x[0] + steps[some] * np.exp(inputs[some] @ x[1:])
        return np.r_[np.log(fitted / seconds[some]), RIDGE * x[2:]]

    start = np.r_[0.3, np.log(np.median(seconds / steps)), np.zeros(points.shape[1])]
    # The quickest trial may have been lucky, so the setup may exceed its time.
    low, high = np.full(len(start), -np.inf), np.full(len(start), np.inf)
    low[0], high[0] = 0.0, 1.5
    x = least_squares(errors, start, bounds=(low, high), loss="soft_l1", f_scale=0.3).x
    return float(unit * x[0]), np.exp(inputs @ x[1:])
