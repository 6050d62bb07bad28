"""Tables with a row per trial: its parameters and its result, and no reports."""

from __future__ import annotations

import re
from typing import Any

import numpy as np
import pandas as pd

from lc_pruners.curves import Array, Curve, CurveSet
from lc_pruners.readers import columns, metric_names
from lc_pruners.readers.cells import holds_numbers, numbers
from lc_pruners.readers.choices import listed
from lc_pruners.readers.csv_file import Sheet
from lc_pruners.readers.limits import check_size
from lc_pruners.readers.long_table import facts_of

# What a table says of a trial besides its parameters and results.
NOTES = re.compile(
    r"(user|system)_attrs_.*|datetime_.*|duration|date|notes?|comments?|remarks?"
    r"|user|tags|created|updated|end_time|sweep|wandb"
)
# Optuna's columns for a named constraint, and for the list that a sampler's function gave.
CONSTRAINT = re.compile(r"system_attrs_constraints(_.*)?")
# These name regularisers more often than errors, as "lambda_l2" does.
PENALTY = re.compile(r"(?!.*(val|test|train))(.*_)?l[12]")
# In a log, more than this share of the gaps between steps are the usual one.
EVENLY_SPACED = 0.6
# It takes this many rows to tell runs that ended at some epochs from a log of those epochs.
FEWEST_ROWS = 3
PLACEHOLDER = re.compile(r"(?i)-+|#?n/a|nan|#.*[!?]")


def holds_results(frame: pd.DataFrame, metric: str | None) -> bool:
    """Whether each row is a trial of its own. A column such as "epochs" is then a parameter."""
    if not _results(frame, metric) or not _params(frame, metric):
        return False
    run, step = columns.find(frame, columns.RUN), columns.find(frame, columns.STEP)
    if run and frame[run].dropna().duplicated().any():
        return False
    if step is None or (run and frame[run].count() == len(frame.dropna(how="all")) > 1):
        return True
    steps = numbers(frame[step].dropna(), None)[0]
    if columns.plain(step).endswith("s"):
        return bool((np.diff(steps) <= 0).any())
    if len(steps) < FEWEST_ROWS or _is_sparse(frame, metric):
        return False
    return not (_counts_reports(steps) or _counts_batches(frame))


def _is_sparse(frame: pd.DataFrame, metric: str | None) -> bool:
    """A log has rows for training and others for validation. Most runs have every result."""
    return bool(frame[_results(frame, metric)].count().min() <= len(frame) / 2)


def _counts_reports(steps: Array) -> bool:
    """Unlike the epochs at which runs ended, a log's run one way, or are evenly spaced."""
    moves = np.diff(steps)
    if not moves.any():
        return False
    if (moves >= 0).all() or (moves < 0).all():
        return True
    # A log may have been resumed, or sorted by another column.
    gaps = np.diff(np.sort(steps))
    return _is_even(moves) or (bool(gaps.all()) and _is_even(gaps))


def _is_even(gaps: Array) -> bool:
    usual = np.median(gaps)
    return bool(usual > 0 and (gaps == usual).mean() > EVENLY_SPACED)


def _counts_batches(frame: pd.DataFrame) -> bool:
    batch = columns.find(frame, ("batch", "batch_idx"))
    return bool(batch and (np.diff(numbers(frame[batch].dropna(), None)[0], 2) == 0).all())


def read_results(sheet: Sheet, metric: str | None) -> CurveSet:
    frame, skipped = sheet.frame.dropna(how="all"), sheet.skipped
    check_size(runs=len(frame))
    results = _results(frame, metric)
    if len(results) > 1 and metric_names.default(results) is None:
        raise ValueError(f"any of {listed(results)} may be the result; call its column 'result'.")
    column = metric_names.pick(metric, results)
    values, _ = numbers(frame[column], sheet.mark, skipped)
    facts = facts_of(frame, np.arange(len(frame)), _params(frame, metric), sheet.mark)
    run = columns.find(frame, columns.RUN)
    names = [str(name).removesuffix(".0") for name in (frame[run] if run else range(len(frame)))]
    curves, infeasible = [], _infeasible_rows(frame, sheet.mark)
    for row, name, value, own in zip(frame.index, names, values, facts.values(), strict=True):
        own["params"] = _tidy(own["params"])
        if not own["params"] or columns.SUMMARIES.fullmatch(columns.plain(name)):
            skipped.append(f"row {row}: not a trial")
            continue
        status = own.pop("status", "finished")
        if status == "finished" and np.isnan(value):
            status = "failed"
        own["infeasible"] = status == "finished" and row in infeasible
        own["objective"] = float(value) if status == "finished" and row not in infeasible else None
        curves.append(Curve([], name=name, status=status, **own))
    # Every score of scikit-learn's searches rises, as it negates losses.
    direction = "maximize" if column == "mean_test_score" else metric_names.direction_of(column)
    return CurveSet(curves, metric=column, direction=direction, skipped=skipped)


def _infeasible_rows(frame: pd.DataFrame, mark: str | None) -> set[Any]:
    """Those with a constraint above 0."""
    rows = set()
    for name in frame:
        if CONSTRAINT.fullmatch(columns.plain(name)):
            cells = frame[name].dropna()
            is_list = cells.astype(str).str.match(r"[(\[]")
            rows.update(cells.index[~is_list][~(numbers(cells[~is_list], mark)[0] <= 0)])
            for row, cell in cells[is_list].items():
                # NumPy's numbers print as "np.float64(0.5)".
                parts = re.findall(r"[^\s,()\[\]]+", re.sub(r"np\.\w+", "", str(cell)))
                if not all(float(part) <= 0 for part in parts):
                    rows.add(row)
    return rows


def _results(frame: pd.DataFrame, metric: str | None) -> list[str]:
    """The columns that may hold the result: that asked for, else so called, else any metric."""
    names = [name for name in frame if not (columns.PARAM.fullmatch(name) or _is_note(name))]
    kinds = (
        [name for name in names if metric and columns.plain(name) == columns.plain(metric)],
        [name for name in names if columns.RESULT.fullmatch(columns.plain(name))],
        [name for name in names if _is_metric(name, frame)],
        [name for name in names if metric_names.direction_of(name)],
    )
    return next(filter(None, ([n for n in kind if holds_numbers(frame[n])] for kind in kinds)), [])


def _params(frame: pd.DataFrame, metric: str | None) -> dict[str, str]:
    """The columns of parameters, each with the parameter's name."""
    marked = {name: match[1] for name in frame if (match := columns.PARAM.fullmatch(name))}
    others = {*_results(frame, metric), *_results(frame, None)}
    return marked or {
        name: name
        for name in frame
        if columns.plain(name) not in columns.KNOWN - {"steps", "epochs"}
        and not (name in others or _is_note(name) or _is_metric(name, frame))
    }


def _tidy(params: dict[str, Any]) -> dict[str, Any]:
    """Without placeholders, and with the whole numbers that a blank in their column made floats."""
    return {
        name: int(value) if isinstance(value, float) and value.is_integer() else value
        for name, value in params.items()
        if not PLACEHOLDER.fullmatch(str(value))
    }


def _is_metric(name: str, frame: pd.DataFrame) -> bool:
    """Not a "loss" that names the loss function."""
    named = metric_names.direction_of(name) and not PENALTY.fullmatch(columns.plain(name))
    return bool(named) and holds_numbers(frame[name])


def _is_note(name: str) -> bool:
    return bool(NOTES.fullmatch(columns.plain(name)))
