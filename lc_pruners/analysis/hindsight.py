"""Forecasts made after the search: where its stopped trials were heading, and a test of them."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from lc_pruners.analysis.trials import Trial, Trials, finite
from lc_pruners.cache import Cache
from lc_pruners.curves import SIGNS, Curve, as_trace
from lc_pruners.decision import Decision
from lc_pruners.forecast import Forecast
from lc_pruners.predictors.base import Evidence, Predictor
from lc_pruners.predictors.pretrained import PretrainedPredictor
from lc_pruners.study.estimates import estimate
from lc_pruners.study.forecaster import BEST, LATEST

# The latest finished trials are forecast again, from this share of their reports.
MOST_TESTED, SEEN = 100, 1 / 3
# The trials that we stopped are forecast in this many groups, each from all the other trials.
FOLDS = 8
# Under this chance, stops are ranked by their forecasts. A forecast's far tail is too rough to rank
# them, and is widest for a run that has gone wrong.
REAL_CHANCE = 0.05


@dataclass(frozen=True)
class Stop:
    """A trial that was cut short, or that a dry run would have stopped.

    Attributes:
        forecast: Its median score at `horizon`, forecast now, from the other trials.
        interval: The range that holds that score with 90% probability.
        chance: That it would have beaten the search's best trial.
        decision: What our pruner stored when it stopped the trial.
        diverged: Whether its last report is not finite, or is further behind the usual first report
            than the best trial is ahead of that.
    """

    trial: str
    step: float
    last_report: float | None
    horizon: float | None
    forecast: float | None = None
    interval: tuple[float, float] | None = None
    chance: float | None = None
    decision: Decision | None = None
    diverged: bool = False


@dataclass(frozen=True)
class Tally:
    """Of `checked` forecasts, how many trials ended inside the 90% interval, or better or worse."""

    checked: int
    held: int
    better: int
    worse: int


@dataclass(frozen=True)
class Checks:
    """How often forecasts held.

    Attributes:
        stored: Those that our pruner made of trials that ran on, in audits and dry runs.
        backtest: Those made now of finished trials, from their first third and the earlier trials.
    """

    stored: Tally
    backtest: Tally


def endings_of(trials: Trials) -> dict[Trial, float]:
    """Each ended trial's loss, as the model takes it: the result, the forecast or infinity."""
    endings = {}
    for trial, run in trials.runs.items():
        if trial.state == "stopped" and (ending := estimate(run, trials.forecaster)):
            endings[trial] = ending.median
        elif trial.state not in ("stopped", "running") and trial.curve.status_known:
            endings[trial] = trial.loss
    return endings


def stops_of(trials: Trials) -> list[Stop]:
    """The closest to winning comes first."""
    # The model has forecast the trials that others stopped. Of ours it reads what was stored.
    runs, forecaster = trials.runs, trials.forecaster
    forecasts = {t: forecaster.ending(runs[t]) for t in trials.stopped if not t.record.stop}
    ours, cache = [trial for trial in trials.reported if trial.record.stop], Cache()
    # Finished trials alone are survivors, and flatter the rest; no trial may be its own guide.
    for fold in filter(None, (ours[start::FOLDS] for start in range(FOLDS))):
        if trials.on_folds:
            forecasts |= {t: forecaster.ending(runs[t]) for t in fold}
            continue
        hidden = {trial for trial in fold if trial.state == "stopped"}
        predictor = _guided(trials, [t for t in trials.reported if t not in hidden], cache)
        for t in fold:
            forecast = _forecast(predictor, t.curve, trials.horizon(t)) if t in hidden else None
            forecasts[t] = forecast.as_losses() if forecast else None
    stops = [_stop(trials, trial, forecast) for trial, forecast in forecasts.items()]
    sign, limit = SIGNS[trials.reports_direction], _divergence_limit(trials)
    for place, stop in enumerate(stops):
        if stop.last_report is None or sign * stop.last_report > limit:
            stops[place] = replace(stop, diverged=True)
    return sorted(stops, key=lambda stop: _distance(stop, sign))


def _divergence_limit(trials: Trials) -> float:
    """As a loss. The first reports of folds are no start, and so no guide."""
    traces = [as_trace(trial.curve, trials.reports_direction) for trial in trials.reported]
    firsts = [trace.losses[0] for trace in traces if len(trace.losses)]
    if trials.bar is None or trials.on_folds or not firsts:
        return math.inf
    start = float(np.quantile(firsts, 0.5, method="lower"))
    return start + abs(start - SIGNS[trials.reports_direction] * trials.bar)


def _distance(stop: Stop, sign: float) -> tuple[bool, float, float]:
    if stop.chance is None or stop.forecast is None:
        return stop.diverged, 0.0, math.inf
    real_chance = stop.chance if stop.chance >= REAL_CHANCE else 0.0
    return stop.diverged, -real_chance, sign * stop.forecast


def _stop(trials: Trials, trial: Trial, forecast: Forecast | None) -> Stop:
    decision, bar = trial.record.stop, trials.bar
    horizon = float(forecast.steps[-1]) if forecast else trials.horizon(trial)
    step = trial.last_step if decision is None or decision.step is None else decision.step
    last = finite(trial.curve.values[: max(1, int(np.sum(trial.curve.steps <= step)))][-1])
    hopeless = last is None or (decision and decision.reason == "infeasible")
    if forecast is None or bar is None or hopeless:
        return Stop(trial.name, step, last, horizon, decision=decision)
    median, interval = trials.forecaster.described(forecast.score(trials.judge_by))
    chance = forecast.chance_to_beat(trials.forecaster.ledger.reports.loss(bar), trials.judge_by)
    return Stop(trial.name, step, last, horizon, median, interval, chance, decision)


def checks_of(trials: Trials) -> Checks:
    return Checks(
        stored_checks(trials), _tally(trials, [] if trials.on_folds else _backtest(trials))
    )


def stored_checks(trials: Trials) -> Tally:
    decisions = [(trial, trial.record.audit or trial.record.stop) for trial in trials.ranked]
    return _tally(trials, [(t, made.interval) for t, made in decisions if made and made.interval])


def _backtest(trials: Trials) -> Iterator[tuple[Trial, tuple[float, float]]]:
    rows, cache = (
        [row for row, trial in enumerate(trials.reported) if trial.loss < math.inf],
        Cache(),
    )
    for row in rows[1:][-MOST_TESTED:]:
        trial, curve = trials.reported[row], trials.reported[row].curve
        seen = max(1, round(SEEN * len(curve)))
        start = Curve(curve.values[:seen], curve.params, steps=curve.steps[:seen], status="running")
        if seen < len(curve):
            predictor = _guided(trials, trials.reported[:row], cache)
            if forecast := _forecast(predictor, start, _end(trials, trial)):
                low, _, high = forecast.score(trials.judge_by)
                yield trial, (low, high)


def _tally(trials: Trials, forecasts: Iterable[tuple[Trial, tuple[float, float]]]) -> Tally:
    checked = better = worse = 0
    for trial, interval in forecasts:
        low, high = sorted(trials.sign * end for end in interval)
        score = trials.score(trial)
        loss = math.inf if score is None else trials.sign * score
        checked, better, worse = checked + 1, better + (loss < low), worse + (loss > high)
    return Tally(checked, checked - better - worse, better, worse)


def _guided(trials: Trials, known: Sequence[Trial], cache: Cache) -> Predictor | None:
    """Conditioned on the best and the latest of these trials, as in a running study."""
    best = sorted((t for t in known if t.loss < math.inf), key=lambda t: t.loss)[:BEST]
    chosen = {*best, *known[-LATEST:]}
    guides = [t for t in known if t in chosen and t.state != "running"]
    if not any(np.isfinite(trial.curve.values).any() for trial in best):
        return None
    cache.age()
    ends = [_end(trials, trial) for trial in guides]
    evidence = Evidence([trial.curve for trial in guides], ends, trials.judge_by, cache=cache)
    return PretrainedPredictor(direction=trials.reports_direction).fit(evidence)


def _end(trials: Trials, trial: Trial) -> float:
    horizon = trials.horizon(trial)
    return trial.last_step if horizon is None else max(horizon, trial.last_step)


def _forecast(predictor: Predictor | None, curve: Curve, until: float | None) -> Forecast | None:
    if predictor is None or until is None or until <= curve.steps[-1]:
        return None
    return predictor.forecast(curve, until) if np.isfinite(curve.values).any() else None
