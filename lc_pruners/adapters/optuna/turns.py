"""Workers that ask at the same moment take turns, so that each sees the plans before its own."""

from __future__ import annotations

import time
from collections.abc import Collection

from optuna import Study

from lc_pruners.adapters.optuna.feed import OptunaFeed
from lc_pruners.study.run import Run

# The storage is read again after this many seconds, up to this many times without any news. A
# worker that takes longer may have been killed, or be loading its data.
INTERVAL, MOST_READS = 0.01, 100


class Turns:
    """The order is that of the trials' numbers, and plans are exchanged through the storage."""

    def __init__(self, feed: OptunaFeed) -> None:
        self._feed = feed
        # Trials that are planned under this feed's lock, and those that were waited for in vain.
        self._not_awaited: set[int] = set()

    def add_own(self, number: int) -> None:
        self._not_awaited.add(number)

    def wait(self, study: Study, number: int, names: Collection[str]) -> None:
        """Until other workers' earlier trials have values for these parameters. Hold no lock."""
        awaited: set[int] = set()
        reads = 0
        while reads < MOST_READS:
            with self._feed.lock:
                self._feed.sync(study)
                running = self._feed.controller.ledger.running.values()
                now = {run.number for run in running if run.number < number and _lacks(run, names)}
                now -= self._not_awaited
            if not now:
                return
            reads = reads + 1 if now == awaited else 0
            awaited = now
            time.sleep(INTERVAL)
        self._not_awaited |= awaited


def _lacks(run: Run, names: Collection[str]) -> bool:
    known = run.planned | run.params | run.given
    return not run.steps and any(name not in known for name in names)
