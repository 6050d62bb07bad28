"""A sweep file of Weights & Biases, as the options that it stands for."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from lc_pruners.curves import Direction
from lc_pruners.readers.hparams_file import PlainLoader
from lc_pruners.readers.limits import check_document
from lc_pruners.tune.command import is_macro
from lc_pruners.tune.space import Space
from lc_pruners.tune.sweep_parameters import SweepParameters

SUFFIXES = (".yaml", ".yml", ".json")
READ = ("program", "command", "metric", "parameters", "method", "run_cap", "count")
# Our pruner takes the place of `early_terminate`. The others matter only to W&B's server.
UNUSED = ("early_terminate", "name", "description", "project", "entity")
DEFAULT_COMMAND = ("${interpreter}", "${program}", "${args}")


@dataclass
class Sweep:
    """
    Attributes:
        command: Empty if the file names no program.
        target: Once a trial has reached this, no further one starts.
        notes: What is not done as W&B would do it.
        problems: What the command line may still make up for.
    """

    command: list[str] = field(default_factory=list)
    space: Space = field(default_factory=dict)
    metric: str | None = None
    direction: Direction | None = None
    target: float | None = None
    trials: int | None = None
    is_grid: bool = False
    notes: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)


def is_sweep_file(word: str) -> bool:
    return word.lower().endswith(SUFFIXES)


def read_sweep(path: Path) -> Sweep:
    """Raises a ValueError only if nothing can be read. Otherwise see the sweep's `problems`."""
    check_document(path)
    try:
        document = _load(path)
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise ValueError(f"Cannot use {path}: {error}") from None
    if not isinstance(document, dict):
        raise ValueError(f"Cannot use {path}: it must map keys such as `parameters` to values.")
    sweep = Sweep()
    for key in document:
        if key not in READ + UNUSED:
            sweep.notes.append(f"{key!r} is ignored")
    _read_method(document, sweep)
    _read_metric(document, sweep)
    _read_count(document, sweep)
    _read_command(document, sweep)
    _read_parameters(document, sweep)
    return sweep


def _load(path: Path) -> Any:
    """Not all JSON is YAML, which refuses a file that is indented with tabs."""
    if path.suffix.lower() == ".json":
        return json.loads(path.read_bytes())
    return yaml.load(path.read_bytes(), PlainLoader)


def _read_method(document: dict[str, Any], sweep: Sweep) -> None:
    method = str(document.get("method") or "bayes").lower()
    sweep.is_grid = method == "grid"
    if method not in ("grid", "random", "bayes", "bayesian"):
        sweep.problems.append(f"method must be grid, random or bayes; got {method!r}")


def _read_metric(document: dict[str, Any], sweep: Sweep) -> None:
    metric = document.get("metric") or {}
    if isinstance(metric, str):
        metric = {"name": metric}
    if not isinstance(metric, dict):
        sweep.problems.append(f"metric must have a name and a goal; got {metric!r:.60}")
        return
    if metric.get("name") is not None:
        sweep.metric = str(metric["name"])
    goal = str(metric.get("goal") or "").lower()
    if goal in ("minimize", "minimise", "min"):
        sweep.direction = "minimize"
    elif goal in ("maximize", "maximise", "max"):
        sweep.direction = "maximize"
    elif goal:
        sweep.problems.append(f"the metric's goal must be minimize or maximize; got {goal!r}")
    if isinstance(metric.get("target"), int | float | None):
        sweep.target = metric.get("target")
    else:
        sweep.problems.append(f"the metric's target must be a number; got {metric['target']!r:.60}")


def _read_count(document: dict[str, Any], sweep: Sweep) -> None:
    for key in ("count", "run_cap"):
        count = document.get(key)
        if isinstance(count, int) and count > 0:
            sweep.trials = min(count, sweep.trials or count)
        elif count is not None:
            sweep.problems.append(f"{key} must be a whole number above 0; got {count!r:.60}")


def _read_command(document: dict[str, Any], sweep: Sweep) -> None:
    command, program = document.get("command") or list(DEFAULT_COMMAND), document.get("program")
    if not isinstance(command, list):
        sweep.problems.append(f"command must be a list of arguments; got {command!r:.60}")
        return
    words = [str(word) for word in command]
    for word in words:
        if re.fullmatch(r"\$\{.*\}", word) and word != "${program}" and not is_macro(word):
            sweep.problems.append(f"command has {word}, which is no macro of W&B's")
    if program is None and "${program}" in words:
        return
    sweep.command = [str(program) if word == "${program}" else word for word in words]


def _read_parameters(document: dict[str, Any], sweep: Sweep) -> None:
    specs = document.get("parameters") or {}
    if not isinstance(specs, dict):
        sweep.problems.append(f"parameters must map names to values; got {specs!r:.60}")
        return
    parameters = SweepParameters(specs)
    sweep.space = parameters.space
    sweep.problems += parameters.problems
    sweep.notes += parameters.notes
