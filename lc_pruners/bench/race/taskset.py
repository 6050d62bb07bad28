"""The recorded runs of TaskSet (Metz et al. 2020), from a clone of machinelearningnuremberg/DPL."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from optuna.trial import BaseTrial

from lc_pruners.bench.race.job import Benchmark
from lc_pruners.curves import Array

STEPS = 50


class TaskSet(Benchmark):
    """A trial repeats the recorded run nearest to its parameters, all on log scales."""

    steps = STEPS

    def __init__(self, tables: Sequence[Path]) -> None:
        self._tables = {table.stem: table for table in tables}
        self.tasks, self.files = list(self._tables), [*tables, Path(__file__)]

    def __call__(self, trial: BaseTrial, seed: int) -> Iterator[float]:
        ranges, logs, curves = _read(self._tables[self.task(seed)])
        asked = np.log(
            [trial.suggest_float(name, *ends, log=True) for name, ends in ranges.items()]
        )
        distances = (((logs - asked) / np.ptp(logs, axis=0)) ** 2).sum(axis=1)
        yield from curves[distances.argmin()].tolist()

    def reference(self, task: str) -> tuple[float, float]:
        endings = np.fmin(_read(self._tables[task])[2][:, -1], np.inf)
        return float(endings.min()), float(np.median(endings))


@cache
def _read(table: Path) -> tuple[dict[str, list[float]], Array, Array]:
    """Each parameter's range, then the log parameters and validation losses of each run."""
    try:
        runs = json.loads(table.read_bytes())
        params = pd.DataFrame([run["hp"] for run in runs])
        # The first loss is from before training. A run that is cut short has diverged.
        padded = (run["valid"]["loss"][1:] + [np.nan] * STEPS for run in runs)
        curves = np.array([curve[:STEPS] for curve in padded], float)
        for name in ("beta1", "beta2"):
            params[f"one_minus_{name}"] = 1 - params.pop(name)
    except (ValueError, LookupError, TypeError) as error:
        raise ValueError(f"{table} is not a table of TaskSet: {error!r}") from error
    ranges = params.agg(["min", "max"]).to_dict("list")
    return ranges, np.log(params.to_numpy()), curves
