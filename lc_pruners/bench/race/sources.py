"""Finds the jobs that a user names: recorded grids, a public benchmark, or their own generator."""

from __future__ import annotations

import inspect
import sys
import traceback
from collections.abc import Callable, Iterator
from importlib import import_module
from pathlib import Path

from optuna.trial import BaseTrial

from lc_pruners._checks import check_integer
from lc_pruners.bench.grids import path_of
from lc_pruners.bench.race.grid_jobs import grid_jobs
from lc_pruners.bench.race.job import Job
from lc_pruners.bench.race.store import PACKAGE
from lc_pruners.bench.race.taskset import TaskSet
from lc_pruners.bench.race.yahpo import SCENARIOS, Surrogate


def find_jobs(source: str, steps: int | None = None) -> dict[str, Job]:
    """The jobs by name. `steps` is the length of a run of a user's generator."""
    folder = Path(path_of(source)).resolve()
    if not folder.is_dir():
        return {source: OwnJob(source, steps)}
    jobs = grid_jobs(folder)
    for name in SCENARIOS:
        try:
            if (folder / name / "model.onnx").exists():
                jobs[name] = Surrogate(folder / name)
        except (ValueError, LookupError, TypeError) as error:
            raise ValueError(f"{folder / name} is not YAHPO Gym's scenario: {error!r}") from error
    if tables := sorted(folder.glob("data/taskset/*.json")):
        jobs["taskset"] = TaskSet(tables)
    if not jobs:
        raise ValueError(
            f"{folder} is no clone of slds-lmu/yahpo_data, with {' or '.join(SCENARIOS)}, "
            "nor of machinelearningnuremberg/DPL, with data/taskset, nor a folder of grids."
        )
    return jobs


class OwnJob(Job):
    """A user's `function(trial)` or `function(trial, seed)`, which each process imports."""

    def __init__(self, source: str, steps: int | None) -> None:
        self._source, self._folder = source, str(Path.cwd())
        self._module, _, self._name = source.partition(":")
        if not all(word.isidentifier() for word in (*self._module.split("."), self._name)):
            raise ValueError(f"{source} is neither a folder nor of the form module:function.")
        function = self._function()
        if not inspect.isgeneratorfunction(inspect.unwrap(function)):
            raise ValueError(f"{source} must be a generator, which yields a loss after each step.")
        self._seeded = "seed" in inspect.signature(function).parameters
        if not (length := steps or getattr(function, "steps", None)):
            raise ValueError(f"Say with --steps how many losses a full run of {source} yields.")
        check_integer("steps", length, 1)
        self.steps = length
        self.files = _code_around(Path(inspect.getfile(sys.modules[self._module])))

    def __call__(self, trial: BaseTrial, seed: int) -> Iterator[float]:
        try:
            yield from map(float, self._function()(trial, **{"seed": seed} if self._seeded else {}))
        except Exception as error:
            raise ValueError(f"{self._source} failed on {trial.params}: {_told(error)}") from error

    def _function(self) -> Callable:
        if self._folder not in sys.path:
            sys.path.insert(0, self._folder)
        try:
            return getattr(import_module(self._module), self._name)
        except Exception as error:
            raise ValueError(f"Cannot import {self._source}: {_told(error)}") from error


def _code_around(module: Path) -> list[Path]:
    """The Python files beside a module, and those imported from below it, libraries aside."""
    imported = (vars(x).get("__file__") for x in list(sys.modules.values()) if inspect.ismodule(x))
    below = [file for file in map(Path, filter(None, imported)) if _is_own(file, module.parent)]
    return sorted({module, *module.parent.glob("*.py"), *below})


def _is_own(file: Path, folder: Path) -> bool:
    library = "site-packages" in file.parts or PACKAGE in file.parents
    return folder in file.parents and not library and file.is_file()


def _told(error: Exception) -> str:
    """The error in one line, with the last place in the user's code that it passed through."""
    frames = traceback.extract_tb(error.__traceback__)
    own = [frame for frame in frames if _is_own(Path(frame.filename), Path.cwd())]
    return repr(error) + "".join(f" at {f.filename}, line {f.lineno}" for f in own[-1:])
