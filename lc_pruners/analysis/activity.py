"""Which trials are really under way, and whether a search has ended.

A killed worker's trial stays running in its storage, and few sources say that a search is over.
A source's times are never compared with this machine's, since some have lost their time zone.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

from lc_pruners.analysis.trials import Trial
from lc_pruners.curves import Curve

# A running trial is taken for dead after a silence of this many seconds, this many times the
# longest wait for a report, and this many times the longest trial: whichever is most.
LEAST_SILENCE, SILENT_REPORTS, SILENT_TRIALS = 300.0, 10, 3
# With no trial running, a search has ended after this many seconds without a change. Optuna lists
# a trial as it begins, while a logger may hold its first reports back for two minutes.
LEAST_QUIET, LEAST_QUIET_IN_LOGS = 60.0, 300.0
# And after this many times the longest pause before one of so many latest trials.
QUIET_PAUSES, LATEST = 3, 20
# Where logs do not say that a run is under way, it is so until it has missed this many changes.
MISSED_CHANGES, LEAST_MISSED = 3, 30.0


@dataclass
class _Sighting:
    """Attributes:
    at: When it was first seen with this many reports.
    is_witnessed: Whether that was a change, and not merely the first reading.
    """

    reports: int
    status: str
    at: float
    is_witnessed: bool


class Activity:
    """Follows one source through its readings, of which one is enough. `now` is in seconds.

    Attributes:
        changed_at: When a reading last differed from the one before.
    """

    def __init__(self) -> None:
        self.changed_at = -math.inf
        self._curves: Sequence[Curve] = ()
        self._seen: dict[str | None, _Sighting] = {}
        self._is_status_guessed = False
        self._timing = _Timing(())
        self._witnessed_wait = 0.0

    def update(self, curves: Sequence[Curve], now: float) -> None:
        """Take in a reading. Runs that are under way are marked, if their logs do not say so."""
        seen = {curve.name: self._sighting(curve, now) for curve in curves}
        if len(seen) != len(self._seen):
            self.changed_at = now
        self._curves, self._seen = curves, seen
        if self._is_status_guessed:
            self._mark_growing_runs(now)
        self._timing = _Timing(curves)

    def pass_over(self, seconds: float) -> None:
        """This time is no silence of the search's, which may have been asleep too."""
        self.changed_at += seconds
        for sighting in self._seen.values():
            sighting.at += seconds

    def live(self, trials: Sequence[Trial], now: float) -> list[Trial]:
        """Of the latest reading's trials, those that are running and show signs of life."""
        return [trial for trial in trials if self._is_live(trial.curve, now)]

    def _is_live(self, curve: Curve, now: float) -> bool:
        if not _is_running(curve):
            return False
        sighting = self._seen[curve.name]
        silence = now - sighting.at
        if not sighting.is_witnessed:
            silence = max(silence, self._timing.left_behind(curve))
        return silence < self._longest_silence()

    def ends_in(self, now: float) -> float:
        """After how many more seconds without a change the search counts as ended."""
        if not self._curves:
            return math.inf
        is_optuna = any(curve.ranges for curve in self._curves)
        least = LEAST_QUIET if is_optuna else LEAST_QUIET_IN_LOGS
        quiet = max(least, self._timing.longest_trial, QUIET_PAUSES * self._timing.longest_pause)
        if not is_optuna:
            quiet = max(quiet, SILENT_REPORTS * self._longest_wait())
        end = self.changed_at + quiet
        for curve in self._curves:
            # One that seemed dead at first sight may only be far slower than the rest.
            if _is_running(curve):
                end = max(end, self._seen[curve.name].at + self._longest_silence())
        return end - now

    def _sighting(self, curve: Curve, now: float) -> _Sighting:
        before = self._seen.get(curve.name)
        if before is None:
            self.changed_at = now
            return _Sighting(len(curve), curve.status, now, is_witnessed=bool(self._seen))
        if curve.status != before.status:
            self.changed_at = now
        if len(curve) == before.reports:
            before.status = curve.status
            return before
        if before.status != "running" and len(curve) > before.reports:
            self._is_status_guessed = True
        if before.is_witnessed:
            self._witnessed_wait = max(self._witnessed_wait, now - before.at)
        self.changed_at = now
        return _Sighting(len(curve), curve.status, now, is_witnessed=True)

    def _mark_growing_runs(self, now: float) -> None:
        """A run has grown after its reader took it to have ended, so no such ending is trusted."""
        patience = max(LEAST_MISSED, MISSED_CHANGES * (self._witnessed_wait or math.inf))
        recent, ends = [], []
        for curve in filter(len, self._curves):
            sighting = self._seen[curve.name]
            if sighting.is_witnessed and now - sighting.at < patience:
                recent.append(curve)
            elif curve.status == "finished":
                ends.append(curve.steps[-1])
        for curve in recent:
            is_settled = curve.status == "failed" or curve.objective is not None
            if is_settled or curve.stored.get("stopped"):
                continue
            if curve.steps[-1] != max(ends, default=None):
                curve.status = "running"

    def _longest_wait(self) -> float:
        """Infinite until something shows how long a report takes. A first epoch may take hours."""
        return max(self._witnessed_wait, self._timing.longest_wait) or math.inf

    def _longest_silence(self) -> float:
        trial = self._timing.longest_trial
        return max(LEAST_SILENCE, SILENT_REPORTS * self._longest_wait(), SILENT_TRIALS * trial)


class _Timing:
    """How long things have taken, by the source's own clock. What it does not show is 0."""

    def __init__(self, curves: Sequence[Curve]) -> None:
        self.longest_trial = self.longest_wait = 0.0
        spans = []
        for curve in curves:
            seconds = _seconds(curve)
            if curve.started is not None:
                spans.append((curve.started, curve.started + seconds))
            # A trial that failed at once says nothing of how long one takes.
            if curve.status != "failed":
                self.longest_trial = max(self.longest_trial, seconds)
                self.longest_wait = max(self.longest_wait, seconds / max(1, len(curve)))
        pauses, self._latest = [], -math.inf
        for start, end in sorted(spans):
            if self._latest > -math.inf:
                pauses.append(max(0.0, start - self._latest))
            self._latest = max(self._latest, end)
        self.longest_pause = max(pauses[-LATEST:], default=0.0)

    def left_behind(self, curve: Curve) -> float:
        """For how long the search has gone on since this trial probably made its last report."""
        if curve.started is None:
            return 0.0
        trained = _seconds(curve) or len(curve) * self.longest_wait
        return self._latest - curve.started - trained


def was_interrupted(curve: Curve) -> bool:
    """`tune` runs another in its place. Until then it is read as running, though it has an end."""
    has_ended = bool(curve.ranges) and curve.seconds is not None
    return bool(curve.stored.get("left_out")) or (curve.status == "running" and has_ended)


def _is_running(curve: Curve) -> bool:
    return curve.status == "running" and not was_interrupted(curve)


def _seconds(curve: Curve) -> float:
    if curve.seconds is not None and 0 < curve.seconds < math.inf:
        return float(curve.seconds)
    return 0.0
