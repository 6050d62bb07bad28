"""MLflow's SQL store. It is queried directly: MLflow's own client writes to what it opens."""

from __future__ import annotations

import math
from collections import defaultdict
from typing import Any

import sqlalchemy as sa

from lc_pruners.curves import CurveSet
from lc_pruners.readers.choices import Wanted
from lc_pruners.readers.limits import check_size
from lc_pruners.readers.mlflow_runs import (
    TAGS,
    chosen_runs,
    is_read,
    logged_run,
    mlflow_curves,
    param_value,
)
from lc_pruners.readers.steps import Series

TABLES = {"experiments", "runs", "metrics", "params", "tags"}
# An infinity is stored as the largest float.
HUGE = 1.79e308


def read_tracking(connection: sa.Connection, wanted: Wanted) -> CurveSet:
    def select(table: str, columns: str) -> Any:
        return sa.select(*map(sa.column, columns.split())).select_from(sa.table(table))

    def rows(query: Any) -> Any:
        return connection.execution_options(yield_per=10_000).execute(query)

    run_id, key = sa.column("run_uuid", sa.String), sa.column("key", sa.String)
    active = sa.column("lifecycle_stage") != "deleted"
    experiments = dict(rows(select("experiments", "experiment_id name").where(active)).all())
    tags = defaultdict[str, dict[str, str]](dict)
    for run, name, text in rows(select("tags", "run_uuid key value").where(key.in_(TAGS))):
        tags[run][name] = text
    listed = select("runs", "run_uuid experiment_id name status start_time end_time").where(active)
    saved = {
        run: logged_run(run, experiments[row["experiment_id"]], row, tags[run])
        for row in rows(listed).mappings()
        if row["experiment_id"] in experiments and (run := row["run_uuid"])
    }
    sizes = defaultdict[str, dict[str, int]](dict)
    counted = select("metrics", "run_uuid key").add_columns(sa.func.count()).group_by(run_id, key)
    for run, name, size in (row for row in rows(counted) if row.run_uuid in saved):
        sizes[run][name], saved[run].sessions[0][name] = size, Series.empty()

    runs = chosen_runs(list(saved.values()), wanted.study)
    counts = [pair for run in runs for pair in sizes[run.key].items()]
    needed = {name for name, _ in counts if is_read(name, wanted)}
    check_size(reports=sum(size for name, size in counts if name in needed))
    own = run_id == sa.bindparam("run")
    params = select("params", "key value").where(own)
    reports = select("metrics", "key step value is_nan").where(own)
    if wanted.metric is not None:
        reports = reports.where(key.in_(sorted(needed)))
    # "+ 0" keeps SQLite from the index on key and time, which would scan all runs for each run.
    reports = reports.order_by(sa.column("timestamp", sa.Integer) + 0, sa.column("step"))
    for run in runs:
        (session,), which = run.sessions, {"run": run.key}
        run.params = {name: param_value(text) for name, text in connection.execute(params, which)}
        for name, step, value, is_nan in connection.execute(reports, which).all():
            steps, values = session[name]
            steps.append(step)
            values.append(math.nan if is_nan else value if abs(value) < HUGE else value * math.inf)
    return mlflow_curves(runs, wanted, [])
