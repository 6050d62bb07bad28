"""Training that was recorded at every point of a grid of parameters."""

from __future__ import annotations

import json
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from lc_pruners.curves import Array, Curve, CurveSet

TRANSFORMERS = Path(__file__).parent / "bundled" / "transformers"


@dataclass(frozen=True)
class Grid:
    """One task's runs, under a metric for which lower is better.

    Attributes:
        levels: Each parameter's values, which rise in equal steps.
        values: The metric, with an axis for each parameter and a last one for the reports.
    """

    metric: str
    levels: dict[str, list[float]]
    values: Array

    @property
    def n_reports(self) -> int:
        return self.values.shape[-1]

    def curves(self) -> CurveSet:
        points = product(*self.levels.values())
        curves = []
        for point, values in zip(points, self.values.reshape(-1, self.n_reports), strict=True):
            curves.append(Curve(values, dict(zip(self.levels, point, strict=True))))
        return CurveSet(curves, metric=self.metric, direction="minimize")


def path_of(source: str | Path) -> str | Path:
    """`transformers` names the bundled grids, unless the current folder has such an entry."""
    if source == TRANSFORMERS.name and not Path(source).exists():
        return TRANSFORMERS
    return source


def is_grid(source: str | Path) -> bool:
    return Path(source).suffix == ".npz"


def read_grid(path: Path, metric: str | None) -> Grid:
    try:
        with np.load(path) as stored:
            arrays = dict(stored)
        levels = json.loads(str(arrays.pop("grid")))
        shape = [len(own) for own in levels.values()]
        for name, rows in arrays.items():
            arrays[name] = rows.astype(float).reshape(*shape, rows.shape[1])
    except (BadZipFile, EOFError, ValueError, LookupError, TypeError, AttributeError) as error:
        raise ValueError(f"{path} is not a grid of recorded runs: {error!r}") from error
    if metric is None or metric not in arrays:
        raise ValueError(f"The metric of {path} must be {' or '.join(arrays)}; got {metric!r}.")
    return Grid(metric, levels, arrays[metric])
