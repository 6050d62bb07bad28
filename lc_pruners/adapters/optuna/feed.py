"""A study's one state, which the pruner, the sampler and `optimize` share."""

from __future__ import annotations

import threading
from bisect import bisect_left
from copy import copy
from datetime import datetime
from typing import Any

import optuna
from optuna import Study
from optuna.trial import FrozenTrial, Trial, TrialState

from lc_pruners.decision import Decision, from_fields, to_fields
from lc_pruners.readers.optuna_endings import (
    ENDINGS,
    PREFIX,
    REPORTS,
    REPORTS_FORMAT,
    constraints_of,
    is_feasible,
    reports_of,
)
from lc_pruners.stopping.controller import Controller
from lc_pruners.study.ledger import Run
from lc_pruners.study.run_state import RunState
from lc_pruners.study.settings import Settings

# The system attribute that holds a run's state.
NOTES = PREFIX + "notes"
# Reports of several objectives are stored together, each time their count has grown by this factor:
# the first if a run's length is known, so that its last report is seen coming, and else the second.
REWRITE, REWRITE_BLIND = 2.0, 1.02
# Reports to an attribute. On MySQL one holds 65,535 bytes, and a report takes up to 130.
PAGE = 400
STORAGE_FAILED = "the study's storage failed; trials carry on"

# Under Optuna's logger, so that stops show beside its own lines and obey `set_verbosity`.
logger = optuna.logging.get_logger("optuna.lc_pruners")


class OptunaFeed:
    """Keeps a controller level with a study, and stores on a trial what it has to say.

    Hold `lock` while calling `sync` or reading the controller.
    """

    def __init__(self, study: Study, settings: Settings) -> None:
        # A wrapper's stand-in for the study may have only `direction`.
        given = getattr(study, "directions", None) or [study.direction]
        directions: Any = [direction.name.lower() for direction in given]
        names = getattr(study, "metric_names", None)
        self.controller = Controller(settings, directions, names=names)
        self.lock, self._n_listed = threading.RLock(), 0
        # Trials end out of order, so all that are still open are looked at again.
        self._open: list[int] = []
        # With several objectives, how many of each trial's reports the storage holds.
        self._stored: dict[Run, int] = {}
        # Each open run's state as the storage has it.
        self._states: dict[Run, RunState] = {}

    def sync(self, study: Study) -> list[FrozenTrial]:
        """Bring the ledger up to date with all the study's trials, and return them."""
        trials = study.get_trials(deepcopy=False)
        still_open = []
        for index in (*self._open, *range(self._n_listed, len(trials))):
            trial = trials[index]
            if trial.state != TrialState.WAITING:
                self._catch_up(trial)
            if not trial.state.is_finished():
                still_open.append(index)
        self._open, self._n_listed = still_open, len(trials)
        return trials

    def _read(self, trial: FrozenTrial, reports: dict[int, float]) -> Run:
        """The trial's run, with any of these reports that it lacked."""
        ledger = self.controller.ledger
        run = ledger.open(trial.number, trial.number, trial.params)
        if reports and (parent := ledger.runs.get(_parent(trial))):
            # A retry that resumed from a checkpoint reports only the later steps.
            parent.left_out, run.inherited = True, bisect_left(parent.steps, min(reports))
            earlier: Any = zip(parent.steps[: run.inherited], parent.values, strict=False)
            reports = dict(earlier) | reports
        run.update(reports)
        return run

    def report(self, trial: Trial, step: int, values: list[float]) -> Run:
        """As `trial.report`, for any number of objectives. Several are written by `store`."""
        if len(values) == 1:
            Trial.report(trial, values[0], step)
        with self.lock:
            run = self.controller.ledger.open(trial.number, trial.number, {})
            if run.others and not run.steps:
                with self.controller.guard(STORAGE_FAILED):
                    self.sync(trial.study)
            if not run.steps or step > run.steps[-1]:
                run.report_all(step, values)
        return run

    def prune(self, study: Study, trial: FrozenTrial | Trial) -> bool:
        """Whether the trial stops at its latest report. It never raises."""
        with self.lock, self.controller.guard(STORAGE_FAILED):
            stored = self.sync(study)[trial.number]
            frozen = trial if isinstance(trial, FrozenTrial) else stored
            run = self._read(stored, frozen.intermediate_values)
            self.store(study, trial, run, self.controller.judge(run, frozen))
            return run.cut_short
        return False

    def store(
        self,
        study: Study,
        trial: FrozenTrial | Trial,
        run: Run,
        stop: Decision | None,
        ending: bool = False,
    ) -> None:
        """Write and log what is new. It never raises."""
        with self.controller.guard("decisions could not be stored, but stops still happen"):
            # Optuna has no public way for a pruner to write to a trial; its own use the storage.
            storage: Any = study._storage
            for key, value in to_fields(stop, PREFIX).items() if stop else ():
                storage.set_trial_user_attr(trial._trial_id, key, value)
            if run.state != self._states.get(run, RunState()) or (ending and run.state.pace):
                notes = run.state.to_stored() | {"trial": trial.number}
                storage.set_trial_system_attr(trial._trial_id, NOTES, notes)
                self._states[run] = copy(run.state)
            if run.others and self._reports_due(run, ending or bool(stop)):
                for start in range(self._stored.get(run, 0) // PAGE * PAGE, len(run.steps), PAGE):
                    rows, key = slice(start, start + PAGE), f"{REPORTS}.{start // PAGE}"
                    page: dict[str, Any] = {"format": REPORTS_FORMAT, "trial": trial.number}
                    page.update(steps=run.steps[rows], values=[p.values[rows] for p in run.parts])
                    storage.set_trial_system_attr(trial._trial_id, key if start else REPORTS, page)
                self._stored[run] = len(run.steps)
        if stop:
            logger.info("Trial %d: %s", trial.number, stop)

    def _reports_due(self, run: Run, ending: bool) -> bool:
        stored, forecaster = self._stored.get(run, 0), self.controller.forecaster
        if len(run.steps) <= stored or ending:
            return len(run.steps) > stored
        known = run.steps[-1] <= (forecaster.horizon(run) or -1)
        growth = REWRITE if known else REWRITE_BLIND
        return len(run.steps) >= growth * stored or forecaster.state.horizons.at_last_step(run)

    def _catch_up(self, trial: FrozenTrial) -> None:
        run, attrs = self._read(trial, trial.intermediate_values), trial.system_attrs
        run.began_at = run.began_at or _seconds(trial.datetime_start)
        if attrs:
            for part, reports in zip(run.parts, reports_of(attrs, trial.number), strict=False):
                part.update(reports)
            run.constraints, run.feasible = constraints_of(attrs), is_feasible(attrs)
            # A retry begins with a copy of its parent's attributes.
            run.given = attrs.get("fixed_params", {}) if _parent(trial) < 0 else {}
            if attrs.get(NOTES, {}).get("trial") == trial.number:
                state = RunState.from_stored(attrs[NOTES])
                if state != self._states.get(run) or trial.state.is_finished():
                    run.state, self._states[run] = state, copy(state)
        step = trial.user_attrs.get(PREFIX + "step")
        if step is not None and (run.stop is None or step > run.stop.step):
            stop = from_fields(trial.user_attrs, PREFIX)
            parent = self.controller.ledger.runs.get(_parent(trial))
            if parent is None or stop != parent.stop or trial.state == TrialState.PRUNED:
                run.stop = stop
        if trial.state.is_finished():
            self._states.pop(run, None)
            at = _seconds(trial.datetime_complete)
            objectives = trial.values if trial.state == TrialState.COMPLETE else None
            self.controller.end(run, ENDINGS[trial.state.name], at, objectives)


def _parent(trial: FrozenTrial) -> int:
    """The number of the trial that this one retries, or -1."""
    history = trial.system_attrs.get("retry_history")
    return max((n for n in history if n < trial.number), default=-1) if history else -1


def _seconds(time: datetime | None) -> float:
    return time.timestamp() if time else 0.0
