"""Tables of recorded runs: the bundled ones, a folder with an index, or any saved search."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from lc_pruners.analysis.sources import INDEX, listing, read_index, read_source, source_name
from lc_pruners.bench.grids import is_grid, path_of, read_grid
from lc_pruners.curves import Array, CurveSet, Direction, JudgeBy
from lc_pruners.readers.choices import Wanted
from lc_pruners.study.saved import scored_by
from lc_pruners.study.scoring import loss_of

BUNDLED = Path(__file__).parent / "bundled"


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
    sources: Sequence[str | Path] = (), *, only: str = "", **wanted: Any
) -> list[Table]:
    """The tables in these sources, or the bundled ones, whose file name holds `only`.

    Other arguments are those of `read_curves`.
    """
    entries = [pair for source in sources or [BUNDLED] for pair in _entries(path_of(source))]
    tables = [_load(p, entry, Wanted(**wanted)) for p, entry in entries if only in Path(p).name]
    if not tables:
        raise ValueError(f"No table has {only!r} in its name." if only else "No table is listed.")
    return tables


def _entries(source: str | Path) -> list[tuple[str | Path, dict[str, Any]]]:
    """Each table in the source, with what an index says about it."""
    path = Path(source)
    if (path / INDEX).is_file():
        return [(path / entry["file"], entry) for entry in read_index(path / INDEX)]
    return [(source, listing(source))]


def _load(source: str | Path, entry: dict[str, Any], wanted: Wanted) -> Table:
    if is_grid(source):
        return _load_grid(Path(source), entry, wanted)
    name = source_name(source)
    read, direction = read_source(source, wanted, entry)
    curves = read.where(lambda curve: curve.status == "finished")
    if len(curves) < len(read):
        curves.skipped = [
            f"{len(read) - len(curves)} of {len(read)} runs: not finished",
            *read.skipped,
        ]
    judge_by = entry.get("objective") or scored_by(curves, direction)
    family = str(entry.get("family", name))
    table = Table(name, family, curves, direction, judge_by, bool(entry.get("tpe", True)))
    if (usable := int((table.losses < math.inf).sum())) < 4:
        raise ValueError(f"{name} has {usable} finished runs with a score; at least 4 are needed.")
    return table


def _load_grid(path: Path, entry: dict[str, Any], wanted: Wanted) -> Table:
    if wanted.direction == "maximize":
        raise ValueError(f"Lower is better for every metric of {path.name}; got --direction max.")
    curves = read_grid(path, wanted.metric or entry.get("metric")).curves()
    family = str(entry.get("family", path.stem))
    return Table(path.stem, family, curves, "minimize", entry.get("objective") or "last")
