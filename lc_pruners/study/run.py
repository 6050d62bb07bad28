"""The facts of one trial."""

from __future__ import annotations

import math
from bisect import bisect_left
from collections.abc import Sequence
from itertools import islice, pairwise
from typing import Any

from lc_pruners.curves import Curve, Status, origin_of
from lc_pruners.decision import Decision
from lc_pruners.predictors.rungs import latest_rung
from lc_pruners.study.orientation import Orientation
from lc_pruners.study.run_state import RunState


class Run:
    """A trial's reports in order of step, and how it ended.

    Args:
        name: What the framework calls the trial.
        number: Its place in the order in which trials began.
        orientation: Of its reports.
    """

    def __init__(self, name: int | str, number: int, orientation: Orientation) -> None:
        self.name, self.number = name, number
        self._orientation = orientation
        self.params: dict[str, Any] = {}
        # The values that our sampler proposed for it. An adapter stores them.
        self.planned: dict[str, Any] = {}
        # The parameters that the user fixed, by enqueuing it or in `points_to_evaluate`.
        self.given: dict[str, Any] = {}
        self.steps: list[float] = []
        self.losses: list[float] = []
        # The reports as they were made, to be stored or given to a predictor.
        self.values: list[float] = []
        # Of the finite losses.
        self.first, self.lowest, self.highest = math.nan, math.inf, -math.inf
        # Counts the changes other than a further report.
        self.revision = 0
        self._curves: dict[int, Curve] = {}
        self._curves_revision = 0
        self.status: Status = "running"
        # As a loss.
        self.objective: float | None = None
        # It is feasible if none of these is above 0.
        self.constraints: dict[str, float] = {}
        self.feasible = True
        # Whether the user ignores it, or a retry has taken its place.
        self.left_out = False
        # How many of its reports were made by the trial that it resumed.
        self.inherited = 0
        self.began_at = self.ended_at = 0.0
        # Its latest stop, and what else is remembered of it. An adapter stores both.
        self.stop: Decision | None = None
        self.state = RunState()
        # With several objectives this run holds the first one's reports, and these the others'.
        self.others: list[Run] = []

    @property
    def parts(self) -> list[Run]:
        """One for each objective."""
        return [self, *self.others]

    def report(self, step: float, value: float) -> None:
        """Add a report. One at or before the latest step rewinds the run to there."""
        if self.steps and step <= self.steps[-1]:
            self.rewind(step)
        loss = self._orientation.loss(value)
        self.steps.append(step)
        self.values.append(value)
        self.losses.append(loss)
        if math.isfinite(loss):
            if not self.has_finite_report:
                self.first = loss
            self.lowest, self.highest = min(self.lowest, loss), max(self.highest, loss)

    def report_all(self, step: float, values: Sequence[float]) -> None:
        """Add a report of each objective."""
        for part, value in zip(self.parts, values, strict=True):
            part.report(step, value)

    def update(self, reports: dict[Any, float]) -> None:
        """Take in what is new among all the run's reports, which are in the order made."""
        n_new = len(reports) - len(self.steps)
        if n_new <= 0:
            return
        # Another thread may be reporting; `list` reads a dictionary in one go.
        tail = list(islice(reversed(reports.items()), n_new + 1))[::-1]
        in_order = all(a[0] < b[0] for a, b in pairwise(tail))
        if in_order and self.steps and tail[0][0] == self.steps[-1]:
            new = tail[1:]
        else:
            self.rewind(-math.inf)
            new = sorted(reports.copy().items())
        for step, value in new:
            self.report(step, value)

    def rewind(self, step: float) -> None:
        """Forget the reports from `step` on."""
        kept = bisect_left(self.steps, step)
        del self.steps[kept:], self.values[kept:], self.losses[kept:]
        finite = list(filter(math.isfinite, self.losses))
        self.lowest, self.highest = min(finite, default=math.inf), max(finite, default=-math.inf)
        self.revision += 1

    @property
    def n_read(self) -> int:
        """How many of its reports other trials learn from: while it runs, those up to a rung."""
        if self.status == "running":
            return latest_rung(len(self.steps))
        return len(self.steps)

    def curve(self, count: int | None = None) -> Curve:
        """Its first reports, by default `n_read`, for a predictor.

        The same reports give the same object, so that a curve can key a cache.
        """
        if count is None:
            count = self.n_read
        if self._curves_revision != self.revision:
            self._curves, self._curves_revision = {}, self.revision
        if count not in self._curves:
            status = self.status
            if status == "finished" and not self.feasible:
                # It still teaches, but no predictor should take it for the best.
                status = "stopped"
            self._curves[count] = Curve(
                self.values[:count],
                self.params,
                steps=self.steps[:count],
                status=status,
                name=str(self.name),
            )
        return self._curves[count]

    def loss_at(self, share: float, horizon: float) -> float:
        """The first loss from this share of the way to `horizon` on, or else the last."""
        origin = origin_of(self.steps)
        step = origin + (share - 1e-9) * (horizon - origin)
        return self.losses[min(bisect_left(self.steps, step), len(self.steps) - 1)]

    @property
    def has_finite_report(self) -> bool:
        return self.lowest < math.inf

    @property
    def cut_short(self) -> bool:
        """Whether it has a real stop, and has made no report since."""
        stop = self.stop
        return stop is not None and not stop.dry_run and [stop.step] == self.steps[-1:]
