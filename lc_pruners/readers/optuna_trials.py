"""Optuna's trials as curves, whichever storage held them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any, cast

from optuna import Study

from lc_pruners.curves import Curve, CurveSet, Direction, Status
from lc_pruners.readers.choices import choose
from lc_pruners.readers.limits import check_size
from lc_pruners.readers.optuna_endings import ENDINGS, is_feasible, obeyed_stop, reports_of

METRIC_NAMES = "study:metric_names"


@dataclass
class SavedTrial:
    state: str
    start: datetime | None = None
    end: datetime | None = None
    objectives: dict[int, float] = field(default_factory=dict)
    params: dict[str, Any] = field(default_factory=dict)
    user_attrs: dict[str, Any] = field(default_factory=dict)
    system_attrs: dict[str, Any] = field(default_factory=dict)
    steps: Any = field(default_factory=list)
    values: Any = field(default_factory=list)


def read_study(study: Study, metric: str | None, wanted: str | None) -> CurveSet:
    choose("study", wanted, [study.study_name])
    trials = study.get_trials(deepcopy=False)
    check_size(reports=sum(len(trial.intermediate_values) for trial in trials), runs=len(trials))
    saved = []
    for trial in trials:
        # Another thread may be reporting.
        reports = trial.intermediate_values.copy()
        saved.append(
            SavedTrial(
                trial.state.name,
                trial.datetime_start,
                trial.datetime_complete,
                dict(enumerate(trial.values or ())),
                trial.params,
                trial.user_attrs,
                trial.system_attrs,
                list(reports),
                list(reports.values()),
            )
        )
    directions = [direction.name for direction in study.directions]
    return as_curves(saved, directions, study.metric_names, metric, [])


def choose_study(wanted: str | None, has_reports: Mapping[str, bool]) -> tuple[str, list[str]]:
    """The study to read, and a line for each that was passed over as empty."""
    usable = [name for name in has_reports if has_reports[name]]
    if wanted is not None or not usable:
        # If all are empty, any will do to tell the user why.
        return choose("study", wanted, list(has_reports)[: None if wanted else 1]), []
    empty = [f"study {name!r}: no reports" for name in has_reports if not has_reports[name]]
    return choose("study", None, usable), empty


def as_curves(
    trials: Sequence[SavedTrial],
    directions: Sequence[str],
    names: Sequence[str] | None,
    metric: str | None,
    skipped: list[str],
) -> CurveSet:
    """With several objectives, the curves of `metric` or else of the first, carrying them all."""
    if len(directions) == 1 or any(len(trial.steps) for trial in trials):
        return _objective(trials, 0, directions[0], names[0] if names else None, skipped)
    stored = [reports_of(trial.system_attrs, number) for number, trial in enumerate(trials)]
    check_size(reports=sum(len(reports) for own in stored for reports in own))
    if not any(stored):
        raise ValueError(
            f"the study has {len(directions)} objectives and no reports; run it with "
            "lc_pruners.optimize, or call a RolloutPruner's report(trial, values, step)."
        )
    names, parts = list(names or (f"values[{j}]" for j in range(len(directions)))), []
    chosen = 0 if metric is None else names.index(choose("metric", metric, names))
    for j, (name, direction) in enumerate(zip(names, directions, strict=True)):
        reported = [
            replace(trial, steps=list(own[j]), values=list(own[j].values())) if own else trial
            for trial, own in zip(trials, stored, strict=True)
        ]
        parts.append(_objective(reported, j, direction, name, list(skipped)))
    one = parts[chosen]
    return CurveSet(
        one, metric=one.metric, direction=one.direction, skipped=one.skipped, objectives=parts
    )


def _objective(
    trials: Sequence[SavedTrial], index: int, direction: str, name: str | None, skipped: list[str]
) -> CurveSet:
    curves = []
    for number, trial in enumerate(trials):
        if not len(trial.steps):
            skipped.append(f"trial {number}: no reports")
            continue
        status = _status(trial)
        infeasible = status == "finished" and not is_feasible(trial.system_attrs)
        scored = status == "finished" and not infeasible
        seconds = (trial.end - trial.start).total_seconds() if trial.start and trial.end else -1
        curves.append(
            Curve(
                trial.values,
                trial.params,
                steps=trial.steps,
                status=status,
                name=str(number),
                objective=trial.objectives.get(index) if scored else None,
                # Optuna has kept local times, which jump back in autumn.
                seconds=seconds if seconds >= 0 else None,
                infeasible=infeasible,
            )
        )
    if not curves:
        raise ValueError("the study has no reports; its objective must call trial.report().")
    return CurveSet(
        curves,
        metric=name,
        direction=None if direction == "NOT_SET" else cast(Direction, direction.lower()),
        skipped=skipped,
    )


def param_value(stored: float, distribution: Mapping[str, Any]) -> Any:
    """Storages keep every parameter as a float. Optuna's decoder has dropped old distributions."""
    if "choices" in distribution["attributes"]:
        return distribution["attributes"]["choices"][int(stored)]
    return int(stored) if distribution["name"].startswith("Int") else stored


def _status(trial: SavedTrial) -> Status:
    if trial.state != "COMPLETE":
        return ENDINGS.get(trial.state, "running")
    return "stopped" if obeyed_stop(trial.user_attrs, max(trial.steps)) else "finished"
