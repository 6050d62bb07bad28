"""MLflow's file store, `mlruns/`. MLflow is not imported: it writes to what it opens."""

from __future__ import annotations

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from lc_pruners.curves import CurveSet
from lc_pruners.readers.choices import Wanted
from lc_pruners.readers.limits import check_logs
from lc_pruners.readers.mlflow_runs import (
    STATUSES,
    TAGS,
    chosen_runs,
    is_read,
    logged_run,
    mlflow_curves,
    param_value,
)
from lc_pruners.readers.steps import Series
from lc_pruners.readers.walk import fault, name_within

META = "meta.yaml"
LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


def read_mlruns(root: Path, folders: list[Path], wanted: Wanted) -> CurveSet:
    experiments = {path: _meta(path) for path in {folder.parent for folder in folders}}
    series, skipped = {}, list[str]()
    for folder in folders:
        meta, experiment = _meta(folder), experiments[folder.parent]
        if "deleted" in (meta.get("lifecycle_stage"), experiment.get("lifecycle_stage")):
            continue
        if not meta:
            skipped.append(f"{name_within(root, folder / META)}: {fault(folder / META)}")
        tags = {tag: _text(path).strip() for tag, path in _files(folder / "tags") if tag in TAGS}
        fields: dict[str, Any] = {key: _number(meta, key) for key in ("start_time", "end_time")}
        fields["status"] = dict(enumerate(STATUSES, 1)).get(_number(meta, "status"), "RUNNING")
        fields["name"] = str(meta.get("run_name") or "")
        run = logged_run(folder.name, str(experiment.get("name", folder.parent.name)), fields, tags)
        run.params = {name: param_value(_text(path)) for name, path in _files(folder / "params")}
        files = [(name, path, run.sessions[0][name]) for name, path in _files(folder / "metrics")]
        series[run] = [(path, own) for name, path, own in files if is_read(name, wanted)]

    runs = chosen_runs(list(series), wanted.study)
    needed = [pair for run in runs for pair in series[run]]
    check_logs([path for path, _ in needed], runs=len(runs))
    for path, own in needed:
        if n_bad := _read_series(path, own):
            skipped.append(
                f"{name_within(root, path)}: "
                + fault(path, f"{n_bad:,} lines cut short or damaged")
            )
    return mlflow_curves(runs, wanted, skipped)


def _meta(folder: Path) -> dict[str, Any]:
    try:
        meta = yaml.load((folder / META).read_bytes(), LOADER)
    except (FileNotFoundError, yaml.YAMLError):
        return {}
    return meta if isinstance(meta, dict) else {}


def _number(meta: dict[str, Any], key: str) -> int:
    return int(text) if (text := str(meta.get(key))).isdecimal() else 0


def _text(path: Path) -> str:
    return path.read_text(encoding="utf-8-sig", errors="replace")


def _files(folder: Path) -> Iterator[tuple[str, Path]]:
    """Each key and its file. A key such as "val/loss" makes a subfolder."""
    for inner, _, names in sorted(os.walk(folder)):
        for path in (Path(inner, name) for name in sorted(names) if not name.startswith(".")):
            yield path.relative_to(folder).as_posix(), path


def _read_series(path: Path, series: Series) -> int:
    """Add the lines, which read "timestamp value step", and count those that are unusable."""
    n_bad = 0
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        for line in filter(str.strip, file):
            try:
                # Old versions wrote no step, and new ones may add a data set.
                time, value, step, *_ = *line.split(), "0"
                _, number, place = int(time), float(value), int(step)
            except ValueError:
                n_bad += 1
                continue
            if line.endswith("\n"):
                series.steps.append(place)
                series.values.append(number)
            else:
                n_bad += 1
    return n_bad
