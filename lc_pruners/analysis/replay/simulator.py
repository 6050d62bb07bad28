"""The one simulator: workers that take trials in turn, on a clock of their own."""

from __future__ import annotations

import heapq
from collections.abc import Iterable, Iterator, Sequence


def simulate(trials: Iterable[Iterator[bool]], workers: int, paces: Sequence[float]) -> list[float]:
    """Run a trial for each of `paces`, its time for a step, and give the times at which they end.

    A trial begins when it is taken from `trials`. At each step it says whether it goes on.
    """
    waiting, now = iter(trials), 0.0
    ends: list[float] = []
    events: list[tuple[float, int, Iterator[bool]]] = []
    while events or len(ends) < len(paces):
        while len(events) < workers and (number := len(ends)) < len(paces):
            heapq.heappush(events, (now + paces[number], number, next(waiting)))
            ends.append(now)
        now, number, trial = heapq.heappop(events)
        ends[number] = now
        if next(trial, False):
            heapq.heappush(events, (now + paces[number], number, trial))
    return ends
