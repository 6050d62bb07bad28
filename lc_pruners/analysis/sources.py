"""A saved search's curves with their name and direction, which an index beside it may give."""

from __future__ import annotations

import json
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

from optuna import Study

from lc_pruners._checks import check_choice
from lc_pruners.curves import SIGNS, CurveSet, Direction, as_trace
from lc_pruners.readers.choices import Wanted
from lc_pruners.readers.sources import read_trials, with_reports
from lc_pruners.study.scoring import loss_of

INDEX = "index.json"
# Some runs of any search diverge or overfit, so more than this share must get worse.
MOST = 0.75


def read_source(
    source: Any, wanted: Wanted, entry: dict[str, Any] | None = None, *, need_reports: bool = True
) -> tuple[CurveSet, Direction]:
    """The source's curves, completed from its entry in an index, and their direction."""
    entry = entry or (listing(source) if isinstance(source, str | os.PathLike) else {})
    direction = wanted.direction or entry.get("direction")
    curves = read_trials(source, wanted._replace(direction=direction))
    curves = with_reports(curves) if need_reports else curves
    # Printed output names the series that was read, as "validation loss" for "loss".
    if not curves.first_line:
        curves.metric = wanted.metric or entry.get("metric", curves.metric)
    if curves.direction is None:
        raise ValueError(
            f"It is not known which way {curves.metric or 'the metric'} improves in "
            f"{source_name(source)}; give --direction minimize or --direction maximize "
            '(in Python, direction="minimize").'
        )
    if judge_by := entry.get("objective"):
        for curve in curves:
            curve.objective = SIGNS[curves.direction] * loss_of(curve, curves.direction, judge_by)
    return curves, curves.direction


def source_name(source: Any) -> str:
    if not isinstance(source, str | os.PathLike):
        return source.study_name if isinstance(source, Study) else "a search"
    if "://" in str(source):
        # All but the database's name may hold a password.
        source = str(source).rpartition("@")[2].partition("?")[0]
    return Path(source).resolve().name.removesuffix(".gz").removesuffix(".csv")


def listing(source: str | os.PathLike[str]) -> dict[str, Any]:
    """What an index beside a table says about it. Another program's index.json says nothing."""
    path = Path(source)
    with suppress(ValueError):
        for entry in read_index(path.parent / INDEX):
            if entry["file"] == path.name:
                return entry
    return {}


def read_index(path: Path) -> list[dict[str, Any]]:
    try:
        entries = json.loads(path.read_bytes())
        if not isinstance(entries, list):
            raise ValueError("it must hold a list, with an object for each table.")
        for entry in entries:
            if not (isinstance(entry, dict) and isinstance(entry.get("file"), str)):
                raise ValueError(f'each entry needs a "file"; got {entry!r}.')
            check_choice("direction", entry.get("direction"), [*SIGNS, None])
            check_choice("objective", entry.get("objective"), ["last", "best", None])
    except (OSError, ValueError) as error:
        raise ValueError(f"{path} is not an index of tables: {error}") from None
    return entries


def direction_warning(curves: CurveSet, direction: Direction) -> str | None:
    """A run gets worse if it ends further behind its start than it was ever ahead of it."""
    runs = [as_trace(curve, direction).losses for curve in curves]
    moved = [losses for losses in runs if len(losses) > 2 and losses[-1] != losses[0]]
    worse = sum(losses[-1] - losses[0] > losses[0] - losses.min() for losses in moved)
    if worse <= MOST * len(moved):
        return None
    other, verb = ("maximize", "rises") if direction == "minimize" else ("minimize", "falls")
    where = f" in {worse:,} of {len(curves):,} runs" if len(curves) > 1 else ""
    return (
        f"the direction is {direction}, but {curves.metric or 'the metric'} {verb}{where}. "
        f"If that is progress, give --direction {other}."
    )
