"""Copies Ray's results into a ledger, and keeps a record of each trial for `Tuner.restore`.

The record is JSON in the trial's run metadata. Ray saves that with each snapshot of the experiment,
through its own filesystem object, so the two always agree and no hook waits for remote storage.
"""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from lc_pruners.curves import Status
from lc_pruners.decision import from_fields, to_fields
from lc_pruners.stopping.controller import Controller
from lc_pruners.study.ledger import Run
from lc_pruners.study.run_state import RunState

if TYPE_CHECKING:
    from ray.tune.experiment import Trial

# The record's name in the run metadata, and its version.
RECORD = "lc_pruners"
FORMAT = 1


class RayFeed:
    def __init__(self, controller: Controller) -> None:
        self._controller, self._ledger = controller, controller.ledger
        # Ray's `training_iteration` of each report. It alone shows how far a retry went back.
        self._iterations: dict[int | str, list[float]] = {}
        # Ray announces a retry only after the error, so a run is closed at the next result.
        self._errored: set[str] = set()
        # Counts beginnings and endings, to give their order.
        self._clock = 0

    def begin(self, name: str, params: Mapping[str, Any]) -> Run:
        self._iterations[name] = []
        return self._ledger.open(name, self._tick(), params)

    def report(self, run: Run, iteration: float, step: float, values: list[float]) -> None:
        """Add a report. As in Optuna, a step that a trial repeats keeps its first value."""
        self.close_errored()
        iterations = self._iterations[run.name]
        if iterations and iteration <= iterations[-1]:
            kept = bisect_left(iterations, iteration)
            for part in run.parts:
                part.rewind(part.steps[kept])
            del iterations[kept:]
        if not run.steps or step > run.steps[-1]:
            run.report_all(step, values)
            iterations.append(iteration)

    def end(self, run: Run, status: Status) -> None:
        self._controller.end(run, status, self._tick())

    def note_error(self, name: str) -> None:
        self._errored.add(name)

    def close_errored(self) -> None:
        for name in sorted(self._errored & self._ledger.running.keys()):
            self.end(self._ledger.runs[name], "failed")
        self._errored.clear()

    def save(self, trial: Trial, run: Run) -> None:
        record = {
            "format": FORMAT,
            "number": run.number,
            "params": run.params,
            "iterations": self._iterations[run.name],
            "steps": run.steps,
            "values": run.values,
            "others": [part.values for part in run.others],
            "status": run.status,
            "ended_at": run.ended_at,
            "stop": to_fields(run.stop, "") if run.stop else {},
            "notes": run.state.to_stored(),
        }
        setattr(trial.run_metadata, RECORD, record)

    def add(self, trial: Trial) -> None:
        """Take in a trial that is new, retried, or restored with its record."""
        name = trial.trial_id
        self._errored.discard(name)
        record = getattr(trial.run_metadata, RECORD, None)
        if record is None or name in self._ledger.runs:
            return
        if record["format"] > FORMAT:
            raise ValueError(f"its state has format {record['format']}; upgrade lc_pruners")
        run = self._ledger.open(name, record["number"], record["params"])
        self._iterations[name] = list(record["iterations"])
        self._clock = max(self._clock, record["number"], int(record["ended_at"]))
        replay(run, record)
        run.stop = from_fields(record["stop"], "")
        run.state = RunState.from_stored(record.get("notes", {}))
        if trial.status == trial.ERROR:
            self.note_error(name)
        elif trial.status == trial.TERMINATED:
            # A time budget, or a stopper of the whole experiment, ends trials without telling us.
            status: Status = "stopped" if record["status"] == "running" else record["status"]
            self._controller.end(run, status, record["ended_at"])

    def _tick(self) -> int:
        self._clock += 1
        return self._clock


def replay(run: Run, record: Mapping[str, Any]) -> None:
    """Give a new run the reports of its record."""
    columns = record["steps"], record["values"], *record.get("others", ())
    for step, *values in zip(*columns, strict=True):
        run.report_all(step, values)
