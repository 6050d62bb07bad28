"""A trial's life, dry runs and warnings, for every framework."""

from __future__ import annotations

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, NamedTuple

from lc_pruners.checkpoints import latest_checkpoint
from lc_pruners.curves import Direction, Status
from lc_pruners.decision import Decision
from lc_pruners.policies import stop
from lc_pruners.study.forecaster import Forecaster
from lc_pruners.study.ledger import Ledger, Run
from lc_pruners.study.settings import Settings, blaming

logger = logging.getLogger("lc_pruners")


class News(NamedTuple):
    """What an adapter must store after a report."""

    stop: Decision | None = None
    notes: bool = False


class Controller:
    """An adapter enters reports in `ledger`, calls `judge`, and ends a run that is `cut_short`.

    Args:
        direction: Of the study's objective.
        horizon_argument: What the adapter calls `max_step`, for messages.
    """

    def __init__(
        self, settings: Settings, direction: Direction, horizon_argument: str = "max_step"
    ) -> None:
        self.settings, self.ledger = settings, Ledger()
        self.forecaster = Forecaster(self.ledger, settings, direction)
        self._horizon_argument = horizon_argument
        self._warned: set[str] = set()

    def judge(self, run: Run, trial: Any) -> News:
        """Decide at the run's latest report. `trial` is what `exempt` is called with."""
        earlier = run.stop
        # A dry run keeps its first stop, unless a retry has gone back to before it.
        if run.cut_short or (earlier and earlier.dry_run and [earlier.step or 0] <= run.steps[-1:]):
            return News()
        decision = self._decide(run, trial, in_full=False)
        run.stop = decision if decision.stop else None
        # Why a trial is not being judged. Its first and last moments say nothing about that.
        noted = decision.cause != run.notes.get("cause")
        if noted := noted and decision.reason != "last_step" and bool(run.steps):
            run.notes = run.notes | {"cause": decision.cause}
        # A caller that ignores us must not cause a write for every report.
        due = earlier is None or len(run.steps) == latest_checkpoint(len(run.steps))
        return News(run.stop if due else None, noted)

    def explain(self, run: Run, trial: Any) -> Decision:
        return run.stop or replace(self._decide(run, trial, in_full=True), recomputed=True)

    def retry(self, run: Run) -> None:
        """The run goes on after an interruption, so a stop that never took effect is void."""
        if run.cut_short:
            run.stop = None

    def end(self, run: Run, status: Status, at: float, objective: float | None = None) -> None:
        """A trial may leave its loop at our stop and return a value; it was cut short too."""
        if run.cut_short:
            status = "stopped"
        elif status == "finished" and run.stop and not run.stop.dry_run:
            run.stop, run.notes = None, run.notes | {"ignored_stop": True}
        self.ledger.close(run, status, at, objective)

    def warn_once(self, topic: str, message: str) -> None:
        # Logged, not raised with `warnings`, which a user's filter can turn into an error.
        if topic not in self._warned:
            self._warned.add(topic)
            logger.warning("lc_pruners: %s", message)

    @contextmanager
    def guard(self, consequence: str) -> Iterator[None]:
        """An exception would abort the whole search, so it becomes a warning."""
        try:
            yield
        except Exception as error:
            self.warn_once(consequence, f"{consequence}. {type(error).__name__}: {error}")

    def _decide(self, run: Run, trial: Any, in_full: bool) -> Decision:
        try:
            exempt = False
            if self.settings.exempt is not None:
                with blaming("exempt"):
                    exempt = self.settings.exempt(trial)
            decision = stop.decide(run, self.forecaster, exempt, in_full)
            self._warn_about(decision)
        except Exception as error:
            cause = f"{type(error).__name__}: {error}"
            self.warn_once("failed", f"forecasting failed, so trials carry on. {cause}")
            return stop.wait(run, "failed", cause)
        return (
            replace(decision, dry_run=True) if decision.stop and self.settings.dry_run else decision
        )

    def _warn_about(self, decision: Decision) -> None:
        standings, direction = self.forecaster.standings, self.forecaster.direction
        if standings.horizons.given_too_small:
            self.warn_once(
                "max_step",
                f"{self._horizon_argument} is too small: finished trials ran well past it. "
                "Forecasts run to their length instead, but a trial that passes it is never "
                "stopped. Give the last step that a trial reports, or leave it out.",
            )
        # One odd curve is reason to wait, but not yet to alarm anyone.
        if decision.cause == "opposed" and len(standings.ranked) >= 3:
            other = "maximize" if direction == "minimize" else "minimize"
            self.warn_once(
                "opposed",
                f"the study is set to {direction} its objective, but the reports seem to improve "
                f"the other way, so nothing is stopped. If they do, pass direction={other!r}; "
                f"if not, pass direction={direction!r}.",
            )
        running = self.ledger.running.values()
        if decision.cause == "no_horizon" and sum(len(run.steps) > 1 for run in running) > 1:
            self.warn_once(
                "no_horizon",
                "trials are running in parallel and none has finished, so their length is unknown. "
                f"Pass {self._horizon_argument} to have them judged against one another meanwhile.",
            )
