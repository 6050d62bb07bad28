"""The `trainer_state.json` that transformers' `Trainer` saves in each checkpoint."""

from __future__ import annotations

import json
import re
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from typing import Any

from lc_pruners.curves import CurveSet, Status
from lc_pruners.readers.choices import Wanted
from lc_pruners.readers.columns import natural
from lc_pruners.readers.limits import check_document, check_logs
from lc_pruners.readers.logged_runs import LoggedRun, as_curves, new_session, of_study
from lc_pruners.readers.nested_params import flat_params
from lc_pruners.readers.walk import fault, name_within

STATE = "trainer_state.json"
CHECKPOINT = re.compile(r"(tmp-)?checkpoint[-_].+|(last|best)[-_]checkpoint")
# The other arguments are in `training_args.bin`, a pickle.
PARAMS = ("train_batch_size", "num_train_epochs")


def read_states(root: Path, files: list[Path], wanted: Wanted) -> CurveSet:
    copies = defaultdict[Path, list[Path]](list)
    for path in sorted(files, key=lambda path: natural(path.parent.name), reverse=True):
        in_checkpoint = CHECKPOINT.fullmatch(path.parent.name)
        copies[path.parents[1 if in_checkpoint else 0]].append(path)
    # Each copy repeats those before it, so only the last and the newest are read. The one before
    # each serves if that is half written.
    for folder, paths in copies.items():
        numbered = [path for path in paths if re.fullmatch(r"checkpoint-\d+", path.parent.name)]
        paths.sort(key=lambda path: path.stat().st_mtime_ns, reverse=True)
        copies[folder] = paths[:2] + [path for path in paths[2:] if path not in numbered[2:]]
        for path in copies[folder]:
            check_document(path)
    check_logs([path for paths in copies.values() for path in paths])

    runs, paces, searched, skipped = [], set[float | None](), [], list[str]()
    for folder, paths in copies.items():
        states = {(name := name_within(root, path)): _load(path, name, skipped) for path in paths}
        if state := _latest(states, skipped):
            runs.append(_run(name_within(root, folder), state))
            paces.add(_steps_an_epoch(state))
            searched += runs[-1:] if state.get("is_hyper_param_search") else []
    for run in runs:
        run.by_step = len(paces) == 1
    # A search runs its trials in turn, so all but the last have ended.
    for run in sorted(searched, key=lambda run: natural(run.name))[:-1]:
        run.status = "stopped" if run.status == "running" else run.status
    return as_curves(of_study(runs, wanted.study), wanted, skipped)


def _latest(states: dict[str, dict[str, Any]], skipped: list[str]) -> dict[str, Any]:
    """The fullest state of the run that wrote last, given the newest file first.

    In a folder that was used twice, a longer first run leaves its last checkpoints behind.
    """
    own: list[dict[str, Any]] = []
    for name, state in states.items():
        if not state["log_history"]:
            continue
        if not own or _is_same_run(state, own[0]):
            own.append(state)
        else:
            skipped.append(f"{name}: of an earlier run in the same folder")
    own.sort(key=lambda state: len(state["log_history"]))
    # A half-written state lacks what follows its log, which an earlier one supplies.
    return {key: value for state in own for key, value in state.items()}


def _is_same_run(state: dict[str, Any], newest: dict[str, Any]) -> bool:
    short, long = sorted([state["log_history"], newest["log_history"]], key=len)
    # Compared as text, since NaN equals nothing.
    if repr(short[-1]) != repr(long[len(short) - 1]):
        return False
    # A rerun with the same seed repeats the losses, though not the time of an evaluation.
    end = newest.get("max_steps")
    outlasts = isinstance(end, int) and 0 < end < state["log_history"][-1]["step"]
    return not outlasts or any("eval_runtime" in entry for entry in short)


def _steps_an_epoch(state: dict[str, Any]) -> float | None:
    entry = next(
        (e for e in state["log_history"][::-1] if _is_number(e.get("epoch")) and e["epoch"]), None
    )
    return round(entry["step"] / entry["epoch"], 1) if entry else None


def _load(path: Path, name: str, skipped: list[str]) -> dict[str, Any]:
    """The state, in which each entry of the log has a step."""
    try:
        state = json.loads(content := path.read_bytes())
    except (ValueError, RecursionError):
        skipped.append(f"{name}: " + fault(path, "cut short or damaged; it is read up to there"))
        state = {"log_history": _whole_entries(content.decode(errors="replace"))}
    log = state.get("log_history") if isinstance(state, dict) else None
    if not isinstance(log, list):
        skipped.append(f"{name}: no log_history")
        return {"log_history": []}
    placed = [entry for entry in log if isinstance(entry, dict) and _is_number(entry.get("step"))]
    if len(placed) < len(log):
        skipped.append(f"{name}: {len(log) - len(placed):,} entries without a step")
    return {**state, "log_history": placed}


def _whole_entries(text: str) -> list[Any]:
    entries, decoder, comma = [], json.JSONDecoder(), re.compile(r"\s*,\s*")
    before = re.search(r'"log_history"\s*:\s*\[\s*', text)
    with suppress(ValueError, RecursionError):
        while before:
            entry, end = decoder.raw_decode(text, before.end())
            entries.append(entry)
            before = comma.match(text, end)
    return entries


def _is_number(value: Any) -> bool:
    return type(value) in (int, float)


def _run(name: str, state: dict[str, Any]) -> LoggedRun:
    session = new_session()
    # Training ends with an entry of totals. Its "train_loss" is a mean, and no point of a curve.
    totals = [entry for entry in state["log_history"] if _is_number(entry.get("train_runtime"))]
    for entry in (entry for entry in state["log_history"] if entry not in totals):
        for key, value in entry.items():
            # Some tools write a diverged loss as null, and others all numbers as text.
            if key != "step" and type(value) in (int, float, str, type(None)):
                with suppress(ValueError):
                    number = float("nan" if value is None else value)
                    session[key].steps.append(entry["step"])
                    session[key].values.append(number)
    run = LoggedRun(name, name, sessions=[session], status="finished" if totals else _status(state))
    run.status_known = run.status == "finished"
    run.groups = {parent.as_posix() for parent in Path(name).parents[:-1]}
    run.params = {key: state[key] for key in PARAMS if _is_number(state.get(key))}
    if "learning_rate" in session:
        run.params["peak_learning_rate"] = max(session["learning_rate"].values)
    if isinstance(state.get("trial_params"), dict):
        run.params |= flat_params(state["trial_params"])
    if _is_number(state.get("max_steps")) and state["max_steps"] > 0:
        run.last_step = state["max_steps"]
    run.seconds = sum(entry["train_runtime"] for entry in totals)
    # The state keeps the best value of `metric_for_best_model`, but not its name.
    for key, (_, values) in session.items():
        best = state.get("best_metric")
        if key.startswith("eval_") and best in values and min(values) < max(values):
            if best == min(values):
                run.goals[key] = "minimize"
            elif best == max(values):
                run.goals[key] = "maximize"
    return run


def _status(state: dict[str, Any]) -> Status:
    """A checkpoint short of the end looks the same whether the run is alive, pruned or dead."""
    with suppress(LookupError, TypeError):
        if state["global_step"] >= state["max_steps"] > 0:
            return "finished"
        if state["stateful_callbacks"]["TrainerControl"]["args"]["should_training_stop"]:
            return "finished"
    return "running"
