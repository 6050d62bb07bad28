"""Optuna's trials as curves, whichever storage held them."""

from __future__ import annotations

import json
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import lru_cache
from operator import itemgetter
from typing import Any, cast

from optuna import Study
from optuna.distributions import distribution_to_json
from optuna.storages import InMemoryStorage, JournalStorage

from lc_pruners.curves import Curve, CurveSet, Direction
from lc_pruners.readers.choices import Wanted, choose
from lc_pruners.readers.limits import check_size
from lc_pruners.readers.optuna_endings import (
    ENDINGS,
    PREFIX,
    REPORTS,
    is_feasible,
    obeyed_stop,
    reports_of,
)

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
    ranges: dict[str, Any] = field(default_factory=dict)

    def add_param(self, name: str, stored: float, distribution: str) -> None:
        """Storages keep every parameter as a float, beside its distribution as JSON."""
        own = self.ranges[name] = _declared_range(distribution)
        if "choices" in own:
            self.params[name] = own["choices"][int(stored)]
        else:
            self.params[name] = int(stored) if isinstance(own["step"], int) else stored


def read_study(study: Study, wanted: Wanted) -> CurveSet:
    choose("study", wanted.study, [study.study_name])
    trials = study.get_trials(deepcopy=False)
    check_size(reports=sum(len(trial.intermediate_values) for trial in trials), runs=len(trials))
    saved = []
    for trial in trials:
        # Another thread may be reporting.
        reports, distributions = trial.intermediate_values.copy(), [*trial.distributions.items()]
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
                {n: _declared_range(distribution_to_json(d)) for n, d in distributions},
            )
        )
    directions = [direction.name for direction in study.directions]
    found = as_curves(saved, directions, study.metric_names, wanted, [])
    # Optuna has no public way to ask a study for its storage.
    found.from_database = not isinstance(study._storage, InMemoryStorage | JournalStorage)
    return found


def choose_study(
    wanted: str | None, names: Collection[str], reported: Collection[str], tried: Collection[str]
) -> tuple[str, list[str]]:
    """The study to read, and a line for each that was passed over as empty."""
    usable = [name for name in names if name in (reported or tried)]
    if wanted is not None or not usable:
        # If all are empty, any will do to tell the user why.
        return choose("study", wanted, list(names)[: None if wanted else 1]), []
    empty = [f"study {name!r}: no reports" for name in names if name not in usable]
    return choose("study", None, usable), empty


def as_curves(
    trials: Sequence[SavedTrial],
    directions: Sequence[str],
    names: Sequence[str] | None,
    wanted: Wanted,
    skipped: list[str],
) -> CurveSet:
    """With several objectives, the curves of the wanted one or the first, carrying them all."""
    if wanted.step is not None:
        raise ValueError(f"Optuna's steps have no names; leave out the step {wanted.step!r}.")
    if len(directions) == 1 or any(len(trial.steps) for trial in trials):
        return _objective(trials, 0, directions[0], names[0] if names else None, skipped)
    stored = [reports_of(trial.system_attrs, number) for number, trial in enumerate(trials)]
    check_size(reports=sum(len(reports) for own in stored for reports in own))
    names, parts = list(names or (f"values[{j}]" for j in range(len(directions)))), []
    chosen = 0 if wanted.metric is None else names.index(choose("metric", wanted.metric, names))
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
    curves = [_curve(t, n, index) for n, t in enumerate(trials) if t.state != "WAITING"]
    skipped += [f"trial {n}: no reports" for n, t in enumerate(trials) if t.state == "WAITING"]
    if not curves:
        raise ValueError("the study has no trials, and so no reports from trial.report().")
    return CurveSet(
        curves,
        metric=name,
        direction=None if direction == "NOT_SET" else cast(Direction, direction.lower()),
        skipped=skipped,
    )


def _curve(trial: SavedTrial, number: int, index: int) -> Curve:
    status = ENDINGS.get(trial.state, "running")
    if status == "finished" and obeyed_stop(trial.user_attrs, trial.steps):
        status = "stopped"
    infeasible = status == "finished" and not is_feasible(trial.system_attrs)
    seconds = (trial.end - trial.start).total_seconds() if trial.start and trial.end else -1
    curve = Curve(
        trial.values,
        trial.params,
        steps=trial.steps,
        status=status,
        name=str(number),
        objective=trial.objectives.get(index) if status == "finished" and not infeasible else None,
        # Optuna has kept local times, which jump back in autumn.
        seconds=seconds if seconds >= 0 else None,
        infeasible=infeasible,
    )
    curve.started, curve.ranges = trial.start.timestamp() if trial.start else None, trial.ranges
    curve.stored = {
        key.removeprefix(PREFIX): value
        for key, value in (trial.user_attrs | trial.system_attrs).items()
        if key.startswith(PREFIX) and key != REPORTS
    }
    return curve


@lru_cache(maxsize=1024)
def _declared_range(distribution: str) -> dict[str, Any]:
    """Optuna's own decoder has dropped the old distributions, whose names tell their scale."""
    kind, given = itemgetter("name", "attributes")(json.loads(distribution))
    if "choices" in given:
        return {"choices": given["choices"]}
    step = given.get("step", given.get("q"))
    step = int(step or 1) if kind.startswith("Int") else step and float(step)
    log = given.get("log", "Log" in kind)
    return {"low": given["low"], "high": given["high"], "log": log, "step": step}
