"""A search's trials as its pruner reads them, in a process that has only the saved search."""

from __future__ import annotations

from lc_pruners.analysis.activity import was_interrupted
from lc_pruners.analysis.notes import Notes
from lc_pruners.analysis.trials import Trial, Trials
from lc_pruners.stopping.controller import Controller
from lc_pruners.study.run import Run
from lc_pruners.study.run_state import RunState
from lc_pruners.study.settings import Settings


class _QuietController(Controller):
    def warn_once(self, topic: str, message: str) -> None:
        """The search's own pruner has given its warnings."""


class Observer:
    """It has the default settings, but for those that the search shows.

    The controller is kept from one reading to the next, since a long study is slow to take in.
    """

    def __init__(self) -> None:
        self._controller: Controller | None = None
        self._basis: object = None
        self._trials: list[Trial] = []

    def read(self, trials: Trials, notes: Notes) -> tuple[Controller, dict[Trial, Run]]:
        """Each run's number is its trial's place in `trials`."""
        settings = Settings(
            direction=trials.reports_direction,
            max_step=notes.max_step or _stored_max_step(trials),
            judge_by=notes.judge_by or "auto",
        )
        basis = trials.goal, settings.direction, settings.max_step, settings.judge_by
        if self._controller is None or basis != self._basis or not self._carries_on(trials):
            self._controller = _QuietController(settings, [trials.direction])
        self._basis, self._trials = basis, list(trials)
        ledger, runs = self._controller.ledger, {}
        are_names_unique = len({trial.name for trial in trials}) == len(trials)
        for number, trial in enumerate(trials):
            name = trial.name if are_names_unique else number
            run = runs[trial] = ledger.open(name, number, trial.curve.params)
            if run.status == "running":
                _catch_up(self._controller, run, trial)
        return self._controller, runs

    def _carries_on(self, trials: Trials) -> bool:
        """Whether these are the earlier trials and more, and none that had ended has changed."""
        if len(trials) < len(self._trials):
            return False
        for before, trial in zip(self._trials, trials, strict=False):
            if before.name != trial.name:
                return False
            if before.state != "running" and _extent(before) != _extent(trial):
                return False
        return True


def _extent(trial: Trial) -> tuple[str, int]:
    return trial.state, len(trial.curve)


def _catch_up(controller: Controller, run: Run, trial: Trial) -> None:
    curve = trial.curve
    if len(curve) and run.values != curve.values.tolist():
        # A report at an earlier step rewinds the run, so this replaces all that it had.
        for step, value in zip(curve.steps.tolist(), curve.values.tolist(), strict=True):
            run.report(step, value)
    run.feasible, run.stop = not curve.infeasible, trial.record.stop
    stored = curve.stored.get("notes", {})
    if str(stored.get("trial")) == trial.name:
        run.state = RunState.from_stored(stored)
    if was_interrupted(curve):
        controller.ledger.leave_out(run)
    if curve.status == "running":
        return
    ended_at = run.number if curve.started is None else curve.started + (trial.span or 0.0)
    objectives = None if curve.objective is None else [curve.objective]
    controller.ledger.close(
        run, curve.status if curve.cut_short else "finished", ended_at, objectives
    )


def _stored_max_step(trials: Trials) -> float | None:
    """The pruner's own, if its stops and the finished trials all show the same."""
    ends, given = set(), None
    for trial in trials.reported:
        stop = trial.record.stop
        if stop and stop.reason == "unlikely" and stop.horizon and not stop.horizon_inferred:
            ends.add(stop.horizon)
            given = stop.horizon + 1 if stop.from_zero else stop.horizon
        elif trial.state == "finished":
            ends.add(trial.last_step)
    return given if len(ends) == 1 else None
