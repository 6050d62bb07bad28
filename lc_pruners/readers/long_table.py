"""Tables with a row per report."""

from __future__ import annotations

import unicodedata
from typing import Any

import numpy as np
import pandas as pd

from lc_pruners.curves import Array, Curve, CurveSet, Status
from lc_pruners.readers import columns, metric_names
from lc_pruners.readers.cells import as_param, clashes, holds_numbers, numbers
from lc_pruners.readers.choices import choose, listed, refuse_study
from lc_pruners.readers.csv_file import Sheet
from lc_pruners.readers.dates import in_time_order
from lc_pruners.readers.limits import check_size

STATUSES: dict[str, Status] = {
    **dict.fromkeys(("finished", "complete", "completed", "terminated", "done", "ok"), "finished"),
    **dict.fromkeys(("stopped", "pruned", "killed", "cancelled", "early_stopped"), "stopped"),
    **dict.fromkeys(("running", "paused", "waiting", "pending"), "running"),
    **dict.fromkeys(("failed", "fail", "error", "crashed"), "failed"),
}
# Past this share of rows, repeated steps are not a retry but several series mixed together.
MOST_CLASHES = 1 / 3


def read_long(sheet: Sheet, run: str, step: str, metric: str | None, study: str | None) -> CurveSet:
    frame, mark, skipped = sheet.frame, sheet.mark, sheet.skipped
    if label := columns.find(frame, columns.STUDY):
        frame = frame[_rows_of("study", study, frame[label])[1]]
    else:
        refuse_study(study)
    steps, _ = numbers(frame[step], mark)
    runs, names = _labels(frame[run])
    placed = np.isfinite(steps) & (runs >= 0)
    if not placed.all():
        lost = frame[~placed].dropna(how="all")
        if (np.isfinite(steps) & (runs < 0)).sum() > placed.sum():
            raise ValueError(f"most rows, like row {lost.index[0]}, have no {run!r}; fill it in.")
        skipped += [f"row {row}: no run or no step" for row in lost.index]
        frame, steps, runs = frame[placed], steps[placed], runs[placed]
    check_size(runs=len(names))
    if totals := _totals(runs, names):
        skipped += [f"{names[code]!r} under {run!r}: a summary of the others" for code in totals]
        trials = ~np.isin(runs, totals)
        frame, steps, runs = frame[trials], steps[trials], runs[trials]
    if not len(frame):
        return CurveSet([])

    params, metrics = _roles(frame, runs, metric)
    value, label = columns.find(metrics, columns.VALUE), columns.find(frame, columns.METRIC)
    if value and label:
        metric, reported = _rows_of("metric", metric, frame[label])
        values, _ = numbers(frame[value].where(reported), mark, skipped)
    else:
        metric = metric_names.pick(metric or value, metrics)
        values, filled = numbers(frame[metric], mark, skipped)
        # pandas saves NaN as a blank. Beside other metrics, a blank is one that was not measured.
        reported = filled | (metric == value or len(metrics) == 1)

    facts = facts_of(frame, runs, params, mark)
    rows = np.flatnonzero(reported)
    rows = rows[np.argsort(runs[rows], kind="stable")]
    edges = np.searchsorted(runs[rows], np.arange(len(names) + 1))
    curves, n_clashes = [], 0
    for code in _order(frame, runs, names, steps, skipped):
        own = rows[edges[code] : edges[code + 1]]
        curve = Curve(values[own], steps=steps[own], name=names[code], **facts[code])
        if len(curve) < len(own):
            n_clashes += clashes(curve, steps[own], values[own]).sum()
            skipped.append(f"run {curve.name}: {len(own) - len(curve)} reports that repeat a step")
        if len(curve):
            curves.append(curve)
        else:
            skipped.append(f"run {curve.name}: no reports of {metric!r}")
    if n_clashes > MOST_CLASHES * len(rows):
        raise ValueError(
            f"{n_clashes} rows repeat a {run!r} and {step!r} with another value; keep one split, "
            "fold or seed, or name the column that tells them apart 'metric'."
        )
    return CurveSet(curves, metric=metric, skipped=skipped + _misspelt(curves))


def _misspelt(curves: list[Curve]) -> list[str]:
    """A line for each two runs that look like one: alike in name, and with no step in common."""
    seen: dict[str, Curve] = {}
    lines = []
    for curve in curves:
        twin = seen.setdefault(columns.plain(unicodedata.normalize("NFKC", str(curve.name))), curve)
        if twin is not curve and not np.isin(curve.steps, twin.steps).any():
            lines.append(f"runs {twin.name!r} and {curve.name!r}: read apart, but may be one")
    return lines


def _labels(column: pd.Series) -> tuple[Any, list[str]]:
    """A code for each cell, -1 for a blank, and what the codes stand for."""
    codes, cells = pd.factorize(column)
    whole = (int(c) if isinstance(c, float) and c.is_integer() else c for c in cells.tolist())
    texts = [unicodedata.normalize("NFC", str(cell)).strip() or None for cell in whole]
    merged, names = pd.factorize(pd.Series(texts, dtype=object))
    return np.append(merged, -1).astype(np.int32)[codes], list(names)


def _totals(runs: Any, names: list[str]) -> list[int]:
    """The codes of the last runs, if they are a spreadsheet's totals and averages."""
    sizes, totals = np.bincount(runs), []
    order = pd.unique(runs).tolist()
    while len(order) > 1 and columns.SUMMARIES.fullmatch(columns.plain(names[order[-1]])):
        code = order.pop()
        lone = sizes[code] == 1 < np.median(sizes[order])
        if not (lone or columns.is_summary(names[code], (names[other] for other in order))):
            break
        totals.append(code)
    return totals


def _rows_of(option: str, wanted: str | None, column: pd.Series) -> tuple[str, Any]:
    codes, names = _labels(column)
    name = metric_names.pick(wanted, names) if option == "metric" else choose(option, wanted, names)
    return name, codes == names.index(name)


def _roles(frame: pd.DataFrame, runs: Any, metric: str | None) -> tuple[dict[str, str], list[str]]:
    """The columns of parameters, each with the parameter's name, and the columns of metrics."""
    rest = [name for name in frame if name == metric or columns.plain(name) not in columns.KNOWN]
    params = {name: match[1] for name in rest if (match := columns.PARAM.fullmatch(name))}
    rest = [name for name in rest if name not in params and name not in columns.RAY_KEYS - {metric}]
    asked = [name for name in rest if columns.plain(name) in ("value", columns.plain(metric or ""))]
    # What never changes within a run is a setting, whatever it is called.
    fixed = [
        name
        for name in rest
        if name not in asked and frame[name].groupby(runs).nunique().max() <= 1
    ]
    metrics = [n for n in rest if n in asked or (n not in fixed and holds_numbers(frame[n]))]
    if not metrics:
        metrics = [n for n in frame if n in rest or columns.plain(n) in columns.OBJECTIVE]
        metrics, fixed = [name for name in metrics if holds_numbers(frame[name])], []
    return params or {name: name for name in fixed}, metrics


def facts_of(
    frame: pd.DataFrame, runs: Any, params: dict[str, str], mark: str | None
) -> dict[int, dict[str, Any]]:
    """What else the table says of each run, as arguments for its curve."""
    facts: dict[int, dict[str, Any]] = {code: {"params": {}} for code in pd.unique(runs)}
    for column, name in params.items():
        cells = frame[column].groupby(runs).first().dropna()
        for code, cell in zip(cells.index, cells.tolist(), strict=True):
            facts[code]["params"][name] = as_param(cell, mark)
    if label := columns.find(frame, columns.STATUS):
        for code, cell in frame[label].groupby(runs).last().dropna().items():
            word = columns.plain(str(cell).removeprefix("TrialState."))
            if word not in STATUSES:
                choices = listed(dict.fromkeys(STATUSES.values()))
                raise ValueError(f"{cell!r} under {label!r} is not one of {choices}.")
            facts[code]["status"] = STATUSES[word]
    if (label := columns.find(frame, columns.OBJECTIVE)) and holds_numbers(frame[label]):
        objectives = pd.Series(numbers(frame[label], mark)[0]).groupby(runs).last()
        for code, objective in objectives.dropna().items():
            facts[code]["objective"] = objective
    if (label := columns.find(frame, columns.SECONDS)) and holds_numbers(frame[label]):
        elapsed = pd.Series(numbers(frame[label], mark)[0]).groupby(runs).max()
        for code, seconds in elapsed.dropna().items():
            facts[code]["seconds"] = seconds
    return facts


def _order(
    frame: pd.DataFrame, runs: Any, names: list[str], steps: Array, skipped: list[str]
) -> list[int]:
    """The runs by when they began; failing that by their numbers; failing that as they come."""
    order = pd.unique(runs).tolist()
    if all(names[code].isdecimal() for code in order):
        order.sort(key=lambda code: int(names[code]))
    if label := columns.find(frame, columns.START):
        times = frame[label].iloc[rows := np.argsort(steps, kind="stable")]
        starts = times.groupby(runs[rows]).first()
        try:
            order = in_time_order(order, starts)
        except ValueError as error:
            skipped.append(f"column {label!r}: it does not order the runs, as {error}")
    return order
