"""What a search found, and when."""

from __future__ import annotations

import math
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, Literal

import numpy as np

from lc_pruners.analysis.trials import Trial, Trials

MOST_BEST = 10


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

    clock: Literal["elapsed", "training", "steps", "trials"]
    end: float
    finishes: list[Finish]


def best_of(trials: Trials) -> list[Best]:
    return [
        Best(t.name, trials.value(t), t.steps, t.seconds, plain_params(t))
        for t in trials.ranked[:MOST_BEST]
    ]


def fixed_params(trials: Trials) -> dict[str, Any]:
    """Those that are the same in every trial."""
    fixed = plain_params(trials[0]) if len(trials) > 1 else {}
    for trial in trials[1:]:
        own = plain_params(trial) if fixed else {}
        fixed = {name: value for name, value in fixed.items() if own.get(name, ...) == value}
    return fixed


def progress_of(trials: Trials) -> Progress:
    clock: Any
    timed = [trial for trial in trials if trial.seconds is not None]
    if not any(t.seconds for t in timed) or any(t.seconds is None for t in trials.ranked):
        clock, timed = "steps" if trials.reported else "trials", trials
        ends = np.cumsum([trial.steps if trials.reported else 1 for trial in trials]).tolist()
    elif any(trial.curve.started is None for trial in timed):
        clock, ends = "training", np.cumsum([trial.seconds or 0.0 for trial in timed]).tolist()
    else:
        timed.sort(key=lambda trial: trial.curve.started or 0.0)
        clock, ends = "elapsed", _busy_times(timed)
    finishes, lowest = [], math.inf
    for at, trial in sorted(zip(ends, timed, strict=True), key=lambda pair: pair[0]):
        if trial.loss < math.inf:
            finishes.append(Finish(trial.name, at, trials.value(trial), trial.loss < lowest))
            lowest = min(lowest, trial.loss)
    return Progress(clock, max(ends), finishes)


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
