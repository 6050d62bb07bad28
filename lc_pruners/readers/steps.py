"""Puts logged reports on one axis, and settles those that a resumed run made twice."""

from __future__ import annotations

import re
from array import array
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lc_pruners.curves import Array
from lc_pruners.readers import columns

EPOCHS = ("epoch", "epochs")
# Loggers number their own rows. These counters, where a run logs them, number its training.
STEPS = ("global_step", "step", "steps", "iteration", "iter")
# What `--step` calls the logger's own count, unless a series has that name.
OWN_STEP = "step"


class Series(NamedTuple):
    """One metric's reports, in the order in which they were logged."""

    steps: array[float]
    values: array[float]

    @classmethod
    def empty(cls) -> Series:
        return cls(array("d"), array("d"))


Session = dict[str, Series]


def is_counter(name: str) -> bool:
    return _counter(name) in EPOCHS + STEPS


def place(
    runs: list[list[Session]], metric: str, axis: str | None, prefer_steps: bool
) -> tuple[list[tuple[Array, Array, int]], bool]:
    """Each run's steps, values and count of reports left out; and whether these are training steps.

    `axis` names the series that counts the steps. By default the usual counters are tried.
    """
    logs = [_Log(sessions, metric) for sessions in runs]
    if axis is None:
        steps = _first_usable(logs, STEPS) or [log.steps for log in logs]
        # Epochs compare across batch sizes, but only steps tell apart the reports within an epoch.
        epochs = _first_usable(logs, EPOCHS)
    else:
        steps, epochs = [log.along(axis) for log in logs], []
    by_epoch, placed = bool(epochs) and not prefer_steps, []
    for index, log in enumerate(logs):
        own = (epochs if by_epoch else steps)[index]
        rows = np.flatnonzero(np.isfinite(own))
        if not len(rows):
            raise ValueError(f"a run has no {axis!r} beside its {metric!r}; give another --step.")
        left_out, rows = len(rows), rows[_settled(own[rows], log.starts[rows])]
        left_out -= len(rows)
        if epochs and _validated_after_fit(epochs[index][rows], steps[index][rows]):
            rows = rows[:-1]
        placed.append((own[rows], log.values[rows], left_out))
    return placed, not by_epoch and (axis is None or _counter(axis) in STEPS)


def _validated_after_fit(epochs: Array, steps: Array) -> bool:
    """Lightning's `validate` after `fit` logs once more, one step into an epoch that never ran."""
    gaps = np.diff(steps[-3:])
    return bool(len(gaps) > 1 and gaps[-1] == 1 < gaps[-2] and epochs[-1] > epochs[-2])


class _Log:
    """A run's reports of one metric, from all of its sessions."""

    def __init__(self, sessions: list[Session], metric: str) -> None:
        self._metric = metric
        self._sessions = [part for part in sessions if metric in part and part[metric].steps]
        series = [session[metric] for session in self._sessions]
        self.steps = np.concatenate([steps for steps, _ in series])
        self.values = np.concatenate([values for _, values in series])
        # Whether each report is the first of a session.
        self.starts = np.concatenate([np.arange(len(steps)) == 0 for steps, _ in series])
        if not self.starts.all() and not self.steps.any():  # It was logged without steps.
            self.steps = np.arange(1.0, len(self.steps) + 1)

    def along(self, axis: str) -> Array:
        """The latest value of that series at each report; NaN before its first."""
        if axis == OWN_STEP and not any(axis in session for session in self._sessions):
            return self.steps
        found = []
        for session in self._sessions:
            own, series = session[self._metric], session.get(axis, Series.empty())
            if own.steps == series.steps:  # They were logged together, perhaps without steps.
                found.append(np.asarray(series.values))
                continue
            steps, first = np.unique(series.steps, return_index=True)
            values = np.append(np.nan, np.asarray(series.values)[first])
            found.append(values[np.searchsorted(steps, own.steps, side="right")])
        return np.concatenate(found)

    def counted_by(self, counter: str) -> Array | None:
        """The counter at each report, if it is whole there, and moves when the step does."""
        found = []
        for session in self._sessions:
            series = next((s for name, s in session.items() if _counter(name) == counter), None)
            if not (series and series.steps):
                return None
            steps, first = np.unique(series.steps, return_index=True)
            wanted = np.asarray(session[self._metric].steps)
            rows = np.minimum(np.searchsorted(steps, wanted), len(steps) - 1)
            found.append(np.where(steps[rows] == wanted, np.take(series.values, first[rows]), 0.5))
        counts = np.concatenate(found)
        if not np.isfinite(counts).all() or (counts % 1).any():
            return None
        stalls = (np.diff(counts) == 0) & (np.diff(self.steps) > 0) & ~self.starts[1:]
        return None if stalls.any() else counts


@lru_cache(maxsize=4096)
def _counter(name: str) -> str:
    return re.sub("^train(er|ing)?_", "", columns.plain(name))


def _first_usable(logs: list[_Log], counters: tuple[str, ...]) -> list[Array]:
    """The first counter that serves every run, if any does."""
    for counter in counters:
        found = [counts for log in logs if (counts := log.counted_by(counter)) is not None]
        if len(found) == len(logs):
            return found
    return []


def _settled(steps: Array, starts: NDArray[np.bool_]) -> NDArray[np.intp]:
    """The rows that stand.

    A run that goes back and carries on was resumed from a checkpoint, and replaces what it had
    logged from there on. A lone report that goes back is an evaluation of some checkpoint,
    unless it begins the run again: at its first step, or in place of its only report.
    """
    if (np.diff(steps) > 0).all():
        return np.arange(len(steps))
    kept: dict[float, int] = {}
    listed = steps.tolist()
    for row, step in enumerate(listed):
        is_last = row + 1 == len(listed)
        goes_on = not is_last and not starts[row + 1] and listed[row + 1] > step
        again = starts[row] and (len(kept) == 1 or step == next(iter(kept), None))
        if again or (goes_on and (starts[row] or (step in kept and listed[row + 1] in kept))):
            while kept and next(reversed(kept)) >= step:
                kept.popitem()
        if not (is_last and step < next(reversed(kept), step)):
            kept.setdefault(step, row)
    return np.array([kept[step] for step in sorted(kept)])
