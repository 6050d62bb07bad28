"""MLflow's runs as curves, whichever store held them."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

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


def logged_run(
    key: str, experiment: str, fields: Mapping[str, Any], tags: Mapping[str, str]
) -> LoggedRun:
    """A run with nothing logged yet. `fields` are named as in the SQL store's table of runs."""
    start, end = (fields["start_time"] or 0) / 1000, (fields["end_time"] or 0) / 1000
    return LoggedRun(
        fields["name"] or tags.get(NAME) or key,
        key,
        experiment,
        parent=tags.get(PARENT),
        sessions=[new_session()],
        spans=[(start, end if end and start else start)],
        status=STATUSES.get(fields["status"]),
    )


def chosen_runs(runs: list[LoggedRun], study: str | None) -> list[LoggedRun]:
    """The runs that name a metric, in one experiment or under one parent."""
    names = {run.key: run.name for run in runs}
    for run in runs:
        run.groups = {names.get(run.parent or "", "")}
    return of_study([run for run in runs if any(run.sessions)], study)


def param_value(text: str) -> object:
    """MLflow keeps every parameter as text."""
    return None if text == "None" else as_param(text, None)
