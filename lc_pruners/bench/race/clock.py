"""Simulated time, on which workers take turns and by which a search may price its trials."""

from __future__ import annotations

import heapq
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from datetime import datetime
from itertools import count
from unittest.mock import patch

from optuna.storages import InMemoryStorage
from optuna.trial import FrozenTrial, TrialState

# In seconds: when a search begins, how long a full run takes, and how long reading the clock does.
EPOCH, RUN, TICK = 1e9, 3600, 1e-6
# Sums of fractions of a run may pass a whole number by this much.
ROUNDING = 1e-9


class Clock:
    """Counts in full runs.

    Args:
        simulated: If false, a search is left to see the real time, and so are its trials' dates.
    """

    def __init__(self, deadline: float, simulated: bool = True) -> None:
        self.now = 0.0
        self._deadline, self._simulated = deadline, simulated
        self._readings = 0

    @property
    def has_time_left(self) -> bool:
        return self.now < self._deadline - ROUNDING

    def run(self, workers: Iterable[Iterator[float]]) -> None:
        """Each worker yields a time to spend. It goes on after that, unless that is too late."""
        order = count()
        waiting = [(0.0, next(order), worker) for worker in workers]
        while waiting:
            self.now, _, worker = heapq.heappop(waiting)
            cost = next(worker, None)
            if cost is not None and self.now + cost <= self._deadline + ROUNDING:
                heapq.heappush(waiting, (self.now + cost, next(order), worker))

    def seconds(self) -> float:
        """As `time.time`. No two readings are equal, so events keep their order."""
        self._readings += 1
        return EPOCH + RUN * self.now + TICK * self._readings

    def shown(self) -> AbstractContextManager[object]:
        """Within it, `time` follows this clock. It is for calls to a search, not to a job."""
        if not self._simulated:
            return nullcontext()
        read = self.seconds
        return patch.multiple("time", time=read, monotonic=read, perf_counter=read)

    def storage(self) -> InMemoryStorage:
        """One whose trials are dated by this clock."""
        return _DatedStorage(self) if self._simulated else InMemoryStorage()


class _DatedStorage(InMemoryStorage):
    def __init__(self, clock: Clock) -> None:
        super().__init__()
        self._simulated_clock = clock

    def create_new_trial(self, study_id: int, template_trial: FrozenTrial | None = None) -> int:
        trial_id = super().create_new_trial(study_id, template_trial)
        self._date(self.get_trial(trial_id))
        return trial_id

    def set_trial_state_values(
        self, trial_id: int, state: TrialState, values: Sequence[float] | None = None
    ) -> bool:
        changed = super().set_trial_state_values(trial_id, state, values)
        if changed:
            self._date(self.get_trial(trial_id))
        return changed

    def _date(self, trial: FrozenTrial) -> None:
        now = datetime.fromtimestamp(self._simulated_clock.seconds())
        if trial.state == TrialState.RUNNING:
            trial.datetime_start = now
        elif trial.state.is_finished():
            trial.datetime_complete = now
