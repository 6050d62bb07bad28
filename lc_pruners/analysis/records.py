"""What our pruner stored on the trials of a search, and when they began.

Curves carry neither, so the source is looked at again, after `read_curves` has accepted it.
"""

from __future__ import annotations

import json
import os
import shutil
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from glob import escape
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import urlsplit
from urllib.request import url2pathname

import sqlalchemy as sa
from optuna import Study

from lc_pruners.adapters.optuna.feed import NOTES
from lc_pruners.adapters.ray import results as ray_results
from lc_pruners.analysis.trials import Record
from lc_pruners.curves import Curve, CurveSet
from lc_pruners.decision import from_fields
from lc_pruners.readers import optuna_database, optuna_journal, ray_folder
from lc_pruners.readers.choices import choose
from lc_pruners.readers.optuna_endings import PREFIX, REPORTS


@dataclass
class _Stored:
    """Of one trial. `attrs` are named as in Optuna."""

    attrs: dict[str, Any] = field(default_factory=dict)
    start: datetime | str | float | None = None


def records_of(source: Any, curves: CurveSet, study: str | None) -> list[Record]:
    """One for each curve. If they cannot be read, `curves.skipped` says so."""
    try:
        stored = _read(source, study)
    except (OSError, ValueError, sa.exc.SQLAlchemyError) as error:
        stored = {}
        curves.skipped.append(f"stored decisions and start times: {type(error).__name__}")
    return [_record(curve, stored.get(str(curve.name), _Stored())) for curve in curves]


def _record(curve: Curve, stored: _Stored) -> Record:
    stop, notes = from_fields(stored.attrs, PREFIX), stored.attrs.get(NOTES, {})
    # A retry begins with a copy of its parent's attributes, and a trial may have ignored its stop.
    obeyed = stop and curve.status == "stopped" and (stop.step or 0) >= curve.steps[-1]
    own = obeyed or (stop and stop.dry_run and (stop.step or 0) <= curve.steps[-1])
    notes = notes if str(notes.get("trial")) == curve.name else {}
    audit = from_fields(notes.get("audit", {}), "")
    start = datetime.fromisoformat(stored.start) if isinstance(stored.start, str) else stored.start
    started = start.timestamp() if isinstance(start, datetime) else start
    return Record(stop if own else None, audit, started, "pause" in notes, notes.get("pace"))


def _read(source: Any, study: str | None) -> Mapping[str, _Stored]:
    if isinstance(source, Study):
        return {
            str(trial.number): _Stored(trial.user_attrs | trial.system_attrs, trial.datetime_start)
            for trial in source.get_trials(deepcopy=False)
        }
    if isinstance(source, str) and source.startswith("file:"):
        source = url2pathname(urlsplit(source).path)
    if isinstance(source, str) and "://" in source:
        url = sa.make_url(source)
        if url.get_backend_name() != "sqlite":
            return _from_database(url, study)
        source = str(url.database).removeprefix("file:")
    source = source.experiment_path if hasattr(source, "_experiment_analysis") else source
    if not isinstance(source, str | os.PathLike):
        return {}
    path = Path(source).expanduser().resolve()
    if path.is_dir():
        return _from_ray(path)
    with path.open("rb") as file:
        head = file.readline(10_000)
    if head.startswith(b"SQLite format"):
        # Reading a copy leaves no files beside the source.
        with TemporaryDirectory() as folder:
            for part in (path, *path.parent.glob(escape(path.name) + "-[wj]*al")):
                shutil.copyfile(part, Path(folder, part.name))
            copy = sa.URL.create("sqlite", database=str(Path(folder, path.name)))
            return _from_database(copy, study)
    return _from_journal(path, study) if b'"op_code"' in head else {}


def _from_database(url: sa.URL, study: str | None) -> Mapping[str, _Stored]:
    with sa.create_engine(url, poolclass=sa.NullPool).connect() as connection:
        # Another program's database, or one from before Optuna 2.4, holds nothing of ours.
        if not sa.inspect(connection).has_table("trial_intermediate_values"):
            return {}
        query = connection.exec_driver_sql
        reported = "SELECT study_id FROM trials JOIN trial_intermediate_values USING (trial_id)"
        reported += f" UNION {optuna_database.WITH_STORED_REPORTS}"
        names = f"SELECT study_name, study_id FROM studies WHERE study_id IN ({reported})"
        studies = {name: number for name, number in query(names)}  # noqa: C416
        ours = f"study_id = {int(studies[choose('study', study, studies)])}"
        starts = query(f"SELECT trial_id, datetime_start FROM trials WHERE {ours} ORDER BY 1")
        trials = {trial_id: _Stored(start=start) for trial_id, start in starts}
        for table in ("trial_user_attributes", "trial_system_attributes"):
            for row in query(
                f"SELECT t.* FROM {table} t JOIN trials USING (trial_id) WHERE {ours}"
            ):
                if row.key.startswith(PREFIX) and row.trial_id in trials:
                    trials[row.trial_id].attrs[row.key] = json.loads(row.value_json)
    return {str(number): trial for number, trial in enumerate(trials.values())}


def _from_journal(path: Path, study: str | None) -> Mapping[str, _Stored]:
    names: list[str | None] = []
    trials: list[tuple[int, _Stored]] = []
    reported = set()
    with path.open("rb") as file:
        for line in file:
            # `read_curves` has already named the lines that are damaged.
            with suppress(ValueError, LookupError, TypeError):
                log = json.loads(line)
                if log["op_code"] == optuna_journal.CREATE_STUDY:
                    names += [log["study_name"]] * (log["study_name"] not in names)
                elif log["op_code"] == optuna_journal.DELETE_STUDY:
                    names[log["study_id"]] = None
                elif log["op_code"] == optuna_journal.CREATE_TRIAL and names[log["study_id"]]:
                    attrs = log.get("user_attrs", {}) | log.get("system_attrs", {})
                    trials.append((log["study_id"], _Stored(attrs, log.get("datetime_start"))))
                    reported |= {log["study_id"]} if log.get("intermediate_values") else set()
                else:
                    owner, trial = trials[log["trial_id"]]
                    trial.attrs |= log.get("user_attr", {}) | log.get("system_attr", {})
                    trial.start = trial.start or log.get("datetime_start")
                    reported |= {owner} if log["op_code"] == optuna_journal.REPORT else set()
    reported |= {owner for owner, trial in trials if REPORTS in trial.attrs}
    studies = {name: number for number, name in enumerate(names) if name and number in reported}
    ours = studies[choose("study", study, studies)]
    return {str(n): trial for n, trial in enumerate(t for owner, t in trials if owner == ours)}


def _from_ray(folder: Path) -> Mapping[str, _Stored]:
    trials: dict[str, _Stored] = defaultdict(_Stored)
    for log in folder.rglob(ray_folder.LOG):
        with suppress(OSError), log.open("rb") as file:
            for line in file:
                with suppress(ValueError, LookupError, TypeError, AttributeError):
                    result = json.loads(line)
                    trial = trials[result["trial_id"]]
                    trial.start = result["timestamp"] - result["time_total_s"]
                    trial.attrs |= {
                        PREFIX + key.removeprefix(ray_results.PREFIX): value
                        for key, value in result.items()
                        if key.startswith(ray_results.PREFIX)
                    }
    return trials
