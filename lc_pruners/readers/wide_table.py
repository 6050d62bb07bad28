"""Tables with a column per run, as experiment trackers export them."""

from __future__ import annotations

import numpy as np

from lc_pruners.curves import Curve, CurveSet
from lc_pruners.readers import columns, metric_names
from lc_pruners.readers.cells import clashes, holds_numbers, numbers
from lc_pruners.readers.csv_file import Sheet
from lc_pruners.readers.limits import check_size


def read_wide(sheet: Sheet, step: str, metric: str | None) -> CurveSet:
    frame, skipped = sheet.frame, sheet.skipped
    names = [name for name in frame if columns.plain(name) not in columns.KNOWN]
    while len(names) > 1 and columns.is_summary(names[-1], names[:-1]):
        skipped.append(f"column {names.pop()!r}: a summary of the others")
    numeric = [name for name in names if holds_numbers(frame[name])]
    one_log = not _is_export(names) and (sheet.one_run or metric_names.are_metrics(numeric))
    # Beside one column of numbers, `metric` may be just a label for it.
    labelled = metric and len(numeric) == 1 and not sheet.one_run
    metric, runs = _runs(
        names, metric_names.pick(metric, numeric) if one_log and not labelled else metric
    )
    check_size(reports=int(frame[list(runs)].count().sum()), runs=len(runs))
    steps, _ = numbers(frame[step], sheet.mark)
    placed = np.isfinite(steps)
    skipped += [
        f"row {row}: no step" for row in frame.loc[~placed, list(runs)].dropna(how="all").index
    ]
    curves = []
    for column, name in runs.items():
        if not holds_numbers(frame[column]):
            skipped.append(f"column {column!r}: no reports")
            continue
        values, filled = numbers(frame[column], sheet.mark, skipped)
        filled &= placed
        curve = Curve(values[filled], steps=steps[filled], name=name)
        repeats = clashes(curve, steps[filled], values[filled])
        if repeats.any():
            raise ValueError(
                f"row {frame.index[filled][repeats][0]} repeats a step with another value; "
                "name the column that tells runs apart 'trial', or choose another with --step."
            )
        if len(curve):
            curves.append(curve)
        else:
            skipped.append(f"column {column!r}: no reports")
    return CurveSet(curves, metric=metric, skipped=skipped)


def _is_export(names: list[str]) -> bool:
    return 2 * sum(" - " in name for name in names) >= max(1, len(names))


def _runs(names: list[str], metric: str | None) -> tuple[str | None, dict[str, str]]:
    """The metric, and the run in each of its columns."""
    if not _is_export(names):
        # Where the metric names a column, the table is the log of a single run.
        single = columns.find(names, [columns.plain(metric)]) if metric else None
        return single or metric, {name: name for name in ([single] if single else names)}
    # Weights & Biases writes "run - metric", with a band around each and its own step counter.
    metrics: dict[str, dict[str, str]] = {}
    for name in names:
        run, _, logged = name.rpartition(" - ")
        band = logged.upper().endswith(("__MIN", "__MAX"))
        if run and not band and columns.plain(logged) not in columns.KNOWN - {"objective"}:
            metrics.setdefault(logged, {})[name] = run
    metric = metric_names.pick(metric, metrics)
    return metric, metrics[metric]
