"""Runs that Lightning's `CSVLogger` wrote."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from lc_pruners.curves import Array, Curve, CurveSet
from lc_pruners.readers import columns
from lc_pruners.readers.cells import numbers
from lc_pruners.readers.choices import choose
from lc_pruners.readers.csv_file import Sheet, read_csv
from lc_pruners.readers.limits import check_logs
from lc_pruners.readers.nested_params import flat_params

LOG = "metrics.csv"
PARAMS = "hparams.yaml"


class _PlainLoader(yaml.SafeLoader):
    """Reads Python objects as plain data or as their names, and builds none of them."""

    def construct_tagged(self, tag: str, node: Any) -> Any:
        if tag.endswith("python/tuple"):
            return self.construct_sequence(node, deep=True)
        if tag.endswith("Namespace"):
            return self.construct_mapping(node, deep=True)
        return tag.rpartition(".")[2]


_PlainLoader.add_multi_constructor("", _PlainLoader.construct_tagged)


def is_run(folder: Path) -> bool:
    return (folder / PARAMS).is_file() or bool(re.fullmatch(r"version_\d+", folder.name))


def read_runs(runs: dict[str, Path], metric: str | None) -> CurveSet:
    """Read the folders, given by name, in their order."""
    check_logs([folder / LOG for folder in runs.values() if (folder / LOG).is_file()])
    sheets, skipped = {}, []
    for name, folder in runs.items():
        try:
            if (folder / LOG).is_file():
                sheets[name] = read_csv(folder / LOG, log=True)
                skipped += [f"{name}/{LOG}, {line}" for line in sheets[name].skipped]
            else:
                skipped.append(f"run {name}: no {LOG}")
        except ValueError as error:
            skipped.append(f"run {name}: {error}".removesuffix("."))
    if not sheets:
        return CurveSet([], skipped=skipped)
    logged = dict.fromkeys(column for sheet in sheets.values() for column in sheet.frame)
    metric = choose("metric", metric, [c for c in logged if c and c.lower() not in columns.STEP])

    reports = {name: _reports(sheet, metric) for name, sheet in sheets.items()}
    # Epochs compare across batch sizes, but only steps tell apart the reports within an epoch.
    by_epoch = all(
        (np.diff(epochs) > 0).all() and np.isfinite(epochs).all()
        for epochs, _, _ in reports.values()
    )
    curves = []
    for name, (epochs, steps, values) in reports.items():
        if not len(values):
            skipped.append(f"run {name}: no reports of {metric!r}")
            continue
        curves.append(
            Curve(
                values,
                _params(runs[name], name, skipped),
                steps=epochs if by_epoch else steps,
                status="running" if sheets[name].skipped else "finished",
                name=name,
            )
        )
    _mark_short_runs(curves)
    return CurveSet(curves, metric=metric, skipped=skipped)


def _mark_short_runs(curves: list[Curve]) -> None:
    """The logs do not say how a run ended. Where most ran to one limit, the rest were cut short."""
    limit = max((curve.steps[-1] for curve in curves), default=0)
    short = [curve for curve in curves if curve.steps[-1] < limit and curve.status == "finished"]
    if len(short) < len(curves) / 2:
        for curve in short:
            curve.status = "stopped"


def _reports(sheet: Sheet, metric: str) -> tuple[Array, Array, Array]:
    """The epochs, steps and values of the rows that hold the metric."""
    frame = sheet.frame
    if metric not in frame:
        return np.empty(0), np.empty(0), np.empty(0)
    values, filled = numbers(frame[metric], sheet.mark)
    steps, _ = numbers(frame[columns.find(frame, columns.STEP)], sheet.mark)
    label = columns.find(frame, ["epoch"])
    epochs = numbers(frame[label], sheet.mark)[0] if label else steps
    rows = np.flatnonzero(filled & np.isfinite(steps))
    # `Trainer.validate` after `fit` logs the metric again: at the step of an earlier checkpoint, or
    # one step into an epoch that never ran.
    rows = rows[steps[rows] > np.maximum.accumulate(np.append(-np.inf, steps[rows]))[:-1]]
    gaps = np.diff(steps[rows])
    if len(gaps) > 1 and gaps[-1] == 1 < gaps[-2] and epochs[rows[-1]] > epochs[rows[-2]]:
        rows = rows[:-1]
    return epochs[rows], steps[rows], values[rows]


def _params(folder: Path, name: str, skipped: list[str]) -> dict[str, Any]:
    if not (folder / PARAMS).is_file():
        return {}
    try:
        saved = yaml.load((folder / PARAMS).read_bytes(), _PlainLoader) or {}
    except yaml.YAMLError:
        saved = None
    if not isinstance(saved, dict):
        skipped.append(f"{name}/{PARAMS}: cut short or damaged")
        return {}
    return flat_params(saved)
