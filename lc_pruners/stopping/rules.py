"""Whether a trial stops, whatever its goal.

The first of `RULES` that has an answer decides. To add a rule, write a function of a `Case` that
gives `keep(...)`, `halt(...)` or None, and list it there. Its `note` is the sentence users read.
"""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any, NamedTuple

from lc_pruners.curves import score_of
from lc_pruners.decision import CAUSES, Cause, Decision, Reason
from lc_pruners.stopping.threshold import threshold_for
from lc_pruners.study.forecaster import Forecaster
from lc_pruners.study.goals.goal import Goal, Improvement
from lc_pruners.study.repeats import repeated
from lc_pruners.study.run import Run

# This many non-finite reports in a row are a divergence; fewer may be a hiccup.
DIVERGED_AFTER = 3
# A trial whose probability was this many times the threshold is kept past the next rung. That
# forgives one bad report, and saves a forecast.
COMFORT = 4.0
# A run may yet gain this share of what it gained in the second half of its steps so far.
TAIL = 0.75

_PROMISING = Decision(stop=False, reason="promising")


class Case(NamedTuple):
    """A run that has reported and not finished, at its latest report.

    Attributes:
        in_full: Whether a trial that is kept needs its grounds too. They take time.
    """

    run: Run
    goal: Goal
    in_full: bool

    @property
    def forecaster(self) -> Forecaster:
        return self.goal.forecaster


def decide(case: Case) -> Decision:
    for rule in RULES:
        if decision := rule(case):
            return decision
    return _PROMISING


def last_step(case: Case) -> Decision | None:
    return keep(case.run, "last_step") if case.goal.is_done(case.run) else None


def record(case: Case) -> Decision | None:
    run, incumbent, ranking = case.run, case.goal.incumbent, case.forecaster.state.ranking
    if not (incumbent and ranking.records_count and run.feasible) or ranking.unreadable:
        return None
    if run.lowest >= ranking.score(incumbent):
        return None
    bar = case.forecaster.ledger.reports.value(ranking.score(incumbent))
    return keep(run, "record", bar=bar, bar_trial=incumbent.run.name)


def warming_up(case: Case) -> Decision | None:
    settings = case.forecaster.settings
    early = case.run.steps[-1] < settings.n_warmup_steps
    few = case.forecaster.ledger.n_finished < settings.n_startup_trials
    return keep(case.run, "warming_up") if early or few else None


def infeasible(case: Case) -> Decision | None:
    return None if case.run.feasible else halt(case, "infeasible")


def diverged(case: Case) -> Decision | None:
    for part in case.run.parts:
        latest = part.losses[-DIVERGED_AFTER:]
        if not math.isfinite(latest[-1]):
            hiccup = len(latest) < DIVERGED_AFTER or any(map(math.isfinite, latest))
            return wait(case.run, "not_finite") if hiccup else halt(case, "diverged")
    return None


def repeat(case: Case) -> Decision | None:
    """Stopping a configuration's unlucky runs would bias its mean."""
    first = repeated(case.run, case.forecaster.ledger)
    if first is None:
        return None
    return keep(case.run, "repeat", note=f"it repeats trial {first.name}, which finished")


def under_audit(case: Case) -> Decision | None:
    return case.run.state.audit


def lost_first_fold(case: Case) -> Decision | None:
    """Its later folds report nothing that Optuna keeps, so this is the last chance to stop it."""
    run, incumbent, ranking = case.run, case.goal.incumbent, case.forecaster.state.ranking
    if not (run.state.first_fold and incumbent) or ranking.unreadable:
        return None
    score, bar = score_of(run.losses, ranking.judge_by), ranking.score(incumbent)
    if not bar < score < math.inf:
        return None
    value = case.forecaster.ledger.reports.value
    note = (
        f"its first fold scored {value(score):.4g}, behind trial {incumbent.run.name}'s "
        f"{value(bar):.4g}"
    )
    stop = halt(case, "unlikely", note)
    return replace(stop, forecast=value(score), interval=(value(score), value(score)))


def no_forecast(case: Case) -> Decision | None:
    cause = case.goal.why_no_forecast(case.run)
    return wait(case.run, cause) if cause else None


def closing_in(case: Case) -> Decision | None:
    """Where trainers stop themselves, one that still gains quickly may go on for far longer."""
    run, incumbent, state = case.run, case.goal.incumbent, case.forecaster.state
    if not (incumbent and state.horizons.stop_themselves):
        return None
    best = score_of(run.losses[: run.n_read], "best")
    gain = score_of(run.losses[: run.n_read // 2], "best") - best
    if 0 < best - state.ranking.score(incumbent) <= TAIL * gain < math.inf:
        note = f"it is closing in on trial {incumbent.run.name}, and may run for longer"
        return keep(run, "promising", note=note)
    return None


def unlikely(case: Case) -> Decision:
    """Judge at the latest rung. The one before and any newer reports also get their say."""
    run = case.run
    before, rung = case.goal.rungs(run)
    if not rung:
        return keep(run, "promising", note="it is between two folds' scores")
    quick = not case.in_full and case.goal.has_worked_out(run, before)
    if quick and _was_comfortable(case, before, rung):
        return _PROMISING
    if rung < len(run.steps):
        decision = _weigh(case, rung)
        if not decision.stop and decision.cause != "not_finite":
            return decision
    decision = _weigh(case, len(run.steps))
    if decision.stop and _was_comfortable(case, before, rung):
        return _weigh(case, before)
    return decision


RULES = (
    last_step,
    record,
    warming_up,
    infeasible,
    diverged,
    repeat,
    under_audit,
    lost_first_fold,
    no_forecast,
    closing_in,
    unlikely,
)


def _weigh(case: Case, count: int) -> Decision:
    """Compare the probability of improvement, from this many reports, with the threshold."""
    run, horizon = case.run, case.forecaster.horizon(case.run)
    improvement = case.goal.improvement(run, count)
    if not isinstance(improvement, Improvement):
        return wait(run, improvement, horizon=horizon)
    threshold = threshold_for(run, case.forecaster, improvement)
    stop = improvement.probability < threshold
    if not (stop or case.in_full):
        return _PROMISING
    return Decision(
        stop=stop,
        reason="unlikely" if stop else "promising",
        step=run.steps[-1],
        chance=improvement.probability,
        threshold=threshold,
        **{"horizon": horizon, **improvement.grounds()},
    )


def _was_comfortable(case: Case, before: int, rung: int) -> bool:
    """Whether its probability at the rung before was well above the present threshold."""
    run = case.run
    then = case.goal.improvement(run, before) if before else None
    if not isinstance(then, Improvement):
        return False
    now = then._replace(spent=case.goal.spent(run, rung), reports=rung)
    return then.probability >= COMFORT * threshold_for(run, case.forecaster, now)


def keep(run: Run, reason: Reason, **grounds: Any) -> Decision:
    return Decision(stop=False, reason=reason, step=run.steps[-1] if run.steps else None, **grounds)


def halt(case: Case, reason: Reason, note: str | None = None) -> Decision:
    step, horizon = case.run.steps[-1], case.forecaster.horizon(case.run)
    return Decision(stop=True, reason=reason, step=step, horizon=horizon, note=note)


def wait(run: Run, cause: Cause, detail: object = None, horizon: float | None = None) -> Decision:
    return keep(run, "no_forecast", cause=cause, note=CAUSES[cause].format(detail), horizon=horizon)
