"""Where each running trial is heading, as the pruner sees it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from lc_pruners.analysis.notes import Notes
from lc_pruners.analysis.observer import Observer
from lc_pruners.analysis.trials import Trial, Trials
from lc_pruners.curves import LARGEST, Array
from lc_pruners.decision import Decision
from lc_pruners.forecast import Forecast
from lc_pruners.predictors.bounds import customary_bounds
from lc_pruners.predictors.one_run import forecast_run
from lc_pruners.predictors.rungs import latest_rung
from lc_pruners.study.forecaster import Forecaster
from lc_pruners.study.goals.rivals import others_running
from lc_pruners.study.run import Run

# The edges of a fan's two bands, and its median.
LEVELS = 0.05, 0.25, 0.5, 0.75, 0.95
# A run's own trend says nothing before it has this many reports.
FEWEST_FOR_A_TREND = 3
# The pruner keeps these without a chance, since they have done so well.
AHEAD = "record"


@dataclass(frozen=True)
class Fan:
    """A forecast in the reports' units, from the trial's latest report on.

    Attributes:
        quantiles: A row for each of `LEVELS`, and a column for each of `steps`.
        median: Of the trial's score, which is its last report or its best. So is `interval`.
        is_trend: Whether it only carries on the trial's own trend, as no other run is a guide.
    """

    steps: Array
    quantiles: Array
    median: float
    interval: tuple[float, float]
    is_trend: bool


@dataclass(frozen=True)
class Outlook:
    """Attributes:
    decision: What the pruner's `explain` gives now.
    horizon: The step at which the trial will end, if that is known.
    """

    trial: Trial
    decision: Decision
    horizon: float | None
    fan: Fan | None


@dataclass(frozen=True)
class Running:
    """Attributes:
    outlooks: The likeliest to win comes first.
    incumbent: The finished trial to beat, and `bar` its score in the reports' units.
    """

    trials: Trials
    outlooks: list[Outlook]
    incumbent: Trial | None
    bar: float | None


def running_of(
    trials: Trials, live: Sequence[Trial], notes: Notes, observer: Observer | None = None
) -> Running:
    controller, runs = (observer or Observer()).read(trials, notes)
    forecaster = controller.forecaster
    outlooks, far = [], _twice_as_far(trials)
    for trial in live:
        run = runs[trial]
        decision = controller.explain(run, None)
        horizon = forecaster.horizon(run) if run.steps else None
        if horizon is not None and horizon < trial.last_step:
            horizon = None
        fan = _fan(forecaster, run, decision, horizon or far)
        outlooks.append(Outlook(trial, decision, horizon, fan))
    reports = forecaster.ledger.reports
    outlooks.sort(key=lambda outlook: _place(outlook, reports.loss(1.0)))
    ranking = forecaster.state.ranking
    if ranking.incumbent is None:
        return Running(trials, outlooks, None, None)
    bar = reports.value(ranking.score(ranking.incumbent))
    return Running(trials, outlooks, trials[ranking.incumbent.run.number], bar)


def _place(outlook: Outlook, sign: float) -> tuple[float, float]:
    """By chance; and without one, by forecast."""
    chance = outlook.decision.chance
    if outlook.decision.reason == AHEAD:
        chance = 1.0
    return -(chance or 0.0), (sign * outlook.fan.median if outlook.fan else math.inf)


def _fan(forecaster: Forecaster, run: Run, decision: Decision, until: float) -> Fan | None:
    ranking = forecaster.state.ranking
    if ranking.folds or ranking.unreadable not in (None, "objective_unknown"):
        return None
    if not run.steps or not math.isfinite(run.losses[-1]) or run.steps[-1] >= until:
        return None
    if decision.cause == "failed":
        return None
    forecast = None
    # A stored decision, of an audit or a dry run, is from an earlier step.
    judged = decision.forecast if decision.recomputed else None
    if judged is not None or (ranking.ranked and until == forecaster.horizon(run)):
        forecast = _guided_forecast(forecaster, run, until, judged)
    is_trend = forecast is None
    if forecast is None:
        if len(run.steps) < FEWEST_FOR_A_TREND:
            return None
        curve, direction = run.curve(len(run.steps)), forecaster.ledger.reports.direction
        forecast = forecast_run(curve, until, direction=direction).as_losses()
    median, interval = forecaster.described(forecast.score(ranking.judge_by))
    if judged is not None and decision.interval and not is_trend:
        median, interval = judged, decision.interval
    steps, quantiles = _from_latest_report(forecaster, run, forecast)
    return Fan(steps, quantiles, median, interval, is_trend)


def _twice_as_far(trials: Trials) -> float:
    """As any trial has come. Fans with no known last step all go there, so that they compare."""
    return max((trial.last_step + trial.steps for trial in trials.reported), default=0.0)


def _guided_forecast(
    forecaster: Forecaster, run: Run, until: float, judged: float | None
) -> Forecast | None:
    """The pruner judges by all the reports, or by those up to one of the last two rungs.

    The fan must show what the chance rests on, so it is the one nearest to the median `judged`.
    """
    guides = forecaster.context(others_running(run, forecaster.ledger), {run})
    if judged is None:
        return forecaster.forecast(guides, run.curve(len(run.steps)), until)
    judge_by, misses = forecaster.state.ranking.judge_by, {}
    for count in (run.n_read, len(run.steps), latest_rung(max(1, run.n_read - 1))):
        forecast = forecaster.forecast(guides, run.curve(count), until)
        if forecast is None:
            continue
        median, _ = forecaster.described(forecast.score(judge_by))
        if median == judged:
            return forecast
        misses[forecast] = abs(median - judged)
    return min(misses, key=misses.__getitem__, default=None)


def _from_latest_report(
    forecaster: Forecaster, run: Run, forecast: Forecast
) -> tuple[Array, Array]:
    """The steps and the quantiles, within the bounds that the metric seems to have."""
    reports, ahead = forecaster.ledger.reports, forecast.steps > run.steps[-1]
    values = reports.loss(1.0) * forecast.paths[:, ahead]
    others = forecaster.ledger.runs.values()
    lowest, highest = min(r.lowest for r in others), max(r.highest for r in others)
    low, high = customary_bounds(*reports.value_interval(lowest, highest))
    quantiles = np.quantile(values.clip(-LARGEST, LARGEST), LEVELS, axis=0).clip(low, high)
    latest = np.full(len(LEVELS), np.clip(run.values[-1], -LARGEST, LARGEST))
    return np.r_[run.steps[-1], forecast.steps[ahead]], np.c_[latest, quantiles]
