"""What TensorBoard, MLflow, transformers and W&B have in common: runs of named series."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from importlib import import_module
from typing import Any

from lc_pruners.curves import Array, Curve, CurveSet, Direction, Status
from lc_pruners.readers import metric_names
from lc_pruners.readers.choices import Wanted, choose, refuse_study
from lc_pruners.readers.columns import natural, plain
from lc_pruners.readers.limits import check_size
from lc_pruners.readers.steps import OWN_STEP, Series, Session, is_counter, place


@dataclass(eq=False)
class LoggedRun:
    """One run, as its logger recorded it.

    Attributes:
        key: What tells it from other runs of the same name.
        study: The experiment or project. Only one is read at a time.
        groups: Other names by which `study` may choose it, such as that of its sweep.
        parent: The key of the run that holds it.
        sessions: What each process logged, oldest first. A resumed run has several.
        spans: When each process began and last wrote, in seconds since 1970.
        status: None where the logger does not say.
        status_known: False if the logger would say the same of a run that was pruned.
        by_step: Whether its steps compare with the other runs', so that epochs are not needed.
        last_step: Where the trainer has worked out that it will end.
        goals: The metrics that the run set out to improve.
        axes: The series that it declared as the steps of a metric, or of a pattern such as "val/*".
        results: The final scores that it logged beside its curves.
    """

    name: str
    key: str = ""
    study: str = ""
    groups: set[str] = field(default_factory=set)
    parent: str | None = None
    params: dict[str, Any] = field(default_factory=dict)
    sessions: list[Session] = field(default_factory=list)
    spans: list[tuple[float, float]] = field(default_factory=list)
    seconds: float | None = None
    status: Status | None = None
    status_known: bool = True
    by_step: bool = False
    last_step: float | None = None
    goals: dict[str, Direction] = field(default_factory=dict)
    axes: dict[str, str] = field(default_factory=dict)
    results: dict[str, float] = field(default_factory=dict)


def new_session() -> Session:
    return defaultdict(Series.empty)


def is_needed(name: str, wanted: Wanted) -> bool:
    """A series that is not needed may be left empty, so that its name can still be offered."""
    asked = plain(name) in (plain(wanted.metric or name), plain(wanted.step or ""))
    return asked or is_counter(name)


def parser(module: str, extra: str) -> Any:
    try:
        return import_module(module)
    except ImportError as error:
        raise ImportError(
            f'Reading these logs needs an extra: pip install "lc-pruners[{extra}]" ({error}).'
        ) from error


def of_study(runs: list[LoggedRun], study: str | None) -> list[LoggedRun]:
    check_size(runs=len(runs))
    names = {run.study for run in runs}
    if not runs or (study is None and len(names) == 1):
        return runs
    if study is not None:
        names = names.union(*(run.groups for run in runs)) - {""}
    if not names:
        refuse_study(study)
    study = choose("study", study, sorted(names, key=natural))
    return [run for run in runs if run.study == study or study in run.groups]


def as_curves(runs: list[LoggedRun], wanted: Wanted, skipped: list[str]) -> CurveSet:
    runs = sorted(runs, key=lambda run: (min(run.spans, default=(0,))[0], natural(run.name)))
    if not any(session for run in runs for session in run.sessions):
        return CurveSet([], skipped=skipped + [f"run {run.name}: no numbers" for run in runs])
    goals = {name: way for run in runs for name, way in run.goals.items()}
    metric = _metric(runs, wanted, goals)
    _tell_apart(runs)
    runs = _trials(runs, metric, skipped)
    axis = _axis(runs, metric, wanted.step)
    placed, by_step = place([run.sessions for run in runs], metric, axis, _planned_in_steps(runs))
    curves = []
    for run, (steps, values, left_out) in zip(runs, placed, strict=True):
        if run.last_step and by_step:
            run.params["max_steps"] = run.last_step
        if left_out:
            skipped.append(
                f"run {run.name}: {left_out:,} of {left_out + len(steps):,} reports, "
                "as the run went over their steps again"
            )
        curves.append(_curve(run, metric, steps, values, alone=len(runs) == 1))
    _infer_endings(runs, curves)
    found = CurveSet(curves, metric=metric, direction=goals.get(metric), skipped=skipped)
    found.step_name = axis or ("step" if by_step else "epoch")
    return found


def _curve(run: LoggedRun, metric: str, steps: Array, values: Array, *, alone: bool) -> Curve:
    status = run.status or "finished"
    # Any exception fails a logged run, and in a search the usual one is Optuna's `TrialPruned`.
    if status == "failed" and not (run.status_known or alone) and math.isfinite(values[-1]):
        status = "stopped"
    curve = Curve(values, run.params, steps=steps, status=status, name=run.name)
    curve.objective, curve.seconds = run.results.get(metric), run.seconds or _covered(run.spans)
    curve.status_known = run.status_known or status == "failed"
    curve.started = min(run.spans, default=(0,))[0] or None
    return curve


def _axis(runs: list[LoggedRun], metric: str, wanted: str | None) -> str | None:
    """The series that was asked for as the steps, or else declared, if every run logged it."""
    logged = [{name for part in run.sessions if metric in part for name in part} for run in runs]
    common = sorted(set.intersection(*logged)) if runs else []
    if wanted is not None:
        return choose("step", wanted, [*common, *{OWN_STEP} - {*common}])
    declared = {
        key: name for run in runs for key, name in run.axes.items() if fnmatchcase(metric, key)
    }
    axis = declared.get(metric) or declared.get(max(declared, key=len, default=""))
    return axis if axis in common else None


def _metric(runs: list[LoggedRun], wanted: Wanted, goals: dict[str, Direction]) -> str:
    longest: Counter[str] = Counter()
    for run in runs:
        lengths: Counter[str] = Counter()
        for session in run.sessions:
            lengths.update({name: len(series.steps) for name, series in session.items()})
        for name, length in lengths.items():
            longest[name] = max(longest[name], length)
    names = sorted(longest, key=lambda name: (name.startswith("system/"), natural(name)))
    axes = {wanted.step, *(axis for run in runs for axis in run.axes.values())}
    names = [n for n in names if n == wanted.metric or not (is_counter(n) or n in axes)]
    if wanted.metric is None:
        # A number that is logged once, such as a test score, is no curve.
        names = [name for name in names if longest[name] > 1] or names
        if len(declared := [name for name in names if name in goals]) == 1:
            return declared[0]
    return metric_names.pick(wanted.metric, names)


def _tell_apart(runs: list[LoggedRun]) -> None:
    uses = Counter(run.name for run in runs)
    for run in runs:
        if uses[run.name] > 1:
            run.name = f"{run.name} ({run.key[:8]})"


def _trials(runs: list[LoggedRun], metric: str, skipped: list[str]) -> list[LoggedRun]:
    """The runs that report the metric, less those that hold others that do."""
    reporting = {
        run for run in runs if any(metric in part and part[metric].steps for part in run.sessions)
    }
    parents = {run.parent for run in reporting}
    for run in runs:
        if run.key in parents and run in reporting:
            skipped.append(f"run {run.name}: the parent of other runs")
        elif run.key not in parents and run not in reporting:
            skipped.append(f"run {run.name}: no reports of {metric!r}")
    return [run for run in runs if run in reporting and run.key not in parents]


def _planned_in_steps(runs: list[LoggedRun]) -> bool:
    """Whether a run was given `max_steps`, or the trainer shows that all count alike."""
    limits = [run.params.get("max_steps") for run in runs]
    given = any(isinstance(limit, int | float) and limit > 0 for limit in limits)
    return given or all(run.by_step for run in runs)


def _covered(spans: Iterable[tuple[float, float]]) -> float | None:
    """The time within any of the spans, which leaves out the wait before a run was resumed."""
    seconds, reached = 0.0, -math.inf
    for start, end in sorted(spans):
        seconds += max(0.0, end - max(start, reached))
        reached = max(reached, end)
    return seconds or None


def _infer_endings(runs: list[LoggedRun], curves: list[Curve]) -> None:
    """Where the logger is silent and most runs reach one limit, the rest were cut short.

    The last of all to write may still be running.
    """
    unknown = {run: curve for run, curve in zip(runs, curves, strict=True) if run.status is None}
    limit = max((curve.steps[-1] for curve in unknown.values()), default=0)
    short = [run for run, curve in unknown.items() if curve.steps[-1] < limit]
    ends = {run: max(end for _, end in run.spans) for run in unknown if run.spans}
    latest = max(ends, key=ends.__getitem__, default=None)
    if 2 * len(short) < len(unknown) + (latest in short):
        for run in short:
            unknown[run].status = "running" if run is latest else "stopped"
