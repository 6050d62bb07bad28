"""Tables of recorded runs: the bundled ones, a folder with an index, or any saved search."""

from __future__ import annotations

import json
import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from lc_pruners._checks import check_choice
from lc_pruners.bench.scoring import loss_of
from lc_pruners.curves import SIGNS, Array, CurveSet, Direction, JudgeBy
from lc_pruners.readers.sources import read_curves
from lc_pruners.study.results import scored_by

BUNDLED = Path(__file__).parent / "bundled"
INDEX = "index.json"


@dataclass(eq=False)
class Table:
    """The finished runs of one task.

    Attributes:
        family: Tables of one family are alike, and together weigh as much as any other family.
        tpe: Whether the runs cover the search space densely enough to follow a sampler.
    """

    name: str
    family: str
    curves: CurveSet
    direction: Direction
    judge_by: JudgeBy
    tpe: bool = True

    @cached_property
    def losses(self) -> Array:
        """The score of each run, lower being better; infinite for a run that diverged."""
        return np.array([loss_of(curve, self.direction, self.judge_by) for curve in self.curves])


def load_tables(
    sources: Sequence[str | Path] = (),
    *,
    only: str = "",
    metric: str | None = None,
    direction: Direction | None = None,
    study: str | None = None,
) -> list[Table]:
    """The tables in these sources, or the bundled ones, whose file name holds `only`."""
    tables = []
    for source in sources or [BUNDLED]:
        for path, entry in _entries(source):
            if only in Path(path).name:
                tables.append(_load(path, entry, metric, direction, study))
    if not tables:
        raise ValueError(f"No table has {only!r} in its name." if only else "No table is listed.")
    return tables


def read_source(
    source: str | Path,
    metric: str | None,
    direction: Direction | None,
    study: str | None,
    entry: dict[str, Any] | None = None,
) -> tuple[CurveSet, Direction]:
    """The source's curves, completed from its entry in an index, and their direction."""
    entry = entry or _listing(source)
    curves = read_curves(source, metric, direction or entry.get("direction"), study)
    curves.metric = metric or entry.get("metric", curves.metric)
    if curves.direction is None:
        raise ValueError(
            f"{source_name(source)} does not say which way {curves.metric or 'its metric'} "
            "improves; choose --direction minimize or --direction maximize."
        )
    if judge_by := entry.get("objective"):
        for curve in curves:
            curve.objective = SIGNS[curves.direction] * loss_of(curve, curves.direction, judge_by)
    return curves, curves.direction


def source_name(source: str | Path) -> str:
    if "://" in str(source):
        # All but the database's name may hold a password.
        source = str(source).rpartition("@")[2].partition("?")[0]
    return Path(source).resolve().name.removesuffix(".gz").removesuffix(".csv")


def _entries(source: str | Path) -> list[tuple[str | Path, dict[str, Any]]]:
    """Each table in the source, with what an index says about it."""
    path = Path(source)
    if (path / INDEX).is_file():
        return [(path / entry["file"], entry) for entry in _read_index(path / INDEX)]
    return [(source, _listing(source))]


def _listing(source: str | Path) -> dict[str, Any]:
    """What an index beside a table says about it. Another program's index.json says nothing."""
    path = Path(source)
    with suppress(ValueError):
        for entry in _read_index(path.parent / INDEX):
            if entry["file"] == path.name:
                return entry
    return {}


def _read_index(path: Path) -> list[dict[str, Any]]:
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


def _load(
    source: str | Path,
    entry: dict[str, Any],
    metric: str | None,
    direction: Direction | None,
    study: str | None,
) -> Table:
    name = source_name(source)
    read, direction = read_source(source, metric, direction, study, entry)
    whole = [curve for curve in read if curve.status == "finished" and len(curve)]
    skipped = read.skipped
    if len(whole) < len(read):
        skipped = [f"{len(read) - len(whole)} of {len(read)} runs: not finished", *skipped]
    curves = CurveSet(whole, metric=read.metric, direction=direction, skipped=skipped)
    judge_by = entry.get("objective") or scored_by(whole, direction)
    family = str(entry.get("family", name))
    table = Table(name, family, curves, direction, judge_by, bool(entry.get("tpe", True)))
    if (usable := int((table.losses < math.inf).sum())) < 4:
        raise ValueError(f"{name} has {usable} finished runs with a score; at least 4 are needed.")
    return table
