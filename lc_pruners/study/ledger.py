"""The facts of one study: what each trial reported, and how it ended."""

from __future__ import annotations

import math
from bisect import insort
from collections.abc import Mapping, Sequence
from typing import Any

from lc_pruners.curves import Direction, Status
from lc_pruners.study.budget import Budget
from lc_pruners.study.orientation import Orientation
from lc_pruners.study.run import Run
from lc_pruners.study.settings import Settings


class Ledger:
    """Every trial that an adapter has told us of. Values become losses as they are entered.

    Args:
        directions: Of the study's objectives. Each after the first has a ledger in `others`.

    Attributes:
        objective: The orientation of the objective.
        reports: That of the reports, which is the same unless the settings say otherwise.
        ended: The runs with a finite report, in the order in which they ended.
        finished: Those of them that ran to their end.
    """

    def __init__(self, settings: Settings, directions: Sequence[Direction]) -> None:
        self._ignored = settings.ignore
        self.objective = Orientation(directions[0])
        self.reports = Orientation(settings.direction or directions[0])
        # Unlimited, unless `optimize` or Ray's `time_budget_s` says otherwise.
        self.budget = Budget()
        self.others: list[Ledger] = [Ledger(settings, [one]) for one in directions[1:]]
        self.runs: dict[int | str, Run] = {}
        self.running: dict[int | str, Run] = {}
        self.ended: list[Run] = []
        self.finished: list[Run] = []
        self.n_finished = self.n_left_out = 0
        self._n_ended_with_reports = 0

    @property
    def parts(self) -> list[Ledger]:
        """One for each objective."""
        return [self, *self.others]

    def open(self, name: int | str, number: int, params: Mapping[str, Any]) -> Run:
        """The run of this name, begun now if it is new. Parameters may be added later."""
        run = self.runs.get(name)
        if run is None:
            run = self.runs[name] = self.running[name] = Run(name, number, self.reports)
            run.left_out = name in self._ignored
        if len(params) != len(run.params):
            run.params = dict(params)
            run.revision += 1
        if self.others:
            run.others = [ledger.open(name, number, params) for ledger in self.others]
        return run

    def leave_out(self, run: Run) -> None:
        """From now on the run neither sets the bar nor informs a model."""
        for ledger, part in zip(self.parts, run.parts, strict=True):
            if not part.left_out:
                part.left_out = True
                ledger.n_left_out += 1

    def close(
        self, run: Run, status: Status, ended_at: float, objectives: Sequence[float] | None
    ) -> None:
        """Record how a run ended. A second call for the same run changes nothing.

        A run whose objective is not finite has failed, though its framework calls it complete.
        """
        if run.name not in self.running:
            return
        if objectives and status == "finished" and not all(map(math.isfinite, objectives)):
            status = "failed"
        for j, (ledger, part) in enumerate(zip(self.parts, run.parts, strict=True)):
            part.status, part.ended_at = status, ended_at
            if objectives:
                part.objective = ledger.objective.loss(objectives[j])
            ledger._enter_ending(part)

    def _enter_ending(self, run: Run) -> None:
        del self.running[run.name]
        run.revision += 1
        if run.steps:
            self._n_ended_with_reports += 1
        if run.has_finite_report:
            insort(self.ended, run, key=order_of_ending)
        if run.status == "finished":
            self.n_finished += 1
            if run.has_finite_report:
                insort(self.finished, run, key=order_of_ending)

    def n_reporting(self) -> int:
        """How many trials have reported so far."""
        return self._n_ended_with_reports + sum(bool(run.steps) for run in self.running.values())

    def progress(self) -> dict[str, int]:
        """How many reports each running trial has made."""
        return {str(name): len(run.steps) for name, run in self.running.items() if run.steps}


def order_of_ending(run: Run) -> tuple[float, int]:
    return run.ended_at, run.number
