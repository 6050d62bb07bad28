"""An experiment's one state, which the scheduler and the searcher share, and its stored form.

A trial's record is JSON. The scheduler keeps it in the trial's run metadata, which Ray saves with
each snapshot of the experiment, so the two always agree and no hook waits for remote storage.
"""

from __future__ import annotations

import math
from bisect import bisect_left
from collections.abc import Mapping, Sequence
from datetime import timedelta
from typing import Any

from lc_pruners.adapters.ray.objectives import Objectives
from lc_pruners.curves import Status
from lc_pruners.decision import from_fields, to_fields
from lc_pruners.stopping.controller import Controller
from lc_pruners.study.budget import Budget
from lc_pruners.study.run import Run
from lc_pruners.study.run_state import RunState
from lc_pruners.study.settings import Settings

# The version of a record.
FORMAT = 1
ITERATION = "training_iteration"
UNUSABLE = "a result could not be used, so its trial carries on"


class RayFeed:
    """Copies Ray's results into a controller's ledger. `seconds` is Ray's `time_budget_s`."""

    def __init__(
        self, settings: Settings, objectives: Objectives, time_attr: str, seconds: Any = None
    ) -> None:
        self.controller = Controller(settings, objectives.directions, "max_t", objectives.metrics)
        self.objectives, self.time_attr, self.ledger = objectives, time_attr, self.controller.ledger
        seconds = seconds.total_seconds() if isinstance(seconds, timedelta) else seconds
        self.ledger.budget = Budget(seconds=seconds or None)
        # Ray announces a retry only after the error, so these runs are closed at the next result.
        self.errored: set[int | str] = set()
        # Ray's `training_iteration` of each report. It alone shows how far a retry went back.
        self._iterations: dict[Run, list[float]] = {}
        # Each run's first step, and its training time by then.
        self._firsts: dict[Run, tuple[float, float]] = {}
        self._next_number, self._last_ending = 0, 0.0

    def open(self, name: str, params: Mapping[str, Any], number: int | None = None) -> Run:
        """The run of this name, with these parameters beside any that it had."""
        run = self.ledger.runs.get(name)
        number = self._next_number if number is None else number
        run = self.ledger.open(name, number, {**params, **(run.params if run else {})})
        self._next_number = max(self._next_number, run.number + 1)
        self._iterations.setdefault(run, [])
        return run

    def is_report(self, result: Mapping[str, Any]) -> bool:
        return self.objectives.reported_in(result) and result.get(self.time_attr) is not None

    def report(self, run: Run, result: Mapping[str, Any]) -> None:
        """Add a report. As in Optuna, a step that a trial repeats keeps its first value."""
        step, values = float(result[self.time_attr]), self.objectives.values(result)
        if not math.isfinite(step):
            raise ValueError(f"{self.time_attr} is {step}")
        self.close_errored()
        iteration, iterations = result.get(ITERATION, step), self._iterations[run]
        if iterations and iteration <= iterations[-1]:
            kept = bisect_left(iterations, iteration)
            for part in run.parts:
                part.rewind(part.steps[kept])
            del iterations[kept:]
        if not run.steps or step > run.steps[-1]:
            run.report_all(step, values)
            iterations.append(iteration)
        if self.ledger.budget.timed and (seconds := result.get("time_total_s")) is not None:
            first, then = self._firsts.setdefault(run, (step, seconds))
            if step > first and seconds > then:
                run.state.pace = (seconds - then) / (step - first)

    def finish(self, run: Run, result: Mapping[str, Any]) -> None:
        """End a run that Tune has completed. One with no reports may still have a result."""
        alone = not run.steps and self.objectives.reported_in(result)
        values = None
        with self.controller.guard(UNUSABLE):
            values = self.objectives.values(result) if alone else None
        self.end(run, "finished" if run.steps or values else "failed", values)

    def end(self, run: Run, status: Status, objectives: Sequence[float] | None = None) -> None:
        if not run.ended_at:
            self._last_ending += 1
        self.controller.end(run, status, run.ended_at or self._last_ending, objectives)

    def close_errored(self) -> None:
        for name in sorted(self.errored & self.ledger.running.keys(), key=str):
            self.end(self.ledger.runs[name], "failed")
        self.errored.clear()

    def record(self, run: Run) -> dict[str, Any]:
        objectives = None
        if run.objective is not None:
            parts = zip(self.ledger.parts, run.parts, strict=True)
            objectives = [ledger.objective.value(part.objective or 0.0) for ledger, part in parts]
        return {
            "format": FORMAT,
            "number": run.number,
            "params": run.params,
            "planned": bool(run.planned),
            "iterations": self._iterations[run],
            "steps": run.steps,
            "values": run.values,
            "others": [part.values for part in run.others],
            "objectives": objectives,
            "status": run.status,
            "ended_at": run.ended_at,
            "stop": to_fields(run.stop, "") if run.stop else {},
            "notes": run.state.to_stored(),
            "seconds_spent": self.ledger.budget.seconds_spent,
        }

    def load(self, name: str, record: Mapping[str, Any]) -> Run:
        """Take in all of a record but its status. Earlier versions lack some keys."""
        if record.get("format", FORMAT) > FORMAT:
            raise ValueError(f"its state has format {record['format']}; upgrade lc_pruners")
        run = self.open(name, record["params"], record.get("number"))
        if record.get("planned"):
            run.planned = dict(run.params)
        run.state = RunState.from_stored(record.get("notes", {}))
        self.ledger.budget.resume(record.get("seconds_spent", 0.0))
        self._last_ending = max(self._last_ending, record["ended_at"])
        if run.status == "running":
            self._iterations[run] = list(record.get("iterations", record["steps"]))
            run.stop, run.ended_at = from_fields(record["stop"], ""), record["ended_at"]
            columns = record["steps"], record["values"], *record.get("others", ())
            # At a retry these are the run's own lists, which the first report rewinds.
            for step, *values in list(zip(*columns, strict=True)):
                run.report_all(step, values)
        return run
