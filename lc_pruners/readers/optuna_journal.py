"""Optuna's journal files. Optuna's own replay copies a trial's reports at each new one."""

from __future__ import annotations

import re
from array import array
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any

from optuna.study import StudyDirection
from optuna.trial import TrialState

from lc_pruners.curves import CurveSet
from lc_pruners.readers.choices import Wanted, no_reports
from lc_pruners.readers.limits import check_logs, check_size
from lc_pruners.readers.optuna_endings import REPORTS
from lc_pruners.readers.optuna_trials import METRIC_NAMES, SavedTrial, as_curves, choose_study
from lc_pruners.readers.torn_journal import whole_record
from lc_pruners.readers.tune_folder import SEARCH, carried_on, is_interrupted, void_trials

# The operations that matter here, as Optuna numbers them.
CREATE_STUDY, DELETE_STUDY, STUDY_USER_ATTR, STUDY_SYSTEM_ATTR, CREATE_TRIAL = 0, 1, 2, 3, 4
PARAM, STATE, REPORT, USER_ATTR, SYSTEM_ATTR = 5, 6, 7, 8, 9
CREATION = re.compile(rb'"op_code": ?[04],')


@dataclass
class _Study:
    name: str
    directions: list[str]
    attrs: dict[str, Any] = field(default_factory=dict)
    user_attrs: dict[str, Any] = field(default_factory=dict)
    trials: list[SavedTrial] = field(default_factory=list)


def read_journal(path: Path, wanted: Wanted, likely: str | None = None) -> CurveSet:
    """`likely` is the study to read, if there is one of that name and none is wanted."""
    check_logs([path])
    journal, skipped = _Journal(), []
    with path.open("rb") as file:
        for number, line in enumerate(file, 1):
            try:
                if line.strip() and not journal.apply_line(line):
                    skipped.append(f"the start of line {number}: cut short")
            except (ValueError, LookupError, TypeError, OverflowError):
                # Studies and trials are known by the order of their creation, which is now lost.
                if CREATION.search(line):
                    skipped.append(f"line {number} and any after it: cut short or damaged")
                    break
                skipped.append(f"line {number}: cut short or damaged")
    check_size(runs=len(journal.trials))
    studies = {study.name: study for study in journal.studies.values()}
    tried = [name for name, study in studies.items() if study.trials]
    reported = [
        n for n in tried if any(t.steps or REPORTS in t.system_attrs for t in studies[n].trials)
    ]
    if skipped and not tried:
        raise no_reports(skipped)
    if wanted.study is None and likely in studies:
        wanted = wanted._replace(study=likely)
    name, empty = choose_study(wanted.study, studies, reported, tried)
    study = studies[name]
    names = study.attrs.get(METRIC_NAMES)
    curves = as_curves(study.trials, study.directions, names, wanted, empty + skipped)
    return _of_tune(curves, study) if SEARCH in study.user_attrs else curves


def _of_tune(curves: CurveSet, study: _Study) -> CurveSet:
    """An interrupted trial is still under way, until another has taken its place."""
    replaced, dropped = carried_on(study.trials), set()
    void = void_trials(study.trials, study.user_attrs)
    for curve in curves:
        number = int(curve.name or 0)
        if is_interrupted(study.trials[number]) and number not in replaced:
            curve.status = "running"
        elif number in void:
            dropped.add(curve.name)
    return curves.where(lambda curve: curve.name not in dropped)


class _Journal:
    """Replays operations. Those that Optuna refused are logged too, and must be ignored again."""

    def __init__(self) -> None:
        self.studies: dict[int, _Study] = {}
        self.trials: list[SavedTrial] = []
        self._n_created = 0

    def apply_line(self, line: bytes) -> bool:
        """False if a fragment comes before its record. That was never read, so it is not missed."""
        start, record = whole_record(line)
        if record is None:
            raise ValueError("the line holds no whole record")
        self.apply(record)
        return start == 0

    def apply(self, log: dict[str, Any]) -> None:
        operation = log["op_code"]
        if PARAM <= operation <= SYSTEM_ATTR:
            trial = self.trials[log["trial_id"]]
            if trial.state in ("RUNNING", "WAITING"):
                _update(trial, operation, log)
        elif operation == CREATE_STUDY:
            if all(study.name != log["study_name"] for study in self.studies.values()):
                directions = [StudyDirection(code).name for code in log["directions"]]
                self.studies[self._n_created] = _Study(log["study_name"], directions)
                self._n_created += 1
        elif log.get("study_id") not in self.studies:
            return
        elif operation == DELETE_STUDY:
            del self.studies[log["study_id"]]
        elif operation == STUDY_USER_ATTR:
            self.studies[log["study_id"]].user_attrs.update(log["user_attr"])
        elif operation == STUDY_SYSTEM_ATTR:
            self.studies[log["study_id"]].attrs.update(log["system_attr"])
        elif operation == CREATE_TRIAL:
            self.trials.append(_create(log))
            self.studies[log["study_id"]].trials.append(self.trials[-1])


def _create(log: dict[str, Any]) -> SavedTrial:
    reports = log.get("intermediate_values", {})
    trial = SavedTrial(
        "RUNNING",
        objectives={0: log["value"]} if log.get("value") is not None else {},
        user_attrs=log.get("user_attrs", {}),
        system_attrs=log.get("system_attrs", {}),
        steps=array("d", map(float, reports)),
        values=array("d", reports.values()),
    )
    for name, stored in log.get("params", {}).items():
        trial.add_param(name, stored, log["distributions"][name])
    _update(trial, STATE, log)
    return trial


def _update(trial: SavedTrial, operation: int, log: dict[str, Any]) -> None:
    if operation == REPORT:
        step, value = float(log["step"]), float(log["intermediate_value"])
        trial.steps.append(step)
        trial.values.append(value)
    elif operation == PARAM:
        trial.add_param(log["param_name"], log["param_value_internal"], log["distribution"])
    elif operation == USER_ATTR:
        trial.user_attrs.update(log["user_attr"])
    elif operation == SYSTEM_ATTR:
        trial.system_attrs.update(log["system_attr"])
    else:
        trial.state = TrialState(log.get("state", TrialState.RUNNING)).name
        trial.start = trial.start or _time(log.get("datetime_start"))
        trial.end = _time(log.get("datetime_complete"))
        if log.get("values"):
            trial.objectives = dict(enumerate(log["values"]))


def _time(text: str | None) -> datetime | None:
    # Older versions write local times, and newer ones UTC.
    return datetime.fromisoformat(text).astimezone() if text else None
