"""MLflow's SQL store. It is queried directly: MLflow's own client writes to what it opens."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any

import sqlalchemy as sa

from lc_pruners.curves import CurveSet
from lc_pruners.readers.limits import check_size
from lc_pruners.readers.logged_runs import as_curves, is_needed
from lc_pruners.readers.mlflow_runs import TAGS, SavedRun, chosen_runs, param_value

TABLES = {"experiments", "runs", "metrics", "params", "tags"}
# An infinity is stored as the largest float.
HUGE = 1.79e308
# Keeps a query under every database's limit on its parameters.
BATCH = 500


def read_tracking(connection: sa.Connection, metric: str | None, study: str | None) -> CurveSet:
    def select(table: str, columns: str) -> Any:
        return sa.select(*map(sa.column, columns.split())).select_from(sa.table(table))

    def rows(query: Any) -> Any:
        return connection.execution_options(yield_per=10_000).execute(query)

    run_id, key = sa.column("run_uuid", sa.String), sa.column("key", sa.String)
    active = sa.column("lifecycle_stage") != "deleted"
    experiments = dict(rows(select("experiments", "experiment_id name").where(active)).all())
    sizes: dict[str, dict[str, int]] = {}
    counted = select("metrics", "run_uuid key").add_columns(sa.func.count()).group_by(run_id, key)
    for run, name, size in rows(counted):
        sizes.setdefault(run, {})[name] = size
    listed = select("runs", "run_uuid experiment_id name status start_time end_time").where(active)
    saved = {
        run: SavedRun(run, experiments[experiment], name, status, start, end, run in sizes)
        for run, experiment, name, status, start, end in rows(listed)
        if experiment in experiments
    }
    for run, name, text in rows(select("tags", "run_uuid key value").where(key.in_(TAGS))):
        if run in saved:
            saved[run].tags[name] = text

    runs = {run.key: run for run in chosen_runs(list(saved.values()), study)}
    names = {name for run in runs for name in sizes[run]}
    needed = {name for name in names if is_needed(name, metric)}
    check_size(reports=sum(n for run in runs for name, n in sizes[run].items() if name in needed))
    for batch in _batches(list(runs)):
        for run, name, text in rows(
            select("params", "run_uuid key value").where(run_id.in_(batch))
        ):
            runs[run].params[name] = param_value(text)
    reports = select("metrics", "key step value is_nan").where(run_id == sa.bindparam("run"))
    if needed != names:
        reports = reports.where(key.in_(sorted(needed)))
    # "+ 0" keeps SQLite from the index on key and time, which would scan all runs for each run.
    reports = reports.order_by(sa.column("timestamp", sa.Integer) + 0, sa.column("step"))
    for run, logged in runs.items():
        (session,) = logged.sessions
        series = {name: session[name] for name in sizes[run]}
        for name, step, value, is_nan in connection.execute(reports, {"run": run}).all():
            steps, values = series.get(name) or session[name]
            steps.append(step)
            values.append(math.nan if is_nan else value if abs(value) < HUGE else value * math.inf)
    return as_curves(list(runs.values()), metric, [])


def _batches(keys: list[str]) -> Iterator[list[str]]:
    return (keys[start : start + BATCH] for start in range(0, len(keys), BATCH))
