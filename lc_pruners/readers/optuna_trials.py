"""Optuna's trials as curves, whichever storage held them."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, cast

from optuna import Study

from lc_pruners.curves import Curve, CurveSet, Direction, Status
from lc_pruners.optuna_endings import ENDINGS, is_feasible, obeyed_stop
from lc_pruners.readers.choices import choose
from lc_pruners.readers.limits import check_size

METRIC_NAMES = "study:metric_names"


@dataclass
class SavedTrial:
    state: str
    start: datetime | None = None
    end: datetime | None = None
    objective: float | None = None
    params: dict[str, Any] = field(default_factory=dict)
    user_attrs: dict[str, Any] = field(default_factory=dict)
    system_attrs: dict[str, Any] = field(default_factory=dict)
    steps: Any = field(default_factory=list)
    values: Any = field(default_factory=list)


def read_study(study: Study, wanted: str | None) -> CurveSet:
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
                trial.values[0] if trial.values else None,
                trial.params,
                trial.user_attrs,
                trial.system_attrs,
                list(reports),
                list(reports.values()),
            )
        )
    return as_curves(saved, study.directions[0].name, study.metric_names, [])


def choose_study(wanted: str | None, has_reports: Mapping[str, bool]) -> tuple[str, list[str]]:
    """The study to read, and a line for each that was passed over as empty."""
    usable = [name for name in has_reports if has_reports[name]]
    if wanted is not None or not usable:
        # If all are empty, any will do to tell the user why.
        return choose("study", wanted, list(has_reports)[: None if wanted else 1]), []
    empty = [f"study {name!r}: no reports" for name in has_reports if not has_reports[name]]
    return choose("study", None, usable), empty


def as_curves(
    trials: Iterable[SavedTrial], direction: str, metrics: list[str] | None, skipped: list[str]
) -> CurveSet:
    curves = []
    for number, trial in enumerate(trials):
        if not len(trial.steps):
            skipped.append(f"trial {number}: no reports")
            continue
        status = _status(trial)
        infeasible = status == "finished" and not is_feasible(trial.system_attrs)
        seconds = (trial.end - trial.start).total_seconds() if trial.start and trial.end else -1
        curves.append(
            Curve(
                trial.values,
                trial.params,
                steps=trial.steps,
                status=status,
                name=str(number),
                objective=trial.objective if status == "finished" and not infeasible else None,
                # Optuna has kept local times, which jump back in autumn.
                seconds=seconds if seconds >= 0 else None,
                infeasible=infeasible,
            )
        )
    if not curves:
        raise ValueError("the study has no reports; its objective must call trial.report().")
    return CurveSet(
        curves,
        metric=metrics[0] if metrics else None,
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
