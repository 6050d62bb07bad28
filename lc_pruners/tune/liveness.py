"""Tells which of the study's running trials still have a process behind them."""

from __future__ import annotations

import time
from collections.abc import Collection
from dataclasses import dataclass

from optuna.trial import FrozenTrial

from lc_pruners.tune.owner import Owner, this_process
from lc_pruners.tune.records import HEARTBEAT, WORKER

# Every running trial's heartbeat is written this often, in seconds. It goes into the storage,
# since that is all that the machines must share.
BEAT = 5.0
# A trial is dead if its heartbeat is this old. A shared disk may stall for a while.
STALE = 60.0
# Clocks may differ, so a heartbeat that looks old is first watched for this many beats.
WATCHED_BEATS = 3


@dataclass
class _Watch:
    heartbeat: float
    since: float
    has_changed: bool = False


class Liveness:
    def __init__(self) -> None:
        self._watches: dict[int, _Watch] = {}

    def dead(self, running: list[FrozenTrial], own: Collection[int]) -> list[FrozenTrial]:
        """`own` are the numbers of the trials that this process is running."""
        others = [trial for trial in running if trial.number not in own]
        self._watches = {trial.number: self._watched(trial) for trial in others}
        return [trial for trial in others if self._is_dead(trial)]

    def unproven(self, running: list[FrozenTrial], since: float) -> list[FrozenTrial]:
        """The other machines' trials that have shown no sign of life from that moment on."""
        found = []
        for trial in running:
            watch, owner = self._watches.get(trial.number), owner_of(trial)
            if watch is None or (owner and owner.is_here() and may_be_alive(trial)):
                continue
            if not watch.has_changed or watch.since < since:
                found.append(trial)
        return found

    def _watched(self, trial: FrozenTrial) -> _Watch:
        heartbeat, watch = _heartbeat(trial), self._watches.get(trial.number)
        if watch is None or watch.heartbeat != heartbeat:
            return _Watch(heartbeat, time.monotonic(), has_changed=watch is not None)
        return watch

    def _is_dead(self, trial: FrozenTrial) -> bool:
        owner = owner_of(trial)
        # A container that is started again gives its process the same id.
        if owner and (owner.has_died() or (owner.is_here() and owner.pid == this_process().pid)):
            return True
        watch = self._watches[trial.number]
        watched = time.monotonic() - watch.since
        age = max(watched, time.time() - watch.heartbeat)
        return watched > WATCHED_BEATS * BEAT and age > STALE


def may_be_alive(trial: FrozenTrial) -> bool:
    """At first sight, without watching it."""
    owner = owner_of(trial)
    return not (owner and owner.has_died()) and time.time() - _heartbeat(trial) < STALE


def _heartbeat(trial: FrozenTrial) -> float:
    began = trial.datetime_start.timestamp() if trial.datetime_start else 0.0
    return trial.user_attrs.get(HEARTBEAT, began)


def owner_of(trial: FrozenTrial) -> Owner | None:
    stored = trial.user_attrs.get(WORKER)
    return Owner(*stored) if stored else None
