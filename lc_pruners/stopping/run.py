"""One trial, as the engine knows it."""

from __future__ import annotations

import math
from bisect import bisect_left
from collections.abc import Hashable, Mapping
from typing import Any

from lc_pruners.checkpoints import latest_checkpoint
from lc_pruners.curves import Curve, Status
from lc_pruners.stopping.decision import Decision


class Run:
    """A trial's reports, in the user's units and in order of step.

    Args:
        name: What the framework calls the trial.
        number: Its place in the order in which trials began.
    """

    def __init__(self, name: int | str, number: int) -> None:
        self.name = name
        self.number = number
        self.params: dict[str, Any] = {}
        self.steps: list[float] = []
        self.values: list[float] = []
        self.status: Status = "running"
        self.objective: float | None = None
        self.ended_at = 0.0
        # The stop that an adapter last gave this run.
        self.stop: Decision | None = None
        # Whatever was derived from the reports so far. Emptied when one of them changes.
        self.memo: dict[Hashable, Any] = {}

    def set_params(self, params: Mapping[str, Any]) -> None:
        self.params = dict(params)
        self.memo.clear()

    def report(self, step: float, value: float) -> None:
        """Add a report. One at or before the latest step rewinds the run to there."""
        if self.steps and step <= self.steps[-1]:
            self.rewind(step)
        self.steps.append(step)
        self.values.append(value)

    def rewind(self, step: float) -> None:
        """Forget the reports from `step` on."""
        kept = bisect_left(self.steps, step)
        del self.steps[kept:], self.values[kept:]
        self.memo.clear()

    def best_loss(self, sign: float) -> float:
        """The lowest finite report times `sign`, reading only those that are new."""
        seen, best = self.memo.get("best", (0, math.inf))
        for value in self.values[seen:]:
            if math.isfinite(value):
                best = min(best, sign * value)
        self.memo["best"] = len(self.values), best
        return best

    def checkpoint(self) -> int:
        """How many reports there were at the latest checkpoint."""
        return latest_checkpoint(len(self.steps))

    def curve(self) -> Curve:
        """All the reports of a run that has ended, or those up to its latest checkpoint."""
        count = self.checkpoint() if self.status == "running" else len(self.steps)
        key, curve = self.memo.get("curve", (None, None))
        if key != (count, self.status):
            self.memo["curve"] = (count, self.status), (curve := self.prefix(count))
        return curve

    def prefix(self, count: int) -> Curve:
        return Curve(
            self.values[:count],
            self.params,
            steps=self.steps[:count],
            status=self.status,
            name=str(self.name),
            objective=self.objective,
        )
