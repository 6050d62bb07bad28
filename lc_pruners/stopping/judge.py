"""One decision: the rules on the facts, and then the safeguards, which can only undo a stop."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from lc_pruners.decision import Decision
from lc_pruners.stopping import rules
from lc_pruners.stopping.finished import what_kept
from lc_pruners.stopping.safeguards.audit import audit_due
from lc_pruners.stopping.safeguards.doubts import Doubts, DoubtTracker
from lc_pruners.study.forecaster import Forecaster
from lc_pruners.study.goals.front import Front
from lc_pruners.study.goals.goal import Goal
from lc_pruners.study.goals.incumbent import Incumbent
from lc_pruners.study.goals.mean import MeanOverFolds
from lc_pruners.study.run import Run


class Judge:
    """Args:
    forecasters: One for each objective.
    names: Of the objectives, for messages.
    """

    def __init__(self, forecasters: list[Forecaster], names: Sequence[str] | None) -> None:
        self._forecaster = forecasters[0]
        self.front = Front(forecasters, names) if len(forecasters) > 1 else None
        self._incumbent, self._mean = Incumbent(self._forecaster), MeanOverFolds(self._forecaster)
        self._tracker = DoubtTracker(self._forecaster)
        self._in_doubt: Incumbent | None = None

    def doubts(self) -> Doubts:
        if self.front or self._forecaster.state.ranking.folds:
            return Doubts()
        return self._tracker.current()

    def decide(self, run: Run, in_full: bool) -> Decision:
        """`in_full` is whether a trial that is kept needs its grounds too."""
        if not run.steps:
            return rules.wait(run, "no_reports")
        doubts = self.doubts()
        if run.status == "finished":
            return what_kept(run, self._forecaster, doubts)
        goal = self._goal()
        if doubts.forecaster is None:
            return _audited(run, goal, rules.decide(rules.Case(run, goal, in_full)))
        # The run stops only if it has no chance whether or not the doubts are right.
        lenient = self._goal_in_doubt(doubts.forecaster)
        opinion = rules.decide(rules.Case(run, lenient, in_full))
        if opinion.bar is not None and opinion is not run.state.audit:
            notes = filter(None, [doubts.note, opinion.note])
            opinion = replace(opinion, note="; ".join(notes))
        if not opinion.stop:
            return opinion
        decision = rules.decide(rules.Case(run, goal, in_full))
        return _audited(run, lenient, opinion) if decision.stop else decision

    def _goal(self) -> Goal:
        if self.front:
            return self.front
        return self._mean if self._forecaster.state.ranking.folds else self._incumbent

    def _goal_in_doubt(self, forecaster: Forecaster) -> Goal:
        if self._in_doubt is None or self._in_doubt.forecaster is not forecaster:
            self._in_doubt = Incumbent(forecaster)
        return self._in_doubt


def _audited(run: Run, goal: Goal, decision: Decision) -> Decision:
    if decision.reason == "unlikely" and audit_due(run, goal, decision):
        return replace(decision, stop=False, reason="audit")
    return decision
