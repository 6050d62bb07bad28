"""Whether a trial stops, for any number of objectives.

The first of `RULES` that has an answer decides. To add a rule, write a function of a `Case` that
gives `keep(...)`, `halt(...)` or None, and list it there. Its `note` is the sentence users read.
"""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any, NamedTuple

from lc_pruners.curves import as_trace, share
from lc_pruners.decision import CAUSES, Cause, Decision, Reason, describe
from lc_pruners.predictors.rungs import latest_rung
from lc_pruners.stopping.audit import audit_due
from lc_pruners.stopping.threshold import threshold_for, threshold_on_folds
from lc_pruners.study.forecaster import Forecaster
from lc_pruners.study.improvement import Goal, Improvement
from lc_pruners.study.incumbent import DOUBTED
from lc_pruners.study.ledger import Run
from lc_pruners.study.repeats import repeated, replayed
from lc_pruners.study.results import Result
from lc_pruners.study.state import StudyState

# This many non-finite reports in a row are a divergence; fewer may be a hiccup.
DIVERGED_AFTER = 3
# A run is not judged before this share of the point at which the incumbent first reported.
EARLIEST = 0.75
# A trial whose probability was this many times the threshold is kept past the next rung. That
# forgives one bad report, and saves a forecast.
COMFORT = 4.0
# A run may yet gain this share of what it gained in the second half of its steps so far.
TAIL = 0.75


class Case(NamedTuple):
    """A run that has reported, at its latest report."""

    run: Run
    forecaster: Forecaster
    state: StudyState
    goal: Goal
    # The result to beat, if one has finished and there is one objective.
    incumbent: Result | None
    horizon: float | None
    # Whether a trial that is kept needs its grounds too. They take time.
    in_full: bool


def decide(run: Run, forecaster: Forecaster, goal: Goal, exempt: bool, in_full: bool) -> Decision:
    if exempt:
        return keep(run, "exempt")
    if not run.steps:
        return wait(run, "no_reports")
    state = forecaster.state
    incumbent = None if run.others else state.ranking.incumbent
    case = Case(run, forecaster, state, goal, incumbent, state.horizons.end_of(run), in_full)
    rules = FOLD_RULES if state.ranking.folds else RULES
    return next(decision for rule in rules if (decision := rule(case)))


def last_step(case: Case) -> Decision | None:
    if case.run.status == "finished":
        return _what_kept(case.run, case.forecaster)
    return keep(case.run, "last_step") if case.state.horizons.at_last_step(case.run) else None


def record(case: Case) -> Decision | None:
    run, ranking, sign = case.run, case.state.ranking, case.forecaster.sign
    if case.incumbent and ranking.records_count and not ranking.hindrance and run.feasible:
        value = ranking.score(case.incumbent)
        if run.best_loss(sign) < value:
            return keep(run, "record", bar=sign * value, bar_trial=case.incumbent.run.name)
    return None


def warming_up(case: Case) -> Decision | None:
    settings = case.forecaster.settings
    early = case.run.steps[-1] < settings.n_warmup_steps
    few = case.forecaster.ledger.n_finished < settings.n_startup_trials
    return keep(case.run, "warming_up") if early or few else None


def infeasible(case: Case) -> Decision | None:
    return None if case.run.feasible else halt(case, "infeasible")


def diverged(case: Case) -> Decision | None:
    for part in case.run.parts:
        latest = part.values[-DIVERGED_AFTER:]
        if not math.isfinite(latest[-1]):
            hiccup = len(latest) < DIVERGED_AFTER or any(map(math.isfinite, latest))
            return wait(case.run, "not_finite") if hiccup else halt(case, "diverged")
    return None


def repeat(case: Case) -> Decision | None:
    """Stopping a configuration's unlucky runs would bias its mean."""
    if (first := repeated(case.run, case.forecaster.ledger)) is None:
        return None
    return keep(case.run, "repeat", note=f"it repeats trial {first.name}, which finished")


def replay(case: Case) -> Decision | None:
    """A tie is no improvement."""
    if not (case.incumbent and (twin := replayed(case.run, case.forecaster.ledger))):
        return None
    sign, by_best = case.forecaster.sign, case.state.ranking.judge_by == "best"
    score = sign * twin.best_loss(sign) if by_best else twin.values[-1]
    note = (
        f"its reports are the same as trial {twin.name}'s, which ended at {score:.4g}, and trials "
        "that began alike have all ended alike"
    )
    return replace(halt(case, "repeat", note), forecast=score, interval=(score, score))


def under_audit(case: Case) -> Decision | None:
    return case.run.state.audit


def unknown_objective(case: Case) -> Decision | None:
    return wait(case.run, cause) if (cause := case.goal.hindrance()) else None


def unknown_horizon(case: Case) -> Decision | None:
    if case.horizon is None:
        return wait(case.run, "no_horizon" if case.state.horizons.unknown else "untested_length")
    return wait(case.run, "past_horizon") if case.run.steps[-1] >= case.horizon else None


def closing_in(case: Case) -> Decision | None:
    """Where trainers stop themselves, one that still gains quickly may go on for far longer."""
    if not (case.incumbent and case.state.horizons.stop_themselves):
        return None
    losses = as_trace(case.run.curve(), case.forecaster.direction).losses
    half, best = (float(x.min(initial=math.inf)) for x in (losses[: len(losses) // 2], losses))
    if 0 < best - case.state.ranking.score(case.incumbent) <= TAIL * (half - best) < math.inf:
        note = f"it is closing in on trial {case.incumbent.run.name}, and may run for longer"
        return keep(case.run, "promising", note=note)
    return None


def unlikely(case: Case) -> Decision:
    """Judge at the latest rung. The one before and any newer reports also get their say."""
    run, rung = case.run, latest_rung(len(case.run.steps))
    before = latest_rung(rung - 1) if rung > 1 else 0

    def was_comfortable(if_known: bool) -> bool:
        then = _improvement(case, before, if_known)
        return bool(then and then.probability >= COMFORT * _threshold(case, then, rung))

    if not case.in_full and was_comfortable(if_known=True):
        return _PROMISING
    for count in sorted({rung, len(run.steps)}):
        if _finite(run, count) and not (decision := _weigh(case, count)).stop:
            return decision
    if was_comfortable(if_known=False):
        return _weigh(case, before)
    # A run that is now worse than it began has merely broken, whatever it promised.
    sign = case.forecaster.sign
    sound = rung >= 3 and sign * run.values[-1] <= sign * run.first
    then = _improvement(case, latest_rung(rung // 3)) if sound else None
    highest = max(then.probability if then else 0.0, decision.chance or 0.0)
    if audit_due(run, case.forecaster, decision, highest):
        return replace(decision, stop=False, reason="audit")
    return decision


def last_fold(case: Case) -> Decision | None:
    """Folds may come in any order, so the highest step does not show how many are left."""
    run, folds = case.run, case.state.ranking.folds
    if run.status == "finished":
        return _what_kept(run, case.forecaster)
    return keep(run, "last_step") if folds and folds.done(run) == folds.count else None


def unlikely_mean(case: Case) -> Decision:
    """Judge the mean of all its folds, each time that one ends."""
    run, forecaster, ranking = case.run, case.forecaster, case.state.ranking
    folds = ranking.folds
    assert folds
    if not folds.layout.fits(run):
        return wait(run, "past_horizon")
    if not case.incumbent:
        return wait(run, "too_few_trials")
    between = len(run.steps) % folds.layout.epochs and not case.in_full
    if between or not (mean := case.state.mean_of(run)):
        return keep(run, "promising", note="it has no fold's score to be judged by yet")
    value, min_delta = ranking.score(case.incumbent), forecaster.settings.min_delta
    chance = mean.chance_to_beat(forecaster.sign * (value - min_delta))
    limit = threshold_on_folds(forecaster, folds.done(run) / folds.count)
    if not ((stop := chance < limit) or case.in_full):
        return _PROMISING
    low, median, high = forecaster.bounded(mean.score())
    decision = Decision(
        stop=stop,
        reason="unlikely" if stop else "promising",
        step=run.steps[-1],
        horizon=folds.layout.steps[-1],
        folds=(folds.done(run), folds.count),
        forecast=median,
        interval=(low, high),
        bar=forecaster.sign * value,
        bar_trial=case.incumbent.run.name,
        chance=chance,
        threshold=limit,
        note=f"by at least {min_delta:g}" if min_delta else None,
    )
    audit = stop and audit_due(run, forecaster, decision, chance)
    return replace(decision, stop=False, reason="audit") if audit else decision


RULES = (
    last_step,
    record,
    warming_up,
    infeasible,
    diverged,
    repeat,
    under_audit,
    replay,
    unknown_objective,
    unknown_horizon,
    closing_in,
    unlikely,
)
# Where the objective is a mean over folds.
FOLD_RULES = (last_fold, warming_up, infeasible, diverged, under_audit, unlikely_mean)
_PROMISING = Decision(stop=False, reason="promising")


def _weigh(case: Case, count: int) -> Decision:
    """Compare the probability of improvement, from this many reports, with the threshold."""
    run, horizon = case.run, case.horizon or 0.0
    if other := case.incumbent and case.incumbent.run:
        start = share(other.steps, 0, case.state.horizons.end_of(other) or other.steps[-1])
        if share(run.steps, count - 1, horizon) < EARLIEST * start:
            return wait(run, "too_early", other.name, horizon)
    if (improvement := _improvement(case, count)) is None:
        return wait(run, "too_few_trials", horizon=horizon)
    limit = _threshold(case, improvement, count)
    if not ((stop := improvement.probability < limit) or case.in_full):
        return _PROMISING
    grounds = improvement.grounds()
    grounds.update(chance=improvement.probability, threshold=limit)
    reason: Reason = "unlikely" if stop else "promising"
    return Decision(stop=stop, reason=reason, step=run.steps[-1], horizon=horizon, **grounds)


def _finite(run: Run, count: int) -> bool:
    return count > 0 and all(math.isfinite(part.values[count - 1]) for part in run.parts)


def _improvement(case: Case, count: int, if_known: bool = False) -> Improvement | None:
    run, horizon = case.run, case.horizon or 0.0
    return case.goal.improvement(run, count, horizon, if_known) if _finite(run, count) else None


def _threshold(case: Case, improvement: Improvement, count: int) -> float:
    return threshold_for(case.run, case.forecaster, improvement, count, case.horizon or 0.0)


def _what_kept(run: Run, forecaster: Forecaster) -> Decision:
    """Why a finished run was not stopped, from the runs that had finished before it."""
    settings, state = forecaster.settings, forecaster.state
    ranking, doubted = state.ranking, state.doubted
    earlier = [
        r for r in forecaster.ledger.finished if (r.ended_at, r.number) < (run.ended_at, run.number)
    ]
    if run.state.ignored_stop:
        return keep(run, "last_step", note="it was told to stop, and ran on to its end")
    if len(earlier) < settings.n_startup_trials or run.steps[-2:][0] < settings.n_warmup_steps:
        return keep(run, "warming_up")
    if (first := repeated(run, forecaster.ledger)) in earlier:
        return keep(run, "repeat", note=f"it finished, as it repeats trial {first and first.name}")
    if run.state.cause in CAUSES:
        return keep(run, "no_forecast", cause=run.state.cause, note=describe(run.state.cause))
    known = {*earlier, run}
    ranked = [result for result in ranking.ranked if result.run in known]
    rivals = [result for result in ranked if result.run is not run][: settings.top_k]
    if run.others or not rivals:
        why = "it might reach the Pareto front" if run.others else "too few finished before it"
        return keep(run, "last_step", note=f"it finished, as {why}")
    rival = f"trial {rivals[-1].run.name}'s {forecaster.sign * ranking.score(rivals[-1]):.4g}"
    if run is doubted or any(result.run is run for result in ranked[: settings.top_k]):
        return keep(run, "last_step", note=f"it finished, and beat {rival}")
    note = f"it finished, as no forecast ruled out its beating {rival} in time to save steps"
    return keep(
        run, "promising", note=f"{note} ({DOUBTED.format(doubted.name)})" if doubted else note
    )


def keep(run: Run, reason: Reason, **grounds: Any) -> Decision:
    return Decision(stop=False, reason=reason, step=run.steps[-1] if run.steps else None, **grounds)


def halt(case: Case, reason: Reason, note: str | None = None) -> Decision:
    step = case.run.steps[-1]
    return Decision(stop=True, reason=reason, step=step, horizon=case.horizon, note=note)


def wait(run: Run, cause: Cause, detail: object = None, horizon: float | None = None) -> Decision:
    return keep(run, "no_forecast", cause=cause, note=CAUSES[cause].format(detail), horizon=horizon)
