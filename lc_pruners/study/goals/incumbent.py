"""The goal with one objective: to beat the best finished trial, or until then a running rival."""

from __future__ import annotations

import math
from functools import partial
from typing import Any

from lc_pruners.curves import score_of, share
from lc_pruners.decision import Cause
from lc_pruners.forecast import Forecast
from lc_pruners.study.goals.goal import Goal, Improvement
from lc_pruners.study.goals.rivals import alive_beside, others_running, rivals_of
from lc_pruners.study.run import Run

# A run is not judged before this share of the point at which the incumbent first reported.
EARLIEST = 0.75


class Incumbent(Goal):
    def _inputs(self, run: Run) -> object:
        ledger = self.forecaster.ledger
        curves = [other.curve() for other in others_running(run, ledger)]
        alive = None if self.incumbent else alive_beside(run, ledger)
        return self.forecaster.state, curves, alive

    def _work_out(self, run: Run, count: int) -> Improvement | Cause:
        forecaster = self.forecaster
        settings, state = forecaster.settings, forecaster.state
        ranking, horizon = state.ranking, forecaster.until(run) or 0.0
        spent = self.spent(run, count)
        if self._is_too_early(spent):
            return "too_early"
        rivals, hidden = ([], set()) if self.incumbent else rivals_of(run, forecaster)
        # A predictor that trains on the study knows nothing of its end until a trial gets there.
        predictor = settings.template
        knows_endings = ranking.ranked or predictor.fitted or predictor.reads_context
        if len(ranking.ranked) + len(rivals) < settings.top_k or not knows_endings:
            return "too_few_trials"
        guides = forecaster.context(others_running(run, forecaster.ledger), {run, *hidden})
        until = state.horizons.stretched(run, horizon)
        forecast = forecaster.forecast(guides, run.curve(count), until)
        if forecast is None:
            return "too_few_trials"
        bar, holder = self._bar(rivals, guides)
        chance = None if ranking.ranked or settings.top_k > 1 else forecast.chance_to_lead
        against_all = chance is not None
        if chance is None:
            needed = bar + ranking.allowance - settings.min_delta
            chance = forecast.chance_to_beat(needed, ranking.judge_by)
        if not 0 <= chance <= 1:
            raise ValueError(f"the predictor gave a chance of {chance}")
        grounds = partial(self._grounds, forecast, bar, holder, against_all)
        lag = self._lag(run.losses[count - 1], spent, bar, holder) if self.incumbent else math.inf
        return Improvement(float(chance), settings.top_k, spent, count, grounds, lag)

    def _is_too_early(self, spent: float) -> bool:
        if self.incumbent is None:
            return False
        best = self.incumbent.run
        end = self.forecaster.horizon(best) or best.steps[-1]
        return spent < EARLIEST * share(best.steps, 0, end)

    def _bar(self, rivals: list[Run], guides: list[Run]) -> tuple[float, Run]:
        """The score to beat, and whose it is."""
        ranking = self.forecaster.state.ranking
        if self.incumbent:
            return ranking.score(self.incumbent), self.incumbent.run
        scores = [(ranking.score(result), result.run) for result in ranking.ranked]
        scores += [(self._median_score(rival, guides), rival) for rival in rivals]
        scores.sort(key=lambda pair: pair[0])
        return scores[self.forecaster.settings.top_k - 1]

    def _median_score(self, run: Run, guides: list[Run]) -> float:
        forecaster, curve = self.forecaster, run.curve()
        horizon, judge_by = forecaster.until(run) or 0, forecaster.state.ranking.judge_by
        if curve.steps[-1] < horizon and (forecast := forecaster.forecast(guides, curve, horizon)):
            return forecast.score(judge_by)[1]
        return score_of(run.losses[: run.n_read], judge_by)

    def _lag(self, loss: float, spent: float, bar: float, incumbent: Run) -> float:
        end = self.forecaster.horizon(incumbent) or incumbent.steps[-1]
        then = incumbent.loss_at(spent, end)
        if not bar < then < math.inf:
            return math.inf
        return (abs(loss - then) + self.forecaster.settings.min_delta) / (then - bar)

    def _grounds(
        self, forecast: Forecast, bar: float, holder: Run, against_all: bool
    ) -> dict[str, Any]:
        forecaster = self.forecaster
        ranking, min_delta = forecaster.state.ranking, forecaster.settings.min_delta
        notes = []
        if ranking.allowance:
            notes.append(f"or coming within {ranking.allowance:.2g}, as the objective differs")
        if holder.status == "running":
            notes.append("as forecast, since it is still running")
        if forecaster.state.horizons.unknown:
            notes.append(f"both by step {forecast.steps[-1]:.0f}, as no trial has finished")
        if against_all:
            notes.append("other rivals count too")
        elif min_delta:
            notes.append(f"by at least {min_delta:g}")
        median, interval = forecaster.described(forecast.score(ranking.judge_by))
        return {
            "forecast": median,
            "interval": interval,
            "bar": forecaster.ledger.reports.value(bar),
            "bar_trial": holder.name,
            "note": "; ".join(notes) or None,
        }
