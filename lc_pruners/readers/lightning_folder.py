"""Runs that Lightning's `CSVLogger` wrote."""

from __future__ import annotations

import re
from collections import Counter
from pathlib import Path

import numpy as np

from lc_pruners.curves import CurveSet
from lc_pruners.readers import columns
from lc_pruners.readers.cells import holds_numbers, numbers
from lc_pruners.readers.choices import Wanted, choose
from lc_pruners.readers.csv_file import read_csv
from lc_pruners.readers.hparams_file import PARAMS, read_hparams
from lc_pruners.readers.limits import check_logs
from lc_pruners.readers.logged_runs import LoggedRun, as_curves, is_needed, new_session
from lc_pruners.readers.walk import name_within

LOG = "metrics.csv"


def is_run(folder: Path) -> bool:
    return (folder / PARAMS).is_file() or bool(re.fullmatch(r"version_\d+", folder.name))


def read_lightning(root: Path, folders: list[Path], wanted: Wanted) -> CurveSet:
    groups = {folder: name_within(root, folder.parent) for folder in folders}
    sizes = Counter(groups.values())
    # Names tell searches apart, unless most runs have one to themselves, as with name=trial.number.
    if wanted.study is not None or 2 * list(sizes.values()).count(1) <= len(folders):
        study = choose("study", wanted.study, sorted(sizes))
        folders = [folder for folder in folders if groups[folder] == study]
    check_logs([folder / LOG for folder in folders if (folder / LOG).is_file()])
    runs, skipped = [], list[str]()
    for folder in folders:
        name = name_within(root, folder)
        try:
            runs.append(_run(folder, name, wanted, skipped))
        except FileNotFoundError:
            skipped.append(f"run {name}: no {LOG}")
        except ValueError as error:
            skipped.append(f"run {name}: {error}".removesuffix("."))
    return as_curves(runs, wanted, skipped)


def _run(folder: Path, name: str, wanted: Wanted, skipped: list[str]) -> LoggedRun:
    sheet, session = read_csv(folder / LOG, log=True), new_session()
    skipped += [f"{name}/{LOG}, {line}" for line in sheet.skipped]
    steps, _ = numbers(sheet.frame[columns.find(sheet.frame, columns.STEP)], sheet.mark)
    for label, column in sheet.frame.items():
        series = session[label]
        if is_needed(label, wanted) and holds_numbers(column):
            values, filled = numbers(column, sheet.mark)
            series.steps.extend(steps[filled := filled & np.isfinite(steps)])
            series.values.extend(values[filled])
    run = LoggedRun(name, name, sessions=[session], status="running" if sheet.skipped else None)
    run.params = read_hparams(folder, name, skipped)
    return run
