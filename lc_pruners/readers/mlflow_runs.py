"""MLflow's runs as curves, whichever store held them."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from lc_pruners.curves import CurveSet, Status
from lc_pruners.readers.cells import as_param
from lc_pruners.readers.choices import Wanted
from lc_pruners.readers.logged_runs import LoggedRun, as_curves, is_needed, new_session, of_study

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
# After early stopping, autolog logs one of these, and then the best scores once more. They come
# this many steps past it: 1 with XGBoost and Keras, and 0 with LightGBM, which counts from 1.
STOPS = {"stopped_iteration": (0, 1), "stopped_epoch": (1,)}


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
        status_known=fields["status"] != "FAILED",
    )


def chosen_runs(runs: list[LoggedRun], study: str | None) -> list[LoggedRun]:
    """The runs that name a metric, in one experiment or under one parent."""
    names = {run.key: run.name for run in runs}
    for run in runs:
        run.groups = {names.get(run.parent or "", "")}
    return of_study([run for run in runs if any(run.sessions)], study)


def is_read(name: str, wanted: Wanted) -> bool:
    return name in STOPS or is_needed(name, wanted)


def mlflow_curves(runs: list[LoggedRun], wanted: Wanted, skipped: list[str]) -> CurveSet:
    """The scores that autolog repeats after a stop are the run's results, and no reports."""
    for run in runs:
        (session,) = run.sessions
        stops = [
            (stop, STOPS[name])
            for name in STOPS
            if name in session
            for stop in session[name].values
        ]
        after = {stop + gap for stop, gaps in stops for gap in gaps}
        for name, (steps, values) in session.items() if after else ():
            row = steps.index(max(steps)) if steps else None
            if row and steps[row] in after and values.count(values[row]) > 1:
                _, run.results[name] = steps.pop(row), values.pop(row)
    return as_curves(runs, wanted, skipped)


def param_value(text: str) -> object:
    """MLflow keeps every parameter as text."""
    return None if text == "None" else as_param(text, None)
