"""Tells long tables from wide ones."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace
from typing import Any

import pandas as pd

from lc_pruners.curves import CurveSet
from lc_pruners.readers import columns
from lc_pruners.readers.cells import numbers
from lc_pruners.readers.choices import Wanted, choose, listed, refuse_study
from lc_pruners.readers.csv_file import Sheet
from lc_pruners.readers.limits import check_size
from lc_pruners.readers.long_table import read_long
from lc_pruners.readers.results_table import holds_results, read_results
from lc_pruners.readers.wide_table import read_wide


def read_frame(frame: pd.DataFrame, wanted: Wanted) -> CurveSet:
    check_size(reports=len(frame))
    if frame.columns.nlevels > 1:
        raise ValueError("its columns have several levels; select one metric, or flatten them.")
    frame = frame.rename(columns=lambda name: str(name).strip())
    for index, (_, column) in enumerate(frame.items()):
        if column.dtype == object and not all(map(pd.api.types.is_hashable, column)):
            frame.isetitem(index, column.map(str, na_action="ignore"))
    levels = [name for name in frame.index.names if name is not None and name not in frame]
    if levels:
        frame = frame.reset_index(levels).rename(columns=str)
    unlabelled = not (
        wanted.step
        or columns.find_step(frame, None)
        or columns.find(frame, columns.RUN + columns.VALUE)
    )
    if unlabelled and all(dtype.kind in "iuf" for dtype in (frame.index.dtype, *frame.dtypes)):
        counts_rows = frame.index.equals(pd.RangeIndex(len(frame)))
        frame = pd.concat(
            [frame, (frame.index + counts_rows).to_series(frame.index, "step")], axis=1
        )
    return read_sheet(Sheet(frame, None, []), wanted)


def read_sheet(sheet: Sheet, wanted: Wanted) -> CurveSet:
    """Whatever counts the steps becomes the column "step"."""
    frame, step = sheet.frame, columns.find_step(sheet.frame, wanted.step)
    if wanted.step and not step:
        choose("step", wanted.step, list(frame))
    monitor = columns.MONITOR.issubset(frame)
    if step and step != columns.find(frame, columns.STEP):
        others = [name for name in frame if columns.plain(name) == "step"]
        frame = frame.drop(columns=others).rename(columns={step: "step"})
        if monitor and step == "l":
            frame["step"] = pd.Series(numbers(frame["step"], sheet.mark)[0], frame.index).cumsum()
    metric = wanted.metric or ("r" if monitor else None)
    found = read_table(replace(sheet, frame=frame), metric, wanted.study)
    found.direction = "maximize" if monitor and found.metric == "r" else found.direction
    found.step_name = step
    return found


def with_trial_numbers(source: Any) -> Any:
    """A DataFrame of bare numbers passes for one run's log. Numbered, its rows are trials."""
    if not isinstance(source, pd.DataFrame) or any(source.index.names):
        return source
    frame = source.rename(columns=str)
    flat = frame.columns.is_unique and frame.columns.nlevels == 1
    if flat and not columns.find(frame, columns.RUN) and holds_results(frame, None):
        return frame.assign(trial=range(len(frame)))
    return source


def read_table(sheet: Sheet, metric: str | None, study: str | None) -> CurveSet:
    # A column without a name is a margin, or an index that pandas saved.
    named = [bool(name) and not name.startswith("Unnamed: ") for name in sheet.frame]
    frame = sheet.frame if all(named) else sheet.frame.loc[:, named]
    twice = [name for name, count in Counter(frame.columns).items() if count > 1]
    if twice:
        raise ValueError(f"more than one column is called {listed(twice)}; rename them.")
    sheet = replace(sheet, frame=frame)
    if holds_results(frame, metric):
        refuse_study(study)
        return read_results(sheet, metric)
    step = columns.find(frame, columns.STEP)
    if step is None:
        raise ValueError(
            "it has no 'step', 'epoch' or 'iteration' column. A table of curves names a 'step', "
            "and one of trials has parameters beside a 'value' or 'result' column. "
            f"--step names another column: {listed(frame)}."
        )
    if run := columns.find(frame, columns.RUN):
        return read_long(sheet, run, step, metric, study)
    refuse_study(study)
    return read_wide(sheet, step, metric)
