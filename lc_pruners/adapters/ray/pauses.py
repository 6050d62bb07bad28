"""Pauses and resumes Ray's trials through their checkpoints, and plans the end of the search."""

from __future__ import annotations

import logging
import math
import time
from collections.abc import Mapping
from datetime import timedelta
from typing import TYPE_CHECKING, Any

from lc_pruners.adapters.ray.results import PREFIX, result_fields
from lc_pruners.decision import Decision
from lc_pruners.stopping.budget import Left
from lc_pruners.stopping.controller import Controller
from lc_pruners.stopping.planner import Planner
from lc_pruners.study.ledger import Run

if TYPE_CHECKING:
    from ray.tune.experiment import Trial

# Under Ray's logger, which shows INFO lines by default.
logger = logging.getLogger("ray.tune.lc_pruners")
# A paused trial holds only a checkpoint, but each is forecast again whenever a trial finishes.
MAX_PAUSED = 8


class RayPauses:
    def __init__(self, controller: Controller, time_budget: float | timedelta | None) -> None:
        self._runs, self._planner = controller.ledger.runs, Planner(controller, MAX_PAUSED)
        seconds = time_budget.total_seconds() if isinstance(time_budget, timedelta) else time_budget
        self._deadline = time.monotonic() + (seconds or math.inf)
        self._trials: dict[Run, Trial] = {}
        # Each run's first step, and its training time by then.
        self._firsts: dict[Run, tuple[float, float]] = {}
        self._last_call = False

    def add(self, run: Run, trial: Trial) -> None:
        """A restored trial that was paused stays so."""
        if pause := run.pause:
            self._trials[run] = trial
            self._planner.hold(run, trial, pause)

    def judge(self, run: Run, trial: Trial, result: dict[str, Any]) -> Decision | None:
        self._trials[run] = trial
        if self._deadline < math.inf and (seconds := result.get("time_total_s")) is not None:
            step, then = self._firsts.setdefault(run, (run.steps[-1], seconds))
            if run.steps[-1] > step:
                run.state.pace = (seconds - then) / (run.steps[-1] - step)
        # Results that were already on their way may follow a pause.
        self._planner.paused.pop(run, None)
        stop = self._planner.judge(run, trial, self._left(), _has_checkpoint(trial, result))
        if self.holds(run):
            if self._last_call and self._planner.deserves(run, self._left(), last_call=True):
                del self._planner.paused[run]
            # For RolloutSearcher, which is handed the same dictionary.
            result[PREFIX + "pause"] = run.state.to_stored()["pause"]
        return stop

    def holds(self, run: Run) -> bool:
        return run in self._planner.paused

    def choose(self, tune: Any) -> Trial | None:
        """The trial to start next. Called at every turn of Tune's loop."""
        planner, left, slots = self._planner, self._left(), _Slots(tune.search_alg)
        held = [self._trials[run] for run in planner.paused]
        for trial in held:
            slots.taken.discard(trial.trial_id)
            # A restore makes paused trials pending.
            if trial.status == trial.PENDING:
                tune._set_trial_status(trial, trial.PAUSED)
        live = [t for t in tune.get_live_trials() if t not in held and not t.is_finished()]
        fresh = [t for t in live if t.status == t.PENDING and t.trial_id not in self._runs]
        if not planner.can_start(left):
            tune.search_alg.set_finished()
            for trial in fresh:
                tune.stop_trial(trial)
            live, fresh = [t for t in live if t not in fresh], []
        self._last_call = tune.search_alg.is_finished() and not fresh
        # One that is still saving its checkpoint can be neither resumed nor stopped.
        if all(trial.status == trial.PAUSED for trial in held):
            if run := planner.resume(left, self._last_call):
                # On resuming, Ray replaces the trial's log with the stored copy, which may lag.
                getattr(tune, "_tune_controller", tune).checkpoint(force=True, wait=True)
                live.append(self._trials[run])
                slots.taken.add(self._trials[run].trial_id)
            # With nothing else under way, the search is over or the searcher waits for these.
            room = None if live else 0 if self._last_call else len(held) - 1
            for run in planner.surplus(room):
                trial = self._trials[run]
                logger.info("Trial %s: %s", run.name, run.stop)
                trial.last_result.update(result_fields(run.stop))
                slots.taken.add(trial.trial_id)
                tune.stop_trial(trial)
        busy = sum(trial.status != trial.PAUSED for trial in live)
        resumed = [t for t in live if t.status == t.PAUSED and busy < slots.count]
        pending = [t for t in tune.get_trials() if t.status == t.PENDING]
        return next(iter(resumed + pending), None)

    def _left(self) -> Left:
        return Left(seconds=self._deadline - time.monotonic())


class _Slots:
    """The places that `max_concurrent_trials` allows. Tune would let paused trials keep theirs."""

    def __init__(self, algorithm: Any) -> None:
        limiter = getattr(algorithm, "searcher", algorithm)
        self.count = getattr(limiter, "max_concurrent", 0) or math.inf
        taken = getattr(limiter, "live_trials", getattr(limiter, "_live_trials", None))
        self.taken: set[str] = taken if isinstance(taken, set) and self.count < math.inf else set()


def _has_checkpoint(trial: Trial, result: Mapping[str, Any]) -> bool:
    """Of this very step. From an older one, or none, a trial would repeat its steps in silence."""
    from ray.tune import Trainable

    kind = trial.get_trainable_cls()
    if hasattr(kind, "_trainable_func"):
        return bool(result.get("should_checkpoint"))
    methods = "save_checkpoint", "load_checkpoint"
    return all(
        getattr(kind, name, None) not in (None, getattr(Trainable, name)) for name in methods
    )
