"""With several objectives, a trial stops when it is unlikely to reach the Pareto front."""

from __future__ import annotations

import math
from dataclasses import replace

from lc_pruners.curves import share
from lc_pruners.decision import Decision
from lc_pruners.predictors.rungs import latest_rung
from lc_pruners.stopping import rules
from lc_pruners.stopping.audit import audit_due
from lc_pruners.stopping.threshold import threshold
from lc_pruners.study.front import Front
from lc_pruners.study.ledger import Run

# Thresholds are this share of those for the top k, since a front is read from few like trials.
CAUTION = 0.3
# The rules for one objective that hold for several too.
RULES = (
    rules.last_step,
    rules.warming_up,
    rules.infeasible,
    rules.diverged,
    rules.under_audit,
    rules.unknown_horizon,
    rules.nearly_done,
)


def decide(run: Run, front: Front, exempt: bool) -> Decision:
    if exempt:
        return rules.keep(run, "exempt")
    if not run.steps:
        return rules.wait(run, "no_reports")
    study = front.forecasters[0]
    case = rules.Case(run, study, study.state.ranking, study.horizon(run), True)
    answers = (rule(case) for rule in RULES)
    return next(filter(None, answers), None) or _hindered(run, front) or _dominated(case, front)


def _hindered(run: Run, front: Front) -> Decision | None:
    for study, noise in zip(front.forecasters, front.members.noises, strict=True):
        hindrance = study.state.ranking.hindrance
        # The reports of a steady objective are no curves, and need not be.
        if hindrance and (noise is None or hindrance == "objective_unknown"):
            return rules.wait(run, hindrance)
    return None


def _dominated(case: rules.Case, front: Front) -> Decision:
    """Judge at the latest rung. Any newer reports also get their say."""
    run = case.run
    for count in sorted({latest_rung(len(run.steps)), len(run.steps)}):
        finite = all(math.isfinite(part.values[count - 1]) for part in run.parts)
        if finite and not (decision := _weigh(case, front, count)).stop:
            return decision
    if audit_due(run, case.study, decision):
        return replace(decision, stop=False, reason="audit")
    return decision


def _weigh(case: rules.Case, front: Front, count: int) -> Decision:
    run, ledger, horizon = case.run, case.study.ledger, case.horizon or 0.0
    if (hope := front.hope(run, count, horizon)) is None:
        return rules.wait(run, "too_few_trials", horizon=horizon)
    risk, spent = case.study.settings.risk, share(run.steps, count - 1, horizon)
    # Trial n reaches a front of k with chance about k/n, as it would the top k.
    limit = threshold(CAUTION * risk, ledger.n_reporting(), len(front.members.rows), spent, count)
    objectives = [
        {
            "name": name,
            "forecast": study.bounded([study.sign * ending.median])[0],
            "interval": sorted(study.bounded([study.sign * ending.low, study.sign * ending.high])),
            "bar": study.sign * bar,
        }
        for name, study, ending, bar in zip(
            front.names, front.forecasters, hope.endings, hope.bars, strict=True
        )
    ]
    return Decision(
        stop=hope.chance < limit,
        reason="unlikely" if hope.chance < limit else "promising",
        step=run.steps[-1],
        horizon=horizon,
        bar_trial=hope.rival.name,
        chance=hope.chance,
        threshold=limit,
        objectives=objectives,
    )
