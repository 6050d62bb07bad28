"""The facts of one study: what each trial reported, and how it ended."""

from __future__ import annotations

import math
from bisect import bisect_left, insort
from collections.abc import Collection, Mapping, Sequence
from itertools import islice, pairwise
from typing import Any

from lc_pruners.curves import Curve, Status, origin_of
from lc_pruners.decision import Decision
from lc_pruners.predictors.rungs import latest_rung
from lc_pruners.study.budget import Budget
from lc_pruners.study.run_state import RunState


class Run:
    """A trial's reports, in the user's units and in order of step.

    Args:
        name: What the framework calls the trial.
        number: Its place in the order in which trials began.
    """

    def __init__(self, name: int | str, number: int) -> None:
        self.name, self.number = name, number
        self.params: dict[str, Any] = {}
        # The values that a sampler has ready for it.
        self.planned: dict[str, Any] = {}
        # The parameters that the user fixed, by enqueuing it or in `points_to_evaluate`.
        self.given: dict[str, Any] = {}
        self.steps: list[float] = []
        self.values: list[float] = []
        # Of the finite reports.
        self.first, self.lowest, self.highest = math.nan, math.inf, -math.inf
        # Counts the changes other than a further report.
        self.revision = 0
        self._curves: tuple[int, dict[int, Curve]] = 0, {}
        self.status: Status = "running"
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
        self.steps.append(step)
        self.values.append(value)
        if math.isfinite(value):
            self.first = value if self.lowest == math.inf else self.first
            self.lowest, self.highest = min(self.lowest, value), max(self.highest, value)

    def report_all(self, step: float, values: Sequence[float]) -> None:
        """Add a report of each objective."""
        for part, value in zip(self.parts, values, strict=True):
            part.report(step, value)

    def update(self, reports: dict[Any, float]) -> None:
        """Take in what is new among all the run's reports, which are in the order made."""
        n_new = len(reports) - len(self.steps)
        if n_new > 0:
            # Another thread may be reporting; `list` reads a dictionary in one go.
            tail = list(islice(reversed(reports.items()), n_new + 1))[::-1]
            in_order = all(a[0] < b[0] for a, b in pairwise(tail))
            if not (in_order and self.steps and tail[0][0] == self.steps[-1]):
                self.rewind(-math.inf)
                tail = sorted(reports.copy().items())
            for step, value in tail[bool(self.steps) :]:
                self.report(step, value)

    def rewind(self, step: float) -> None:
        """Forget the reports from `step` on."""
        kept = bisect_left(self.steps, step)
        del self.steps[kept:], self.values[kept:]
        finite = list(filter(math.isfinite, self.values))
        self.lowest, self.highest = min(finite, default=math.inf), max(finite, default=-math.inf)
        self.revision += 1

    def curve(self, count: int | None = None) -> Curve:
        """Its first reports: by default all, or while it runs those up to a rung.

        The same reports give the same object, so that a curve can key a cache.
        """
        if count is None:
            count = latest_rung(len(self.steps)) if self.status == "running" else len(self.steps)
        if self._curves[0] != self.revision:
            self._curves = self.revision, {}
        if count not in (curves := self._curves[1]):
            # A run that cannot win still teaches, but no predictor should take it for the best.
            status = "stopped" if self.status == "finished" and not self.can_win else self.status
            about: Any = {"status": status, "name": str(self.name), "objective": self.objective}
            curves[count] = Curve(
                self.values[:count], self.params, steps=self.steps[:count], **about
            )
        return curves[count]

    def value_at(self, share: float, horizon: float) -> float:
        """The first report from this share of the way to `horizon` on, or else the last."""
        origin = origin_of(self.steps)
        step = origin + (share - 1e-9) * (horizon - origin)
        return self.values[min(bisect_left(self.steps, step), len(self.steps) - 1)]

    def best_loss(self, sign: float) -> float:
        return self.lowest if sign > 0 else -self.highest

    @property
    def cut_short(self) -> bool:
        """Whether it has a real stop, and has made no report since."""
        stop = self.stop
        return stop is not None and not stop.dry_run and [stop.step] == self.steps[-1:]

    @property
    def can_win(self) -> bool:
        return self.feasible and (self.objective is None or math.isfinite(self.objective))


class Ledger:
    """Every trial that an adapter has told us of. Each further objective has one in `others`."""

    def __init__(self, ignored: Collection[int | str] = (), objectives: int = 1) -> None:
        self._ignored = ignored
        # Unlimited, unless `optimize` or Ray's `time_budget_s` says otherwise.
        self.budget = Budget()
        self.others: list[Ledger] = [Ledger(ignored) for _ in range(objectives - 1)]
        self.runs: dict[int | str, Run] = {}
        self.running: dict[int | str, Run] = {}
        # Runs with a finite report, in the order in which they ended.
        self.ended: list[Run] = []
        self.finished: list[Run] = []
        self.n_finished = 0
        self._n_ended_with_reports = 0

    def open(self, name: int | str, number: int, params: Mapping[str, Any]) -> Run:
        """The run of this name, begun now if it is new. Parameters may be added later."""
        run = self.runs.get(name)
        if run is None:
            run = self.runs[name] = self.running[name] = Run(name, number)
            run.left_out = name in self._ignored
        if len(params) != len(run.params):
            run.params = dict(params)
            run.revision += 1
        if self.others:
            run.others = [ledger.open(name, number, params) for ledger in self.others]
        return run

    def close(
        self, run: Run, status: Status, ended_at: float, objectives: Sequence[float] | None
    ) -> None:
        """Record how a run ended. A second call for the same run changes nothing."""
        if self.running.pop(run.name, None) is None:
            return
        for i, (ledger, part) in enumerate(zip(self.others, run.others, strict=True), 1):
            ledger.close(part, status, ended_at, objectives and objectives[i:])
        run.status, run.ended_at = status, ended_at
        run.objective = objectives[0] if objectives else None
        run.revision += 1
        self.n_finished += status == "finished"
        self._n_ended_with_reports += bool(run.steps)
        if run.lowest < math.inf:
            for runs in (self.ended, self.finished)[: 1 + (status == "finished")]:
                insort(runs, run, key=lambda other: (other.ended_at, other.number))

    def n_reporting(self) -> int:
        """How many trials have reported so far."""
        return self._n_ended_with_reports + sum(bool(run.steps) for run in self.running.values())

    def progress(self) -> dict[str, int]:
        """How many reports each running trial has made."""
        return {str(name): len(run.steps) for name, run in self.running.items() if run.steps}
