"""Recorded grids as jobs. Nothing is modelled or interpolated: each trial repeats a real run."""

from __future__ import annotations

import inspect
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
from optuna.trial import BaseTrial

from lc_pruners.analysis.sources import INDEX, read_index
from lc_pruners.bench.grids import Grid, is_grid, read_grid
from lc_pruners.bench.race.job import Benchmark, Job


def grid_jobs(folder: Path) -> dict[str, Job]:
    """A job for each family of grids that the folder's index lists."""
    index = folder / INDEX
    if not index.is_file():
        return {}
    families: dict[str, dict[Path, Grid]] = defaultdict(dict)
    for entry in read_index(index):
        path = folder / entry["file"]
        if is_grid(path):
            family = str(entry.get("family", path.stem))
            families[family][path] = read_grid(path, entry.get("metric"))
    return {family: GridJob(grids, index) for family, grids in families.items()}


class GridJob(Benchmark):
    """Each grid is a task, and each parameter a stepped range over its levels."""

    def __init__(self, grids: Mapping[Path, Grid], index: Path) -> None:
        self._grids = {path.stem: grid for path, grid in grids.items()}
        self.tasks = list(self._grids)
        self.files = [*grids, index, Path(__file__), Path(inspect.getfile(Grid))]
        self.steps = self._grids[self.tasks[0]].n_reports
        for path, grid in grids.items():
            if grid.n_reports != self.steps:
                raise ValueError(f"{path} must have {self.steps} reports, as its family has.")
            for name, levels in grid.levels.items():
                if not _rise_evenly(levels):
                    raise ValueError(f"{name} must rise in equal steps in {path}; got {levels}.")

    def __call__(self, trial: BaseTrial, seed: int) -> Iterator[float]:
        grid = self._grids[self.task(seed)]
        point = [_suggest_place(trial, name, levels) for name, levels in grid.levels.items()]
        yield from grid.values[tuple(point)].tolist()

    def reference(self, task: str) -> tuple[float, float]:
        endings = np.fmin(self._grids[task].values[..., -1], np.inf)
        return float(endings.min()), float(np.median(endings))


def _rise_evenly(levels: Sequence[float]) -> bool:
    steps = np.diff(levels)
    return len(steps) > 0 and steps[0] > 0 and np.allclose(steps, steps[0], atol=0)


def _suggest_place(trial: BaseTrial, name: str, levels: Sequence[float]) -> int:
    """Ask the trial for one of the levels, and give its place among them."""
    low, high = levels[0], levels[-1]
    # Rounded, since Optuna shortens a range that is not a whole number of steps in decimals.
    step = round(levels[1] - low, 9)
    value: float
    if all(isinstance(level, int) for level in levels):
        value = trial.suggest_int(name, int(low), int(high), step=int(step))
    else:
        value = trial.suggest_float(name, low, high, step=step)
    return round((value - low) / step)
