"""Optuna's SQL storages. They are queried directly: `RDBStorage` writes to what it opens."""

from __future__ import annotations

import json
import math
from array import array
from datetime import datetime, timezone
from typing import Any

import sqlalchemy as sa

from lc_pruners.curves import CurveSet
from lc_pruners.readers.choices import Wanted
from lc_pruners.readers.limits import check_size
from lc_pruners.readers.optuna_endings import PREFIX, REPORTS
from lc_pruners.readers.optuna_trials import METRIC_NAMES, SavedTrial, as_curves, choose_study

TABLES = {"studies", "trials", "trial_values"}
# Since Optuna 3.0 these are stored as NULL, with their kind in a column beside it.
INFINITIES = {"INF_POS": math.inf, "INF_NEG": -math.inf}
# From this major version on, times are stored in UTC. Before, they were local. Neither is marked.
FIRST_IN_UTC = 5
# The studies with several objectives whose trials hold reports.
WITH_STORED_REPORTS = (
    "SELECT DISTINCT study_id FROM trial_system_attributes t JOIN trials USING (trial_id) "
    f"WHERE t.key = '{REPORTS}'"
)


def read_storage(connection: sa.Connection, wanted: Wanted) -> CurveSet:
    def query(sql: str) -> Any:
        return connection.exec_driver_sql(sql)

    def columns(table: str) -> list[str]:
        return list(query(f"SELECT * FROM {table} WHERE 1 = 0").keys())

    # Before Optuna 2.4 there was one objective, kept in `trials`, and `trial_values` held reports.
    early = "step" in columns("trial_values")
    reports = "trial_values" if early else "trial_intermediate_values"
    studies = {row.study_name: row for row in query("SELECT * FROM studies ORDER BY study_id")}
    counts = dict(
        query(
            f"SELECT study_id, COUNT(*) FROM {reports} JOIN trials USING (trial_id) "
            "GROUP BY study_id"
        ).all()
    )
    reported = {*counts, *query(WITH_STORED_REPORTS).scalars()}
    tried = set(query("SELECT DISTINCT study_id FROM trials").scalars())
    holding = ([n for n, s in studies.items() if s.study_id in ids] for ids in (reported, tried))
    name, skipped = choose_study(wanted.study, studies, *holding)
    check_size(reports=counts.get(studies[name].study_id, 0))
    ours = f"study_id = {int(studies[name].study_id)}"

    # A database names only the version that made it, or that last upgraded its schema.
    version = query("SELECT library_version FROM version_info").scalar() or "0"
    is_utc = int(version.partition(".")[0]) >= FIRST_IN_UTC
    trials = {
        row.trial_id: SavedTrial(
            row.state,
            _time(row.datetime_start, is_utc),
            _time(row.datetime_complete, is_utc),
            {0: row.value} if early else {},
            steps=array("d"),
            values=array("d"),
        )
        for row in query(f"SELECT * FROM trials WHERE {ours} ORDER BY trial_id")
    }
    check_size(runs=len(trials))
    # A running search may add trials while it is being read.
    ours_then = f"{ours} AND trial_id <= {int(max(trials, default=0))}"

    def rows(table: str, fields: str = "t.*") -> Any:
        sql = f"SELECT {fields} FROM {table} t JOIN trials USING (trial_id) WHERE {ours_then}"
        found = connection.execution_options(yield_per=10_000).exec_driver_sql(sql)
        return (row for row in found if row.trial_id in trials)

    value = "value" if early else "intermediate_value"
    kind = f"t.{value}_type" if f"{value}_type" in columns(reports) else "NULL"
    for trial_id, step, number, special in rows(reports, f"t.trial_id, t.step, t.{value}, {kind}"):
        trials[trial_id].steps.append(step)
        trials[trial_id].values.append(_number(number, special))
    for row in () if early else rows("trial_values"):
        number = _number(row.value, getattr(row, "value_type", None))
        trials[row.trial_id].objectives[row.objective] = number
    for row in rows("trial_params"):
        trials[row.trial_id].add_param(row.param_name, row.param_value, row.distribution_json)
    for row in rows("trial_user_attributes"):
        trials[row.trial_id].user_attrs[row.key] = json.loads(row.value_json)
    for row in rows("trial_system_attributes"):
        if row.key.startswith(("constraints", PREFIX)):
            trials[row.trial_id].system_attrs[row.key] = json.loads(row.value_json)

    table, order = ("studies", "study_id") if early else ("study_directions", "objective")
    directions = query(f"SELECT direction FROM {table} WHERE {ours} ORDER BY {order}").scalars()
    directions = list(directions) or ["NOT_SET"]
    attrs = {
        r.key: r.value_json for r in query(f"SELECT * FROM study_system_attributes WHERE {ours}")
    }
    names = json.loads(attrs.get(METRIC_NAMES, "[]"))
    found = as_curves(list(trials.values()), directions, names, wanted, skipped)
    found.from_database = True
    return found


def _number(stored: float | None, kind: Any) -> float:
    return INFINITIES.get(kind, math.nan) if stored is None else stored


def _time(stored: datetime | str | None, is_utc: bool) -> datetime | None:
    if stored is None:
        return None
    time = datetime.fromisoformat(stored) if isinstance(stored, str) else stored
    return time.replace(tzinfo=timezone.utc) if is_utc else time.astimezone()
