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

from lc_pruners.adapters.optuna import private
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
from lc_pruners.study.run import Run
from lc_pruners.study.run_state import RunState
from lc_pruners.study.settings import Settings

# The system attributes that hold a run's state, and the values that our sampler proposed.
NOTES, PLAN = PREFIX + "notes", PREFIX + "plan"
PLAN_FORMAT = 1
# A trial has begun another fold if it made this many reports with at most as many calls for each,
# and then calls more often than that with no new report.
FOLD = 4
# Reports of several objectives are stored together, each time their count has grown by this factor:
# the first if a run's length is known, so that its last report is seen coming, and else the second.
REWRITE, REWRITE_BLIND = 2.0, 1.02
# Reports to an attribute. On MySQL one holds 65,535 bytes, and a report takes up to 130.
PAGE = 400
STORAGE_FAILED = "the study's storage failed; trials carry on"
SWALLOWED = (
    "trial {} was stopped, but Optuna has it as COMPLETE at its early value. It is read as "
    "stopped, though Optuna's own best_trial and samplers take it for a result. Call your pruning "
    "callback's check_pruned() after training, or raise optuna.TrialPruned."
)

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
        # For each run that this process judges: its count of reports, and the calls at that count.
        self._calls: dict[Run, tuple[int, int]] = {}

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
            ledger.leave_out(parent)
            run.inherited = bisect_left(parent.steps, min(reports))
            earlier: Any = zip(parent.steps[: run.inherited], parent.values, strict=False)
            reports = dict(earlier) | reports
        if run.state.first_fold:
            reports = dict(sorted(reports.copy().items())[: run.state.first_fold])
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
            self._count_call(run)
            self.store(study, trial, run, self.controller.judge(run, frozen))
            return run.cut_short
        return False

    def _count_call(self, run: Run) -> None:
        """Optuna drops a report whose step it has seen, so only the calls show another fold."""
        count, calls = self._calls.get(run, (0, 0))
        if calls > FOLD:
            return
        calls = calls + 1 if count == len(run.steps) else 1
        self._calls[run] = len(run.steps), calls
        if calls > FOLD and count >= FOLD and not run.cut_short:
            run.state.first_fold = count

    def store_plan(self, study: Study, trial: FrozenTrial, run: Run) -> None:
        """Other workers keep away from it, and the threshold depends on there being one."""
        with self.controller.guard("proposals could not be stored, so workers may repeat them"):
            plan = {"format": PLAN_FORMAT, "trial": trial.number, "params": run.planned}
            private.set_system_attr(study, trial, PLAN, plan)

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
            if stop:
                for key, value in to_fields(stop, PREFIX).items():
                    private.set_user_attr(study, trial, key, value)
            if run.state != self._states.get(run, RunState()) or (ending and run.state.pace):
                notes = run.state.to_stored() | {"trial": trial.number}
                private.set_system_attr(study, trial, NOTES, notes)
                self._states[run] = copy(run.state)
            if run.others and self._reports_due(run, ending or bool(stop)):
                self._store_reports(study, trial, run)
        if stop:
            logger.info("Trial %d: %s", trial.number, stop)

    def _store_reports(self, study: Study, trial: FrozenTrial | Trial, run: Run) -> None:
        for start in range(self._stored.get(run, 0) // PAGE * PAGE, len(run.steps), PAGE):
            rows = slice(start, start + PAGE)
            page = {
                "format": REPORTS_FORMAT,
                "trial": trial.number,
                "steps": run.steps[rows],
                "values": [part.values[rows] for part in run.parts],
            }
            key = f"{REPORTS}.{start // PAGE}" if start else REPORTS
            private.set_system_attr(study, trial, key, page)
        self._stored[run] = len(run.steps)

    def _reports_due(self, run: Run, ending: bool) -> bool:
        stored, forecaster = self._stored.get(run, 0), self.controller.forecaster
        if len(run.steps) <= stored or ending:
            return len(run.steps) > stored
        known = run.steps[-1] <= (forecaster.horizon(run) or -1)
        growth = REWRITE if known else REWRITE_BLIND
        return len(run.steps) >= growth * stored or forecaster.state.horizons.at_last_step(run)

    def _catch_up(self, trial: FrozenTrial) -> None:
        run = self.controller.ledger.open(trial.number, trial.number, trial.params)
        run.began_at = run.began_at or _seconds(trial.datetime_start)
        if trial.system_attrs:
            self._read_system_attrs(trial, run)
        self._read(trial, trial.intermediate_values)
        step = trial.user_attrs.get(PREFIX + "step")
        if step is not None and (run.stop is None or step > run.stop.step):
            stop = from_fields(trial.user_attrs, PREFIX)
            parent = self.controller.ledger.runs.get(_parent(trial))
            if parent is None or stop != parent.stop or trial.state == TrialState.PRUNED:
                run.stop = stop
        if trial.state.is_finished():
            self._end(trial, run)

    def _read_system_attrs(self, trial: FrozenTrial, run: Run) -> None:
        """A retry begins with a copy of its parent's, so ours name their trial."""
        attrs = trial.system_attrs
        for part, reports in zip(run.parts, reports_of(attrs, trial.number), strict=False):
            part.update(reports)
        run.constraints, run.feasible = constraints_of(attrs), is_feasible(attrs)
        run.given = attrs.get("fixed_params", {}) if _parent(trial) < 0 else {}
        plan = attrs.get(PLAN, {})
        if plan.get("trial") == trial.number and plan["params"] != run.planned:
            if plan["format"] > PLAN_FORMAT:
                raise ValueError(f"This plan has format {plan['format']}; upgrade lc_pruners.")
            run.planned = plan["params"]
            run.revision += 1
        if attrs.get(NOTES, {}).get("trial") == trial.number:
            state = RunState.from_stored(attrs[NOTES])
            if state != self._states.get(run) or trial.state.is_finished():
                run.state, self._states[run] = state, copy(state)

    def _end(self, trial: FrozenTrial, run: Run) -> None:
        self._states.pop(run, None)
        self._calls.pop(run, None)
        complete = trial.state == TrialState.COMPLETE
        at = _seconds(trial.datetime_complete)
        self.controller.end(run, ENDINGS[trial.state.name], at, trial.values if complete else None)
        # An objective may return the forecast on purpose, for a sampler that ignores pruned trials.
        if complete and run.status == "stopped" and not _returned_forecast(trial, run):
            self.controller.warn_once("swallowed", SWALLOWED.format(trial.number))


def _returned_forecast(trial: FrozenTrial, run: Run) -> bool:
    return run.stop is not None and trial.values == [run.stop.forecast]


def _parent(trial: FrozenTrial) -> int:
    """The number of the trial that this one retries, or -1."""
    history = trial.system_attrs.get("retry_history")
    return max((n for n in history if n < trial.number), default=-1) if history else -1


def _seconds(time: datetime | None) -> float:
    return time.timestamp() if time else 0.0
