"""The incumbent: the best finished trial, or until there is one, a running rival."""

from __future__ import annotations

import math
from collections.abc import Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from lc_pruners.curves import Curve, as_trace, share
from lc_pruners.decision import Cause
from lc_pruners.forecast import Forecast
from lc_pruners.predictors.base import Predictor
from lc_pruners.study.forecaster import Forecaster
from lc_pruners.study.improvement import Goal, Improvement
from lc_pruners.study.ledger import Run
from lc_pruners.study.state import StudyState

# A running trial is presumed dead once later trials have made this many times the reports that
# they would have made at its pace.
STALE = 2
DOUBTED = "as trial {} stands too far off to be believed alone"


class Scene(NamedTuple):
    """Attributes:
    others: The other running trials that have reported, and their curves.
    alive: Until a trial has finished, those of them that may stand in for the incumbent.
    """

    state: StudyState
    others: dict[Run, Curve]
    alive: set[Run]


class Incumbent(Goal):
    def __init__(self, forecaster: Forecaster) -> None:
        super().__init__()
        self._forecaster, self._settings = forecaster, forecaster.settings

    def hindrance(self) -> Cause | None:
        return self._forecaster.state.ranking.hindrance

    def scene(self, run: Run) -> Scene:
        state, ledger = self._forecaster.state, self._forecaster.ledger
        running = sorted(ledger.running.values(), key=lambda other: other.number)
        others = {other: other.curve() for other in running if other is not run and other.steps}
        if state.ranking.incumbent:
            return Scene(state, others, set())
        # A killed worker's trial stays running for ever, so a rival must have reported since.
        if (seen := run.state.seen) is None:
            seen = ledger.progress() if len(run.steps) == 1 else {}
        moved = {r for r in others if len(r.steps) > seen.get(str(r.name), 0)}
        moved |= {r for r in others if len(r.steps) == len(run.steps) == 1}
        return Scene(state, others, {other for other in moved if other.feasible})

    def work_out(self, run: Run, curve: Curve, horizon: float, scene: Scene) -> Improvement | None:
        forecaster, settings, state = self._forecaster, self._settings, scene.state
        ranking, template = state.ranking, settings.template
        rivals, ahead = ([], set()) if ranking.incumbent else self._rivals(run, scene)
        # A predictor that trains on the study knows nothing of its end until a trial gets there.
        knows_endings = ranking.ranked or template.fitted or template.reads_context
        if len(ranking.ranked) + len(rivals) < settings.top_k or not knows_endings:
            return None
        predictor = forecaster.fitted_on(forecaster.context(list(scene.others), {run, *ahead}))
        if predictor is None:
            return None
        forecast = predictor.forecast(curve, state.horizons.stretched(run, horizon))
        if best := ranking.incumbent:
            value, incumbent = ranking.score(best), best.run
        else:
            scores = [(ranking.score(result), result.run) for result in ranking.ranked]
            scores += [(self._median_score(predictor, rival), rival) for rival in rivals]
            value, incumbent = sorted(scores, key=lambda pair: pair[0])[settings.top_k - 1]
        chance = lead = None if ranking.ranked or settings.top_k > 1 else forecast.chance_to_lead
        if chance is None:
            needed = forecaster.sign * (value + ranking.allowance - settings.min_delta)
            chance = forecast.chance_to_beat(needed, ranking.judge_by)
        if not 0 <= chance <= 1:
            raise ValueError(f"the predictor gave a chance of {chance}")
        grounds = partial(self._grounds, state, forecast, value, incumbent, lead is not None)
        lag = self._lag(curve, horizon, incumbent, value) if best else math.inf
        return Improvement(float(chance), settings.top_k, grounds, lag)

    def _rivals(self, run: Run, scene: Scene) -> tuple[list[Run], set[Run]]:
        """The running trials that stand in for an incumbent, and the runs to hide that lead them.

        The live leader is no rival: it may yet crash or prove infeasible.
        """
        state, others, alive = scene
        if len(alive) < 2:
            return [], set()
        curves = {r: r.curve() for r in (*state.counted([*state.ended, *others]), run)}
        step, levels = curves[run].steps[-1], {}
        for other, curve in curves.items():
            trace = as_trace(curve, self._forecaster.direction)
            if other is not run and len(trace.steps) and trace.steps[-1] >= step:
                levels[other] = float(np.interp(step, trace.steps, trace.losses)), other.number
        order = sorted(levels, key=levels.__getitem__)
        # One more than `top_k` is forecast, in case the present order is not the final one.
        rivals = [r for r in order if r in alive and _keeps_up(r, curves)][
            1 : self._settings.top_k + 2
        ]
        ahead = order[: order.index(rivals[0])] if rivals else []
        return rivals, {r for r in ahead if not (r.status == "finished" and r.can_win)}

    def _median_score(self, predictor: Predictor, run: Run) -> float:
        forecaster, curve = self._forecaster, run.curve()
        horizon, judge_by = forecaster.horizon(run) or 0, forecaster.state.ranking.judge_by
        if curve.steps[-1] >= horizon:
            return as_trace(curve, forecaster.direction).score(judge_by)
        return forecaster.sign * predictor.forecast(curve, horizon).score(judge_by)[1]

    def _lag(self, curve: Curve, horizon: float, incumbent: Run, value: float) -> float:
        sign, end = self._forecaster.sign, self._forecaster.horizon(incumbent)
        then = sign * incumbent.value_at(
            share(curve.steps, -1, horizon), end or incumbent.steps[-1]
        )
        gap = abs(sign * float(curve.values[-1]) - then) + self._settings.min_delta
        return gap / (then - value) if value < then < math.inf else math.inf

    def _grounds(
        self, state: StudyState, forecast: Forecast, value: float, incumbent: Run, to_lead: bool
    ) -> dict[str, Any]:
        allowance, min_delta = state.ranking.allowance, self._settings.min_delta
        notes = {
            DOUBTED.format(state.doubted and state.doubted.name): state.doubted,
            f"or coming within {allowance:.2g}, as the objective differs": allowance,
            "as forecast, since it is still running": incumbent.status == "running",
            f"by at least {min_delta:g}": min_delta and not to_lead,
            "other rivals count too": to_lead,
        }
        low, median, high = self._forecaster.bounded(forecast.score(state.ranking.judge_by))
        return {
            "forecast": median,
            "interval": (low, high),
            "bar": self._forecaster.sign * value,
            "bar_trial": incumbent.name,
            "note": "; ".join(note for note, applies in notes.items() if applies) or None,
        }


def _keeps_up(rival: Run, curves: Mapping[Run, Curve]) -> bool:
    n_running = sum(run.status == "running" for run in curves)
    later = sum(len(curve) for run, curve in curves.items() if run.number > rival.number)
    recent = later <= STALE * (n_running - 1) * len(curves[rival])
    return recent and math.isfinite(curves[rival].values[-1])
