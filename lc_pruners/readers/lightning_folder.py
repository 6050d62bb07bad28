"""Runs that Lightning's `CSVLogger` wrote."""

from __future__ import annotations

import re
from pathlib import Path

import numpy as np

from lc_pruners.curves import Array, Curve, CurveSet
from lc_pruners.readers import columns
from lc_pruners.readers.cells import numbers
from lc_pruners.readers.choices import choose
from lc_pruners.readers.csv_file import Sheet, read_csv
from lc_pruners.readers.hparams_file import PARAMS, read_hparams
from lc_pruners.readers.limits import check_logs
from lc_pruners.readers.logged_runs import mark_short_runs
from lc_pruners.readers.steps import validated_after_fit

LOG = "metrics.csv"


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
                read_hparams(runs[name], name, skipped),
                steps=epochs if by_epoch else steps,
                status="running" if sheets[name].skipped else "finished",
                name=name,
            )
        )
    mark_short_runs(curves)
    return CurveSet(curves, metric=metric, skipped=skipped)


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
    # `Trainer.validate` of an earlier checkpoint logs the metric again, at that one's step.
    rows = rows[steps[rows] > np.maximum.accumulate(np.append(-np.inf, steps[rows]))[:-1]]
    if validated_after_fit(epochs[rows], steps[rows]):
        rows = rows[:-1]
    return epochs[rows], steps[rows], values[rows]
