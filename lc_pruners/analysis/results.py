"""What a search found, and when."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import accumulate
from numbers import Integral, Real
from typing import Any, Literal

import numpy as np

from lc_pruners.analysis.activity import was_interrupted
from lc_pruners.analysis.trials import Trial, Trials

MOST_BEST = 10
Clock = Literal["elapsed", "training", "steps", "trials"]


@dataclass(frozen=True)
class Best:
    """One of the best finished trials. Its `params` are JSON values."""

    trial: str
    value: float
    steps: float
    seconds: float | None
    params: dict[str, Any]


@dataclass(frozen=True)
class Finish:
    """A trial that finished with a score, at a time on the search's clock."""

    trial: str
    at: float
    value: float
    record: bool


@dataclass(frozen=True)
class Progress:
    """The results against time.

    Attributes:
        clock: "elapsed" counts the seconds in which any trial ran. Without start times, "training"
            adds up the trials' seconds, and without those "steps" adds up their steps.
            Without reports either, "trials" counts them.
        end: When the last trial ended.
    """

    clock: Clock
    end: float
    finishes: list[Finish]


def best_of(trials: Trials) -> list[Best]:
    return [
        Best(t.name, trials.value(t), t.steps, t.seconds, plain_params(t))
        for t in trials.ranked[:MOST_BEST]
    ]


def counts_of(trials: Trials, is_over: bool = False) -> dict[str, int]:
    """How many trials are in each state, the commonest first."""
    counts = Counter[str]()
    for trial in trials:
        is_cut_off = trial.state == "running" and (is_over or was_interrupted(trial.curve))
        if is_cut_off or not trial.curve.status_known:
            counts["unfinished"] += 1
        else:
            counts[trial.state] += 1
    return dict(counts.most_common())


def fixed_params(trials: Trials) -> dict[str, Any]:
    """Those that were not searched, and are the same in every trial that has any."""
    begun = [trial for trial in trials if trial.curve.params]
    if len(begun) < 2:
        return {}
    fixed = plain_params(begun[0])
    for name in filter(begun[0].searches, begun[0].curve.params):
        del fixed[str(name)]
    for trial in begun[1:]:
        if not fixed:
            break
        own = plain_params(trial)
        fixed = {name: value for name, value in fixed.items() if own.get(name, ...) == value}
    return fixed


def varied_params(trials: Trials, importances: Mapping[str, float]) -> list[str]:
    """The names of those that a page shows: the most important first, and then the most used."""
    uses = Counter(str(name) for trial in trials for name in trial.curve.params)
    left_out = trials.secret_params.union(fixed_params(trials))
    names = [name for name in uses if name not in left_out]
    return sorted(names, key=lambda name: (-importances.get(name, 0.0), -uses[name]))


def progress_of(trials: Trials) -> Progress:
    clock, ends = _clock_of(trials)
    finishes, lowest = [], math.inf
    for trial in sorted(ends, key=ends.__getitem__):
        if trial.loss < math.inf:
            is_record = trial.loss < lowest
            finishes.append(Finish(trial.name, ends[trial], trials.value(trial), is_record))
            lowest = min(lowest, trial.loss)
    return Progress(clock, max(ends.values()), finishes)


def _clock_of(trials: Trials) -> tuple[Clock, dict[Trial, float]]:
    """The best clock that the source allows, and when each trial ended by it."""
    timed = [trial for trial in trials if trial.seconds is not None]
    if not any(t.seconds for t in timed) or any(t.seconds is None for t in trials.ranked):
        if trials.reported:
            return "steps", _added_up(trials, [trial.steps for trial in trials])
        return "trials", _added_up(trials, [1] * len(trials))
    if any(trial.curve.started is None for trial in timed):
        return "training", _added_up(timed, [trial.seconds or 0.0 for trial in timed])
    timed.sort(key=lambda trial: trial.curve.started or 0.0)
    return "elapsed", dict(zip(timed, _busy_times(timed), strict=True))


def _added_up(trials: list[Trial], costs: list[float]) -> dict[Trial, float]:
    return dict(zip(trials, accumulate(costs), strict=True))


def _busy_times(trials: list[Trial]) -> list[float]:
    """When each ended, on a clock that stands still while none runs, as before a resumption."""
    ends, idle, latest = [], 0.0, 0.0
    for trial in trials:
        start = (trial.curve.started or 0.0) - (trials[0].curve.started or 0.0)
        end = start + (trial.span or 0.0)
        idle, latest = idle + max(0.0, start - latest), max(latest, end)
        ends.append(end - idle)
    return ends


def plain_params(trial: Trial) -> dict[str, Any]:
    return {str(name): _plain(value) for name, value in trial.curve.params.items()}


def _plain(value: Any) -> Any:
    if value is None or isinstance(value, bool | np.bool_):
        return None if value is None else bool(value)
    if isinstance(value, Integral):
        return int(value)
    return float(value) if isinstance(value, Real) and math.isfinite(value) else str(value)
