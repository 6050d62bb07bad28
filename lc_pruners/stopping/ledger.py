"""The trials of one study, and what follows from those that finished."""

from __future__ import annotations

import math
from bisect import insort
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from lc_pruners.curves import SIGNS, Direction, JudgeBy, Status
from lc_pruners.stopping import standings
from lc_pruners.stopping.horizon import TOLERANCE, Horizons
from lc_pruners.stopping.run import Run
from lc_pruners.stopping.settings import Settings, blaming
from lc_pruners.stopping.standings import Result

# How many finished trials, the earliest, are compared with `max_step`.
CHECKED = 9


@dataclass(frozen=True)
class Outlook:
    """What the finished trials imply. It changes only when another finishes."""

    judge_by: JudgeBy
    # Whether a trial whose best report beats the bar may already have won.
    records_count: bool
    reversed: bool
    # Whether too few have finished to trust that reports and objective improve the same way.
    direction_in_doubt: bool
    ranked: list[Result]
    bar: Result | None
    horizons: Horizons | None


class Ledger:
    """Every trial that an adapter has told us of.

    Args:
        direction: Of the study's objective. The reports share it unless the settings say otherwise.
    """

    def __init__(self, settings: Settings, direction: Direction) -> None:
        self.settings = settings
        self.direction = settings.direction or direction
        self.sign = SIGNS[self.direction]
        self._objective_sign = SIGNS[direction]
        self.runs: dict[int | str, Run] = {}
        self.running: dict[int | str, Run] = {}
        # Runs with a finite report, in the order in which they ended.
        self.ended: list[Run] = []
        self.n_finished = 0
        self._n_ended_with_reports = 0
        self._completed: list[Run] = []
        self._results: list[Result] = []
        self._outlook: Outlook | None = None
        self._too_small: bool | None = None

    def open(self, name: int | str, number: int, params: Mapping[str, Any]) -> Run:
        """The run of this name, begun now if it is new. Parameters may be added later."""
        run = self.runs.get(name)
        if run is None:
            run = self.runs[name] = self.running[name] = Run(name, number)
        if len(params) != len(run.params):
            run.set_params(params)
        return run

    def close(
        self,
        run: Run,
        status: Status,
        ended_at: float,
        objective: float | None = None,
        feasible: bool = True,
    ) -> None:
        """Record how a run ended. A second call for the same run changes nothing."""
        if self.running.pop(run.name, None) is None:
            return
        run.status, run.ended_at, run.objective = status, ended_at, objective
        run.memo.clear()
        self.n_finished += status == "finished"
        self._n_ended_with_reports += bool(run.steps)
        if not any(map(math.isfinite, run.values)):
            return
        insort(self.ended, run, key=_end_order)
        if status != "finished":
            return
        self._outlook = self._too_small = None
        if any(map(math.isfinite, run.values[-2:])):
            insort(self._completed, run, key=_end_order)
        if feasible and (objective is None or math.isfinite(objective)):
            result = standings.result_of(run, self.direction, self._objective_sign)
            insort(self._results, result, key=lambda r: _end_order(r.run))
        else:
            # Its curve still teaches, but no predictor should take it for the incumbent.
            run.status = "stopped"

    def n_reporting(self) -> int:
        """How many trials have reported so far."""
        return self._n_ended_with_reports + sum(bool(run.steps) for run in self.running.values())

    @property
    def outlook(self) -> Outlook:
        if self._outlook is None:
            settings, results = self.settings, self._results
            told = settings.judge_by
            known = standings.infer_judge_by(results) if told == "auto" else told
            judge_by = known or "last"
            ranked = standings.rank(results, judge_by)
            self._outlook = Outlook(
                judge_by=judge_by,
                records_count=known != "last",
                reversed=settings.direction is None and standings.looks_reversed(results),
                direction_in_doubt=settings.direction is None and standings.in_doubt(results),
                ranked=ranked,
                bar=standings.bar_setter(ranked, judge_by, settings.top_k),
                horizons=Horizons(self._completed) if self._completed else None,
            )
        return self._outlook

    def horizon(self, run: Run) -> float | None:
        """The step at which a run ends, or would have, if that can be known."""
        if self.settings.max_step is not None and not self.max_step_too_small():
            # With steps counted from 0, users give the number of steps as often as the last one.
            first = self._completed[0] if self._completed else None
            counted = first and first.steps[0] == 0 and first.steps[-1] + 1 == self._given(first)
            return self._given(run) - bool(counted)
        horizons = self.outlook.horizons
        if horizons is None:
            return None
        if run.status == "running":
            return horizons.end_of(run)
        known_to, end = run.memo.get("end", (None, None))
        if known_to is not horizons:
            run.memo["end"] = horizons, (end := horizons.end_of(run))
        return end

    def max_step_too_small(self) -> bool:
        """Whether most finished runs went well past it, so that their scores are not its own."""
        if self.settings.max_step is None:
            return False
        if self._too_small is None:
            runs = [run for run in self._completed[:CHECKED] if len(run.steps) > 1]
            self._too_small = 2 * sum(map(self._outran, runs)) > len(runs)
        return self._too_small

    def at_last_step(self, run: Run) -> bool:
        """Whether the latest report is known to be the run's last."""
        if self.settings.max_step is None:
            horizons = self.outlook.horizons
            return horizons is not None and horizons.may_end(run)
        # No further report fits; or steps count from 0, and `max_step` is how many there are.
        step, horizon = run.steps[-1], self._given(run)
        gap = step - run.steps[-2] if len(run.steps) > 1 else 0.0
        return step + gap > horizon or step + (run.steps[0] == 0) >= horizon

    def _outran(self, run: Run) -> bool:
        # One report past the end is usual where steps are seconds.
        return run.steps[-2] > TOLERANCE * self._given(run)

    def _given(self, run: Run) -> float:
        max_step = self.settings.max_step
        if "max_step" not in run.memo:
            with blaming("max_step"):
                given = max_step(run.params) if callable(max_step) else max_step
                run.memo["max_step"] = float(given)  # type: ignore[arg-type]
        return run.memo["max_step"]


def _end_order(run: Run) -> tuple[float, int]:
    return run.ended_at, run.number
