"""Whether a trial stops. The first of `RULES` that has an answer decides."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any, NamedTuple

from lc_pruners.curves import as_trace, share
from lc_pruners.decision import CAUSES, Cause, Decision, Reason, describe
from lc_pruners.predictors.rungs import latest_rung
from lc_pruners.stopping.audit import audit_due
from lc_pruners.stopping.threshold import threshold_for
from lc_pruners.study.forecaster import Forecaster, Prospect
from lc_pruners.study.ledger import Run
from lc_pruners.study.ranking import Ranking

# This many non-finite reports in a row are a divergence; fewer may be a hiccup.
DIVERGED_AFTER = 3
# A run is not judged before this share of the point at which the incumbent first reported.
EARLIEST = 0.75
# A trial whose chance was this many times the threshold is kept past the next rung. That
# forgives one bad report, and saves a forecast.
COMFORT = 4.0
# A run may yet gain this share of what it gained in the second half of its steps so far.
TAIL = 0.75
DOUBTED = "as trial {} stands too far off to be believed alone"


class Case(NamedTuple):
    """A run that has reported, at its latest report."""

    run: Run
    study: Forecaster
    ranking: Ranking
    horizon: float | None
    # Whether a trial that is kept needs its grounds too. They take time.
    in_full: bool


def decide(run: Run, study: Forecaster, exempt: bool, in_full: bool) -> Decision:
    if exempt:
        return keep(run, "exempt")
    if not run.steps:
        return wait(run, "no_reports")
    case = Case(run, study, study.state.ranking, study.horizon(run), in_full)
    return next(decision for rule in RULES if (decision := rule(case)))


def last_step(case: Case) -> Decision | None:
    if case.run.status == "finished":
        return _what_kept(case.run, case.study)
    return keep(case.run, "last_step") if case.study.horizons.at_last_step(case.run) else None


def record(case: Case) -> Decision | None:
    ranking, sign = case.ranking, case.study.sign
    if ranking.bar and ranking.records_count and not ranking.hindrance and case.run.feasible:
        bar = ranking.bar.score(ranking.judge_by)
        if case.run.best_loss(sign) < bar:
            return keep(case.run, "record", bar=sign * bar, bar_trial=ranking.bar.run.name)
    return None


def warming_up(case: Case) -> Decision | None:
    settings = case.study.settings
    early = case.run.steps[-1] < settings.n_warmup_steps
    few = case.study.ledger.n_finished < settings.n_startup_trials
    return keep(case.run, "warming_up") if early or few else None


def infeasible(case: Case) -> Decision | None:
    return None if case.run.feasible else _halt(case, "infeasible")


def diverged(case: Case) -> Decision | None:
    for part in case.run.parts:
        latest = part.values[-DIVERGED_AFTER:]
        if not math.isfinite(latest[-1]):
            hiccup = len(latest) < DIVERGED_AFTER or any(map(math.isfinite, latest))
            return wait(case.run, "not_finite") if hiccup else _halt(case, "diverged")
    return None


def under_audit(case: Case) -> Decision | None:
    return case.run.state.audit


def unknown_objective(case: Case) -> Decision | None:
    return wait(case.run, case.ranking.hindrance) if case.ranking.hindrance else None


def unknown_horizon(case: Case) -> Decision | None:
    if case.horizon is None:
        return wait(case.run, "untested_length" if case.study.horizons.seen else "no_horizon")
    return wait(case.run, "past_horizon") if case.run.steps[-1] >= case.horizon else None


def nearly_done(case: Case) -> Decision | None:
    """The last of four or more steps costs little, and brings a result."""
    steps = case.run.steps
    close = len(steps) >= 3 and 2 * steps[-1] - steps[-2] >= (case.horizon or math.inf)
    return keep(case.run, "nearly_done") if close else None


def closing_in(case: Case) -> Decision | None:
    """Where trainers stop themselves, one that still gains quickly may go on for far longer."""
    run, study, ranking = case.run, case.study, case.ranking
    if not (ranking.bar and study.horizons.stop_themselves):
        return None
    losses = as_trace(study.curve(run), study.direction).losses
    half, best = (float(x.min(initial=math.inf)) for x in (losses[: len(losses) // 2], losses))
    if 0 < best - ranking.score(ranking.bar) <= TAIL * (half - best) < math.inf:
        note = f"it is closing in on trial {ranking.bar.run.name}, and may run for longer"
        return keep(run, "promising", note=note)
    return None


def unlikely(case: Case) -> Decision:
    """Judge at the latest rung. The one before and any newer reports also get their say."""
    run, study, horizon = case.run, case.study, case.horizon or 0.0
    count = latest_rung(len(run.steps))
    before = latest_rung(count - 1) if count > 1 else 0
    hope = before and not case.in_full and study.known_prospect(run, before, horizon)
    if hope and hope.chance >= COMFORT * _limit(case, count, hope):
        return _PROMISING
    for reports in sorted({count, len(run.steps)}):
        if math.isfinite(run.values[reports - 1]) and not (decision := _weigh(case, reports)).stop:
            return decision
    if before and math.isfinite(run.values[before - 1]):
        hope = study.prospect(run, study.curve(run, before), horizon)
        if hope and hope.chance >= COMFORT * _limit(case, count, hope):
            return _weigh(case, before)
    if audit_due(run, study, decision, _earlier_chance(case, count)):
        return replace(decision, stop=False, reason="audit")
    return decision


RULES = (
    last_step,
    record,
    warming_up,
    infeasible,
    diverged,
    under_audit,
    unknown_objective,
    unknown_horizon,
    nearly_done,
    closing_in,
    unlikely,
)
_PROMISING = Decision(stop=False, reason="promising")


def _weigh(case: Case, reports: int) -> Decision:
    """Compare the forecast from this many of the run's reports with the bar."""
    run, study, ranking, horizon, in_full = case
    assert horizon is not None
    settings, spent = study.settings, share(run.steps, reports - 1, horizon)
    if ranking.bar:
        other = ranking.bar.run
        if spent < EARLIEST * share(other.steps, 0, study.horizon(other) or other.steps[-1]):
            return wait(run, "too_early", other.name, horizon)
    if (prospect := study.prospect(run, study.curve(run, reports), horizon)) is None:
        return wait(run, "too_few_trials", horizon=horizon)
    limit = _limit(case, reports, prospect)
    stop = prospect.chance < limit
    if not (stop or in_full):
        return _PROMISING
    doubted, allowance = study.state.doubted, ranking.allowance
    notes = {
        DOUBTED.format(doubted and doubted.name): doubted,
        f"or coming within {allowance:.2g}, as the objective differs": allowance,
        "as forecast, since it is still running": prospect.setter.status == "running",
        f"by at least {settings.min_delta:g}": settings.min_delta and not prospect.of_leading,
        "other rivals count too": prospect.of_leading,
    }
    low, median, high = study.bounded(prospect.forecast.score(ranking.judge_by))
    return Decision(
        stop=stop,
        reason="unlikely" if stop else "promising",
        step=run.steps[-1],
        horizon=horizon,
        forecast=median,
        interval=(low, high),
        bar=study.sign * prospect.bar,
        bar_trial=prospect.setter.name,
        chance=prospect.chance,
        threshold=limit,
        note="; ".join(note for note, applies in notes.items() if applies) or None,
    )


def _limit(case: Case, reports: int, prospect: Prospect) -> float:
    spent = share(case.run.steps, reports - 1, case.horizon or 0.0)
    return threshold_for(case.run, case.study, prospect, spent, reports)


def _earlier_chance(case: Case, reports: int) -> float:
    """The run's chance a third of the way to this many reports.

    It is 0 for a run that is now worse than it began, as that one has merely broken.
    """
    run, study, then = case.run, case.study, latest_rung(max(reports // 3, 1))
    broken = study.sign * run.values[-1] > study.sign * run.first
    if reports < 3 or broken or not math.isfinite(run.values[then - 1]):
        return 0.0
    hope = study.prospect(run, study.curve(run, then), case.horizon or 0.0)
    return hope.chance if hope else 0.0


def _what_kept(run: Run, study: Forecaster) -> Decision:
    """Why a finished run was not stopped, from the runs that had finished before it."""
    settings, (ranking, _, _, doubted) = study.settings, study.state
    earlier = [
        r for r in study.ledger.finished if (r.ended_at, r.number) < (run.ended_at, run.number)
    ]
    if run.state.ignored_stop:
        return keep(run, "last_step", note="it was told to stop, and ran on to its end")
    if len(earlier) < settings.n_startup_trials or run.steps[-2:][0] < settings.n_warmup_steps:
        return keep(run, "warming_up")
    if run.state.cause in CAUSES:
        return keep(run, "no_forecast", cause=run.state.cause, note=describe(run.state.cause))
    known = {*earlier, run}
    ranked = [result for result in ranking.ranked if result.run in known]
    rivals = [result for result in ranked if result.run is not run][: settings.top_k]
    if run.others or not rivals:
        why = "it might reach the Pareto front" if run.others else "too few finished before it"
        return keep(run, "last_step", note=f"it finished, as {why}")
    rival = f"trial {rivals[-1].run.name}'s {study.sign * ranking.score(rivals[-1]):.4g}"
    if run is doubted or any(result.run is run for result in ranked[: settings.top_k]):
        return keep(run, "last_step", note=f"it finished, and beat {rival}")
    note = f"it finished, as no forecast ruled out its beating {rival} in time to save steps"
    return keep(
        run, "promising", note=f"{note} ({DOUBTED.format(doubted.name)})" if doubted else note
    )


def keep(run: Run, reason: Reason, **grounds: Any) -> Decision:
    return Decision(stop=False, reason=reason, step=run.steps[-1] if run.steps else None, **grounds)


def _halt(case: Case, reason: Reason) -> Decision:
    return Decision(stop=True, reason=reason, step=case.run.steps[-1], horizon=case.horizon)


def wait(run: Run, cause: Cause, detail: object = None, horizon: float | None = None) -> Decision:
    return keep(run, "no_forecast", cause=cause, note=CAUSES[cause].format(detail), horizon=horizon)
