"""A trial's life, dry runs and warnings, for every framework."""

from __future__ import annotations

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from lc_pruners.curves import Direction, Status
from lc_pruners.decision import Decision, took_effect
from lc_pruners.predictors.rungs import latest_rung
from lc_pruners.stopping import rules
from lc_pruners.stopping.judge import Judge
from lc_pruners.stopping.safeguards.diagnoses import diagnoses
from lc_pruners.study.forecaster import Forecaster
from lc_pruners.study.goals.front import MOST_OBJECTIVES
from lc_pruners.study.ledger import Ledger
from lc_pruners.study.run import Run
from lc_pruners.study.settings import Settings, blaming

logger = logging.getLogger("lc_pruners")


class Controller:
    """An adapter enters reports in `ledger`, calls `judge`, and ends a run that is `cut_short`.

    Args:
        directions: Of the study's objectives.
        horizon_argument: What the adapter calls `max_step`, for messages.
        names: Of the objectives, for messages.
    """

    def __init__(
        self,
        settings: Settings,
        directions: Sequence[Direction],
        horizon_argument: str = "max_step",
        names: Sequence[str] | None = None,
    ) -> None:
        if len(directions) > MOST_OBJECTIVES:
            raise ValueError(
                f"lc_pruners takes at most {MOST_OBJECTIVES} objectives; got {len(directions)}. "
                "With more, nearly every trial is on the Pareto front. Make some constraints."
            )
        if len(directions) > 1:
            settings = settings.for_several()
        self.settings, self.ledger = settings, Ledger(settings, directions)
        self.forecasters = [Forecaster(ledger, settings) for ledger in self.ledger.parts]
        self.forecaster = self.forecasters[0]
        self._judge = Judge(self.forecasters, names)
        self.front = self._judge.front
        self._horizon_argument = horizon_argument
        self.warned: set[str] = set()
        self._judged: set[Run] = set()
        self._diagnosed: object = None

    def judge(self, run: Run, trial: Any) -> Decision | None:
        """Decide at the run's latest report, and give a stop if there is a new one to store.

        `trial` is what `exempt` is called with.
        """
        earlier = run.stop
        # A dry run keeps its first stop, unless a retry has gone back to before it.
        if run.cut_short or (earlier and earlier.dry_run and [earlier.step or 0] <= run.steps[-1:]):
            return None
        decision = self._decide(run, trial, in_full=False)
        run.stop = decision if decision.stop else None
        if decision.reason == "audit" and not run.state.audit:
            run.state.audit = decision
        # Why a trial is not being judged. Its first and last moments say nothing about that.
        if decision.reason != "last_step" and run.steps:
            run.state.cause = decision.cause
        # A caller that ignores us must not cause a write for every report.
        due = earlier is None or len(run.steps) == latest_rung(len(run.steps))
        return run.stop if due else None

    def explain(self, run: Run, trial: Any) -> Decision:
        stored = run.stop or run.state.audit
        return stored or replace(self._decide(run, trial, in_full=True), recomputed=True)

    def retry(self, run: Run) -> None:
        """The run goes on after an interruption, so a stop that never took effect is void."""
        if run.cut_short:
            run.stop = None

    def end(
        self, run: Run, status: Status, at: float, objectives: Sequence[float] | None = None
    ) -> None:
        """A trial may leave its loop at our stop and return a value; it was cut short too."""
        swallowed = status == "finished" and run.stop and took_effect(run.stop, run.steps)
        if run.cut_short or swallowed:
            status = "stopped"
        elif status == "finished" and run.stop and not run.stop.dry_run:
            run.stop, run.state.ignored_stop = None, True
        self.ledger.close(run, status, at, objectives)

    def warn_once(self, topic: str, message: str) -> None:
        # Logged, not raised with `warnings`, which a user's filter can turn into an error.
        if topic not in self.warned:
            self.warned.add(topic)
            logger.warning("lc_pruners: %s", message)

    @contextmanager
    def guard(self, consequence: str) -> Iterator[None]:
        """An exception would abort the whole search, so it becomes a warning."""
        try:
            yield
        except Exception as error:
            logger.debug("An error was caught: %s.", consequence, exc_info=True)
            self.warn_once(consequence, f"{consequence}. {type(error).__name__}: {error}")

    def _decide(self, run: Run, trial: Any, in_full: bool) -> Decision:
        try:
            if not in_full:
                self._note_rivals(run)
            if self._is_exempt(trial):
                return rules.keep(run, "exempt")
            decision = self._judge.decide(run, in_full)
            if not self.front:
                self._warn()
        except Exception as error:
            logger.debug("Forecasting failed.", exc_info=True)
            cause = f"{type(error).__name__}: {error}"
            self.warn_once("failed", f"forecasting failed, so trials carry on. {cause}")
            return rules.wait(run, "failed", cause)
        if decision.horizon is not None:
            if self.forecaster.state.horizons.inferred:
                decision = replace(decision, horizon_inferred=True)
            elif run.steps[0] == 0 and run.steps[-1] == len(run.steps) - 1:
                decision = replace(decision, from_zero=True)
        if decision.stop and self.settings.dry_run:
            return replace(decision, dry_run=True)
        return decision

    def _is_exempt(self, trial: Any) -> bool:
        if self.settings.exempt is None:
            return False
        with blaming("exempt"):
            return bool(self.settings.exempt(trial))

    def _note_rivals(self, run: Run) -> None:
        """When a run is first judged, remember how far the others have come."""
        if not run.steps or run in self._judged:
            return
        self._judged.add(run)
        if run.state.seen is not None or self.forecaster.state.ranking.incumbent:
            return
        if len(self.ledger.running) > 1:
            run.state.seen = self.ledger.progress()

    def _warn(self) -> None:
        seen = self.forecaster.state, self._judge.doubts()
        if self._diagnosed != seen:
            self._diagnosed = seen
            found = diagnoses(self.forecaster, self._judge.doubts(), self._horizon_argument)
            for topic, message in found.items():
                self.warn_once(topic, message)
