"""MLflow's runs as curves, whichever store held them."""

from __future__ import annotations

from dataclasses import dataclass, field

from lc_pruners.curves import Status
from lc_pruners.readers.cells import as_param
from lc_pruners.readers.logged_runs import LoggedRun, new_session, of_study

# In the order of the numbers, from 1, by which the file store knows them.
STATUSES: dict[str, Status] = {
    "RUNNING": "running",
    "SCHEDULED": "running",
    "FINISHED": "finished",
    "FAILED": "failed",
    "KILLED": "stopped",
}
NAME, PARENT = "mlflow.runName", "mlflow.parentRunId"
TAGS = (NAME, PARENT)


@dataclass
class SavedRun:
    """Times are in milliseconds."""

    key: str
    experiment: str
    name: str | None
    status: str
    start: float | None
    end: float | None
    has_metrics: bool
    tags: dict[str, str] = field(default_factory=dict)


def chosen_runs(saved: list[SavedRun], study: str | None) -> list[LoggedRun]:
    """The runs with metrics in one experiment, or under one parent, with nothing logged yet."""
    names = {run.key: run.name or run.tags.get(NAME) or run.key for run in saved}
    runs = []
    for run in (run for run in saved if run.has_metrics):
        parent, start = run.tags.get(PARENT), (run.start or 0) / 1000
        runs.append(
            LoggedRun(
                names[run.key],
                run.key,
                run.experiment,
                groups={names.get(parent or "", "")},
                parent=parent,
                sessions=[new_session()],
                spans=[(start, run.end / 1000 if run.end and start else start)],
                status=STATUSES.get(run.status),
            )
        )
    return of_study(runs, study) if runs else []


def param_value(text: str) -> object:
    """MLflow keeps every parameter as text."""
    return None if text == "None" else as_param(text, None)
