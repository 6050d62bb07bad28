"""A best trial that may be a fluke or a leak, so that the best of the others should finish too."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from statistics import median
from typing import Any, NamedTuple

import numpy as np

from lc_pruners.curves import Direction, History
from lc_pruners.predictors.bounds import customary_bounds
from lc_pruners.study.forecaster import LATEST, Forecaster
from lc_pruners.study.run import Run
from lc_pruners.study.scoring import objective_losses

# A report is a fluke if it beats the rest of its curve by this many usual moves.
FLUKE = 6.0
# How many other trials it takes to doubt a leader by its score, and to name it in a warning.
FEW, MANY = 3, 8
# Towards the second, our sampler's trials count this much. Most are long shots, after a good start.
PROPOSED_WEIGHT = 0.25
# A trial that gains less than this share of its way to the leader is not worth protecting.
HOPELESS = 0.25
# A leader is named if it is this many times nearer to a perfect score than the runner-up, or has
# learned this many times less than another trial.
TOO_GOOD = 20.0

Values = set[tuple[str, str]]


class Suspect(NamedTuple):
    """The best finished run. `certain` is whether to tell the user."""

    run: Run
    certain: bool


class Leader:
    """The best finished run, beside the latest others.

    Attributes:
        others: Feasible runs with a finite report, in the order in which they began.
        endings: Their scores, or forecasts of them.
        lead: Of its score, on the best of those.
        learned: What it gained after its first report, beyond noise.
    """

    def __init__(self, forecaster: Forecaster) -> None:
        state, self._reports = forecaster.state, forecaster.ledger.reports
        best = state.ranking.ranked[0]
        self.run, self._losses, self._score = best.run, best.losses, state.ranking.score(best)
        running = forecaster.counted(forecaster.ledger.running.values())
        self.others = [
            run
            for run in sorted([*state.ended[-LATEST:], *running], key=lambda run: run.number)
            if run.has_finite_report and run.feasible and run is not self.run
        ]
        self.endings = _endings(forecaster, self.others)
        self.lead = min(self.endings, default=math.inf) - self._score
        moves = np.sort(np.abs(np.diff(self._losses)))
        self._usual_move = float(moves[len(self._losses) // 2 - 1]) if len(moves) > 1 else 0.0
        self.learned = max(0.0, self._losses[0] - self._score - 3 * self._usual_move)

    def owes_all_to_one_report(self) -> bool:
        if len(self._losses) <= 2:
            return len(self._losses) == 1 < len(self.others[-1].steps)
        jump = np.partition(self._losses, 1)[1] - self._score
        return bool(FLUKE * self._usual_move < jump < 2 * self.lead)

    def led_from_the_start(self) -> bool:
        first, firsts = self._losses[0], [run.first for run in self.others]
        head_start = min(firsts) - first
        if head_start > self.learned * (1 if len(firsts) > 1 else TOO_GOOD):
            return _stands_apart(first, firsts)
        if head_start <= 0 or not self.stands_apart():
            return False
        return bool(median(firsts) - first > 0.75 * (median(self.endings) - self._score))

    def stands_apart(self) -> bool:
        return len(self.endings) >= FEW and _stands_apart(self._score, self.endings)

    def others_never_learn(self) -> bool:
        """Whether some have run long enough to show it, and none is worth protecting."""
        witnesses = self._witnesses()
        for gain, lowest in witnesses:
            # A leader that learns less than the others is the more suspect.
            enough = HOPELESS if gain < self.learned else HOPELESS / 5
            if gain >= enough * (lowest - self._score):
                return False
        return bool(witnesses)

    def is_too_good(self) -> bool:
        """Whether it is unlike any honest result. It takes two of three signs."""
        learned_less = any(gain > TOO_GOOD * self.learned for gain, _ in self._witnesses())
        bounds = customary_bounds(*self._reports.value_interval(self.run.lowest, self.run.highest))
        from_perfect = self._score - self._reports.loss_interval(*bounds)[0]
        near_perfect = TOO_GOOD * from_perfect < from_perfect + self.lead
        return sum([learned_less, near_perfect, self.stands_apart()]) >= 2

    def _witnesses(self) -> list[tuple[float, float]]:
        """The gain and the lowest loss of each other run that has made a third as many reports."""
        witnesses = []
        for run in self.others:
            if 3 * run.n_read > len(self._losses):
                lowest = float(np.nanmin([run.first, *run.losses[: run.n_read]]))
                witnesses.append((run.first - lowest, lowest))
        return witnesses


def suspect_leader(forecaster: Forecaster, earlier_bests: Sequence[Values]) -> Suspect | None:
    """The best run, if it owes its lead to one report or had it from the start."""
    ranking = forecaster.state.ranking
    if not ranking.ranked or ranking.unreadable or ranking.folds:
        return None
    leader = Leader(forecaster)
    if not leader.others or leader.lead <= 0:
        return None
    if leader.owes_all_to_one_report():
        return Suspect(leader.run, certain=leader.stands_apart())
    if not leader.led_from_the_start() or leader.others_never_learn():
        return None
    # With most of its values from an earlier study's best, a trial may well lead from the start.
    values = _values(leader.run.params)
    if any(2 * len(values & best) > len(values) for best in earlier_bests):
        return None
    evidence = sum(PROPOSED_WEIGHT if run.planned else 1 for run in leader.others)
    return Suspect(leader.run, evidence >= MANY and leader.is_too_good())


def bests_of(history: History, direction: Direction) -> list[Values]:
    """The parameters of each earlier study's best trial. `direction` is the default."""
    bests = []
    for task in history.tasks:
        losses = objective_losses(task, task.direction or direction)
        if np.isfinite(losses).any():
            bests.append(_values(task[int(losses.argmin())].params))
    return bests


def _endings(forecaster: Forecaster, others: Sequence[Run]) -> list[float]:
    ranking = forecaster.state.ranking
    rest = ranking.ranked[1:]
    scores = [ranking.score(result) for result in rest[:: 1 + len(rest) // LATEST]]
    forecasts = []
    for run in others:
        if run.status == "stopped" and run.stop and run.stop.forecast is not None:
            forecasts.append(forecaster.ledger.reports.loss(run.stop.forecast))
    # Forecasts lean towards the leader, so those kinder than any real result are a last resort.
    runner_up = min(scores, default=-math.inf)
    sober = [forecast for forecast in forecasts if forecast > runner_up]
    return scores + (sober if len(scores) + len(sober) >= FEW else forecasts)


def _values(params: Mapping[str, Any]) -> Values:
    return {(k, f"{v:.6g}" if isinstance(v, float) else str(v)) for k, v in params.items()}


def _stands_apart(loss: float, others: Sequence[float]) -> bool:
    """Whether its gap to the best of the others is larger than that one's gap to their median."""
    ordered = sorted(others)
    return bool(ordered[0] - loss > ordered[len(ordered) // 2] - ordered[0])
