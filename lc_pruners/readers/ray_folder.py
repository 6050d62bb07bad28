"""A Ray Tune experiment, from its JSON logs. Ray is not imported, and nothing is unpickled."""

from __future__ import annotations

import json
import math
import os
import re
from array import array
from collections.abc import Iterator
from dataclasses import dataclass, field
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

from lc_pruners.curves import Curve, CurveSet, Status
from lc_pruners.readers import columns, metric_names
from lc_pruners.readers.choices import Wanted, choose, no_reports
from lc_pruners.readers.limits import check_logs
from lc_pruners.readers.nested_params import flat_params
from lc_pruners.readers.walk import fault

STATE_FILES = "experiment_state-*.json"
LOG, ITERATION = "result.json", "training_iteration"
PARAMS = "params.json"
# How a pickled `TuneConfig` without a scheduler reads. It is among the first things in the file.
TUNER, UNSCHEDULED, TUNER_HEAD = "tuner.pkl", b"scheduler\x94N\x8c\x0bnum_samples", 2**24
PREFIX = "lc_pruners/"
STOPPED = PREFIX + "stopped"


@dataclass
class _Trial:
    folder: Path
    # From the experiment's state, which may lag behind the logs or be missing.
    state: str | None = None
    ended_itself: bool = True
    start: float | None = None
    limits: dict[str, Any] = field(default_factory=dict)
    # From the trial's log.
    steps: array[float] = field(default_factory=lambda: array("d"))
    values: array[float] = field(default_factory=lambda: array("d"))
    last: dict[str, Any] = field(default_factory=dict)
    cut: bool = False


def is_experiment(folder: Path, subfolders: list[str], files: list[str]) -> bool:
    return any(fnmatch(name, STATE_FILES) for name in files) or any(
        all(os.path.exists(os.path.join(folder, sub, name)) for name in (LOG, PARAMS))
        for sub in subfolders
    )


def read_experiment(folder: Path, wanted: Wanted, only: str | None = None) -> CurveSet:
    """All trials, or `only` the one in that subfolder; the others show whether it was cut short."""
    folders = sorted({log.parent for name in (LOG, PARAMS) for log in folder.glob(f"*/{name}")})
    logs = [path / LOG for path in folders if (path / LOG).is_file()]
    check_logs([*logs, *folder.glob(STATE_FILES)])
    trials, skipped = {path.name: _Trial(path) for path in folders}, list[str]()
    tuned = _read_states(folder, trials, skipped)
    if not any(result for log in logs for _, result in _results(log)):
        raise no_reports([f"{p.name}/{LOG}: {fault(p / LOG, 'empty or damaged')}" for p in folders])
    metric, step = wanted.metric or tuned or metric_names.pick(None, _metrics(logs)), ITERATION
    if wanted.step is not None:
        results = (result or {} for log in logs for _, result in _results(log))
        step = choose("step", wanted.step, {name: 0 for one in results for name in _numbered(one)})
    for trial in trials.values():
        _read_log(trial, metric, step, skipped)
    if not any(trial.steps for trial in trials.values()):
        choices = [name for name in _metrics(logs) if name != metric]
        return read_experiment(
            folder, wanted._replace(metric=choose("metric", metric, choices)), only
        )

    longest = max(trial.last.get(ITERATION, 0) for trial in trials.values())
    completed = _not_stopped_by_scheduler(folder, trials, ranked=tuned in (None, metric))
    if only:
        trials = {name: trial for name, trial in trials.items() if name == only}
        skipped = [line for line in skipped if only in line]
    curves = []
    for trial in sorted(trials.values(), key=lambda trial: trial.start or 0):
        if not trial.steps:
            skipped.append(f"trial {trial.folder.name}: no reports of {metric!r}")
            continue
        curves.append(_curve(trial, _status(trial, longest, trial.folder.name in completed)))
    return CurveSet(curves, metric=metric, skipped=skipped)


def _curve(trial: _Trial, status: Status) -> Curve:
    last = trial.last
    params = {name: _unwrapped(v) for name, v in flat_params(last.get("config") or {}).items()}
    name, seconds = last.get("trial_id", trial.folder.name), last.get("time_total_s")
    curve = Curve(
        trial.values, params, steps=trial.steps, status=status, name=name, seconds=seconds
    )
    curve.started = trial.start
    curve.stored = {k.removeprefix(PREFIX): v for k, v in last.items() if k.startswith(PREFIX)}
    return curve


def _read_states(folder: Path, trials: dict[str, _Trial], skipped: list[str]) -> str | None:
    """Add what the experiment's state says of each trial; return the metric that it tuned."""
    metric, seen = None, set[str]()
    for path in sorted(folder.glob(STATE_FILES), reverse=True):
        try:
            state = json.loads(path.read_bytes())
            saved = [(json.loads(trial), json.loads(run)) for trial, run in state["trial_data"]]
            records = {
                trial["relative_logdir"]: (trial["status"], trial, run) for trial, run in saved
            }
        except (ValueError, LookupError, TypeError):
            skipped.append(f"{path.name}: cut short, damaged or of an unknown version")
            continue
        for name in sorted((records.keys() & trials.keys()) - seen):
            status, trial, run = records[name]
            if seen:
                # A name that is used again gives the same folder; Ray too reads the latest search.
                skipped.append(f"trial {name}: of an earlier search in the same folder")
                del trials[name]
            else:
                trials[name].state, trials[name].start = status, run.get("start_time")
                trials[name].limits = trial.get("stopping_criterion") or {}
                trials[name].ended_itself = bool((run.get("last_result") or {}).get("done"))
        metric = metric if seen else state.get("runner_data", {}).get("_metric")
        seen |= records.keys()
    return metric


def _results(log: Path) -> Iterator[tuple[int, dict[str, Any] | None]]:
    """Each line's number and result, which is None if the line is damaged."""
    with log.open("rb") as file:
        for number, line in enumerate(file, 1):
            try:
                result = json.loads(line)
                whole = isinstance(result[ITERATION], int | float)
            except (ValueError, LookupError, TypeError):
                whole = False
            if line.strip():
                yield number, result if whole else None


def _read_log(trial: _Trial, metric: str, axis: str, skipped: list[str]) -> None:
    log = trial.folder / LOG
    for number, result in _results(log) if log.is_file() else ():
        trial.cut = result is None
        if result is None:
            skipped.append(f"{trial.folder.name}/{LOG}, line {number}: {fault(log)}")
            continue
        step, value = (
            _number(result[key]) if key in result else _numbered(result).get(key)
            for key in (axis, metric)
        )
        # A retry goes back to its checkpoint.
        while step is not None and trial.steps and trial.steps[-1] >= step:
            del trial.steps[-1], trial.values[-1]
        if step is not None and value is not None:
            trial.steps.append(step)
            trial.values.append(value)
        trial.start = trial.start or result.get("timestamp", 0) - int(result.get("time_total_s", 0))
        trial.last = result


def _numbered(entries: dict[str, Any], prefix: str = "") -> dict[str, float]:
    """The numbers in a result, by the names that Ray gives them, with nested keys joined by "/"."""
    found: dict[str, float] = {}
    for key, value in entries.items():
        if isinstance(value, dict):
            found |= _numbered(value, f"{prefix}{key}/")
        elif (number := _number(value)) is not None:
            found[prefix + key] = number
    return found


def _number(value: Any) -> float | None:
    if isinstance(value, str):
        # Ray logs a NumPy NaN as "null", and a tensor as its repr.
        tensor = re.match(r"tensor\((-?[\d.]+(?:e[-+]\d+)?|nan|-?inf)[,)]", value)
        return float(tensor[1]) if tensor else math.nan if value == "null" else None
    return value if type(value) in (int, float) else None


def _metrics(logs: list[Path]) -> list[str]:
    results = (result or {} for log in logs for _, result in _results(log))
    own = ({k: v for k, v in result.items() if k not in columns.RAY_KEYS} for result in results)
    found = dict.fromkeys(name for result in own for name in _numbered(result))
    return [n for n in found if n not in columns.STEP and not n.startswith(PREFIX)]


def _not_stopped_by_scheduler(folder: Path, trials: dict[str, _Trial], ranked: bool) -> set[str]:
    """The trials whose `done`, if any, came from a stopper, a `stop` condition or themselves."""
    if (folder / TUNER).is_file():
        with (folder / TUNER).open("rb") as file:
            if UNSCHEDULED in file.read(TUNER_HEAD):
                return set(trials)
    met = {
        name
        for name, trial in trials.items()
        for key, limit in trial.limits.items()
        if isinstance(limit, int | float) and _numbered(trial.last).get(key, math.nan) >= limit
    }
    return met | _leaders(trials) if ranked else met


def _leaders(trials: dict[str, _Trial]) -> set[str]:
    """The trials that were ahead of all others when they ended. No scheduler stops those."""
    reported = {name: trial for name, trial in trials.items() if trial.steps}
    # The logs do not name the mode, but most trials improve.
    moves = [(t.values[-1] > t.values[0]) - (t.values[-1] < t.values[0]) for t in reported.values()]
    if not (sign := sum(moves)):
        return set()
    best = {trial.steps[-1]: -math.inf for trial in reported.values()}
    for trial in reported.values():
        for step, value in zip(trial.steps, trial.values, strict=True):
            if step in best:
                best[step] = max(best[step], sign * value)
    return {name for name, t in reported.items() if sign * t.values[-1] >= best[t.steps[-1]]}


def _status(trial: _Trial, longest: float, completed: bool) -> Status:
    if trial.state == "ERROR" or (trial.state is None and (trial.folder / "error.txt").exists()):
        return "failed"
    if trial.cut or (trial.state not in ("TERMINATED", None) and not trial.last.get("done")):
        return "running"
    if trial.last.get(STOPPED):
        return "stopped"
    # A scheduler's stop is logged as `done`, like a limit on iterations; a function's end is not.
    # A trial that was ended from outside, as by a time budget, is never marked as done.
    pruned = STOPPED not in trial.last and not completed
    ended = pruned if trial.last.get("done") else not trial.ended_itself
    return "stopped" if ended and trial.last[ITERATION] < longest else "finished"


def _unwrapped(value: Any) -> Any:
    """The name in a logged repr such as "<function relu at 0x7f3a>", whose address varies."""
    pattern = r"<(?:class '|function )?(?:[\w<>]+\.)*([\w<>]+)(?:'|(?: object)? at 0x\w+)>"
    match = re.fullmatch(pattern, value) if isinstance(value, str) else None
    return match[1] if match else value
