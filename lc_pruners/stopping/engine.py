"""The rule: from a study's reports to a Decision."""

from __future__ import annotations

import logging
import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from lc_pruners.curves import Array, Curve, Direction, as_trace, origin_of
from lc_pruners.forecast import Forecast
from lc_pruners.predictors.base import Predictor
from lc_pruners.stopping.decision import Decision, Reason
from lc_pruners.stopping.ledger import Ledger
from lc_pruners.stopping.refits import Refitter
from lc_pruners.stopping.rivals import Field, field_of
from lc_pruners.stopping.run import Run
from lc_pruners.stopping.settings import Settings, blaming
from lc_pruners.stopping.threshold import threshold

logger = logging.getLogger("lc_pruners")

# This many non-finite reports in a row are a divergence; fewer may be a hiccup.
DIVERGED_AFTER = 3
# A run is not judged before this share of the point at which the incumbent first reported.
EARLIEST = 0.75
# Lowers the threshold until a trial has finished, as no one has yet seen how these curves end.
UNPROVEN = 0.5


class Engine:
    """Decides for the runs in its ledger. The answer depends on their reports alone.

    An adapter records trials in `ledger`, then calls `should_stop` or `decide`. Neither raises.

    Args:
        direction: Of the study's objective.
        horizon_argument: What the adapter calls `max_step`, for messages.
    """

    def __init__(
        self, settings: Settings, direction: Direction, horizon_argument: str = "max_step"
    ) -> None:
        self.settings = settings
        self.ledger = Ledger(settings, direction)
        self._refitter = Refitter(self.ledger)
        self._horizon_argument = horizon_argument
        self._warned: set[str] = set()

    def should_stop(self, run: Run, trial: Any = None) -> Decision | None:
        """The decision if it is to stop, else None. Quicker than `decide` for a kept trial."""
        decision = self._decide_safely(run, trial, explain=False)
        return decision if decision.stop else None

    def decide(self, run: Run, trial: Any = None) -> Decision:
        """The decision at the run's latest report. `trial` is what `exempt` is called with."""
        return self._decide_safely(run, trial, explain=True)

    def warn_once(self, topic: str, message: str) -> None:
        # Logged, not raised with `warnings`, which a user's filter can turn into an error.
        if topic not in self._warned:
            self._warned.add(topic)
            logger.warning("lc_pruners: %s", message)

    def _decide_safely(self, run: Run, trial: Any, explain: bool) -> Decision:
        try:
            return self._decide(run, trial, explain)
        except Exception as error:
            cause = f"{type(error).__name__}: {error}"
            self.warn_once("failure", f"forecasting failed, so trials carry on. {cause}")
            return self._wait(run, f"forecasting failed ({cause})")

    def _decide(self, run: Run, trial: Any, explain: bool) -> Decision:
        settings, ledger = self.settings, self.ledger
        if settings.exempt is not None:
            with blaming("exempt"):
                if settings.exempt(trial):
                    return self._keep(run, "exempt")
        if not run.steps:
            return self._wait(run, "it has not reported yet")
        if ledger.max_step_too_small():
            self.warn_once(
                "max_step",
                f"{self._horizon_argument} is too small: finished trials ran well past it. "
                "Forecasts run to their length instead, but a trial that passes it is never "
                "stopped. Give the last step that a trial reports, or leave it out.",
            )
        if run.status == "finished" or ledger.at_last_step(run):
            return self._keep(run, "last_step")
        outlook = ledger.outlook
        if outlook.bar and outlook.records_count and not outlook.reversed:
            bar = outlook.bar.score(outlook.judge_by)
            if run.best_loss(ledger.sign) < bar:
                name = outlook.bar.run.name
                return self._keep(run, "record", bar=ledger.sign * bar, bar_trial=name)
        if run.steps[-1] < settings.n_warmup_steps or ledger.n_finished < settings.n_startup_trials:
            return self._keep(run, "warming_up")
        if not math.isfinite(run.values[-1]):
            latest = run.values[-DIVERGED_AFTER:]
            if len(latest) == DIVERGED_AFTER and not any(map(math.isfinite, latest)):
                return self._stop(run, Decision(stop=True, reason="diverged"))
            return self._wait(run, "its latest report is not finite, and it may recover")
        if outlook.reversed:
            return self._hold_reversed(run)
        if outlook.direction_in_doubt and ledger.sign * (run.values[-1] - run.values[0]) >= 0:
            return self._wait(run, "too few trials have finished to show which way reports improve")
        horizon = ledger.horizon(run)
        if horizon is None:
            return self._wait_for_horizon(run)
        if run.steps[-1] >= horizon:
            return self._wait(run, "it has run longer than any finished trial")

        curve = run.curve()
        if not math.isfinite(curve.values[-1]):
            curve = run.prefix(len(run.steps))
        key = curve, horizon, self._refitter.key(run), ledger.n_reporting(), explain
        known, decision = run.memo.get("decision", (None, None))
        if known != key:
            run.memo["decision"] = key, (decision := self._weigh(run, curve, horizon, explain))
        if decision.stop and len(curve) < len(run.steps):
            # Between checkpoints, the newer reports get their say before a stop.
            decision = self._weigh(run, run.prefix(len(run.steps)), horizon, explain)
        if decision.stop:
            return self._stop(run, decision)
        return replace(decision, step=run.steps[-1], horizon=horizon) if explain else decision

    def _weigh(self, run: Run, curve: Curve, horizon: float, explain: bool) -> Decision:
        """Compare the forecast from this much of the run's curve with the bar."""
        settings, ledger, outlook = self.settings, self.ledger, self.ledger.outlook
        judge_by = outlook.judge_by
        spent = _share(curve.steps, -1, horizon)
        if outlook.bar:
            other = outlook.bar.run
            if spent < EARLIEST * _share(other.steps, 0, ledger.horizon(other) or other.steps[-1]):
                return self._wait(run, f"trial {other.name} made no report this early in its run")
        rivals, set_aside = Field() if outlook.bar else field_of(ledger, run)
        comparable = len(outlook.ranked) + len(rivals) >= settings.top_k
        predictor = self._refitter.predictor_for(run, set_aside) if comparable else None
        if predictor is None or not (outlook.ranked or _knows_endings(settings.template)):
            return self._wait(run, "there are too few trials to compare it with yet")

        forecast = predictor.forecast(curve, until=horizon)
        notes = []
        if outlook.bar:
            bar, setter = outlook.bar.score(judge_by), outlook.bar.run
        else:
            bar, setter = self._forecast_bar(predictor, rivals)
            if setter.status == "running":
                notes += ["as forecast, since it is still running"]
        chance = None if outlook.ranked or settings.top_k > 1 else _chance_to_lead(forecast)
        if chance is None:
            chance = forecast.chance_to_beat(ledger.sign * (bar - settings.min_delta), judge_by)
            notes += [f"by at least {settings.min_delta:g}"] if settings.min_delta else []
        else:
            notes += ["other rivals count too"]
        if not 0 <= (chance := float(chance)) <= 1:
            raise ValueError(f"the predictor gave a chance of {chance}")

        limit = threshold(settings.risk, ledger.n_reporting(), settings.top_k, spent, len(curve))
        if not outlook.ranked:
            limit *= UNPROVEN
        if chance >= limit and not explain:
            return _PROMISING
        low, median, high = forecast._score_interval(judge_by)
        return Decision(
            stop=chance < limit,
            reason="unlikely" if chance < limit else "promising",
            forecast=median,
            interval=(low, high),
            bar=ledger.sign * bar,
            bar_trial=setter.name,
            chance=chance,
            threshold=limit,
            note="; ".join(notes) or None,
        )

    def _forecast_bar(self, predictor: Predictor, rivals: Sequence[Run]) -> tuple[float, Run]:
        """The k-th best score, counting running rivals at their median forecast."""
        ledger, outlook = self.ledger, self.ledger.outlook
        scores = [(result.score(outlook.judge_by), result.run) for result in outlook.ranked]
        for rival in rivals:
            curve, horizon = rival.curve(), ledger.horizon(rival) or 0.0
            if curve.steps[-1] >= horizon:
                score = as_trace(curve, ledger.direction).score(outlook.judge_by)
            else:
                forecast = predictor.forecast(curve, until=horizon)
                score = ledger.sign * forecast._score_interval(outlook.judge_by)[1]
            scores.append((score, rival))
        return sorted(scores, key=lambda pair: pair[0])[self.settings.top_k - 1]

    def _hold_reversed(self, run: Run) -> Decision:
        # One odd curve is reason to wait, but not yet to alarm anyone.
        if len(self.ledger.outlook.ranked) >= 3:
            other = "maximize" if self.ledger.direction == "minimize" else "minimize"
            self.warn_once(
                "reversed",
                f"the study is set to {self.ledger.direction} its objective, but the reports seem "
                f"to improve the other way, so nothing is stopped. If they do, pass "
                f"direction={other!r}; if not, pass direction={self.ledger.direction!r}.",
            )
        note = "the reports seem to improve in the direction opposite to the objective's"
        return self._wait(run, note)

    def _wait_for_horizon(self, run: Run) -> Decision:
        if self.ledger.outlook.horizons:
            return self._wait(run, "its parameters may give it a length that no finished trial had")
        if sum(len(other.steps) > 1 for other in self.ledger.running.values()) > 1:
            self.warn_once(
                "horizon",
                "trials are running in parallel and none has finished, so their length is unknown. "
                f"Pass {self._horizon_argument} to have them judged against one another meanwhile.",
            )
        return self._wait(run, "no trial has finished to show how long one runs")

    def _keep(self, run: Run, reason: Reason, **details: Any) -> Decision:
        step = run.steps[-1] if run.steps else None
        return Decision(stop=False, reason=reason, step=step, **details)

    def _wait(self, run: Run, note: str) -> Decision:
        return self._keep(run, "no_forecast", note=note)

    def _stop(self, run: Run, decision: Decision) -> Decision:
        horizon = self.ledger.horizon(run)
        return replace(decision, step=run.steps[-1], horizon=horizon, dry_run=self.settings.dry_run)


_PROMISING = Decision(stop=False, reason="promising")


def _share(steps: Sequence[float] | Array, index: int, horizon: float) -> float:
    """How much of a run was done at one of its reports."""
    origin = origin_of(steps)
    return float((steps[index] - origin) / (horizon - origin))


def _knows_endings(template: Predictor) -> bool:
    """A predictor that trains on the study knows nothing of its end until a trial gets there."""
    return template._fitted or template._reads_context


def _chance_to_lead(forecast: Forecast) -> float | None:
    return forecast._rollouts.chance_to_lead
