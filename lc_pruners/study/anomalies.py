"""A best trial that may be a fluke or a leak, and so should not be the incumbent."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from statistics import median
from typing import Any, NamedTuple

import numpy as np

from lc_pruners.curves import Direction, History
from lc_pruners.predictors.bounds import customary_bounds
from lc_pruners.predictors.rungs import latest_rung
from lc_pruners.study.ledger import Run
from lc_pruners.study.ranking import Ranking
from lc_pruners.study.scoring import objective_losses

# A report is a fluke if it beats the rest of its curve by this many usual moves.
FLUKE = 6.0
# How many other trials it takes to doubt a leader by its score, and to name it in a warning.
FEW, MANY = 3, 8
# Towards the second, our sampler's trials count this much. Most are long shots, after a good start.
LONG_SHOT = 0.25
# A trial that gains less than this share of its way to the leader is not worth protecting.
HOPELESS = 0.25
# A leader that is this many times nearer to a perfect score than the runner-up is named.
TOO_GOOD = 20.0


class Doubt(NamedTuple):
    """What speaks against the leader.

    Attributes:
        doubted: It owes its lead to one report, or had it from the start, and the others learn. So
            they are judged against the runner-up.
        pending: Whether they learn may turn on the next reports of a running trial.
        named: It is so unlike an honest result that the user is warned.
    """

    doubted: bool = False
    pending: bool = False
    named: bool = False


def earlier_bests(history: History, direction: Direction) -> list[set[tuple[str, str]]]:
    """The parameters of each earlier study's best trial. `direction` is the default."""
    losses = ((task, objective_losses(task, task.direction or direction)) for task in history.tasks)
    return [_values(task[int(x.argmin())].params) for task, x in losses if np.isfinite(x).any()]


def doubt_about(
    ranking: Ranking, runs: Iterable[Run], sign: float, bests: list[set[tuple[str, str]]]
) -> Doubt:
    """Of the ranking's best result, beside these runs. `sign` makes a report a loss.

    A leader with most of its values from one of the earlier `bests` may well lead from the start.
    """
    leader, *rest = ranking.ranked
    losses, score = leader.losses, ranking.score(leader)
    others = [r for r in runs if r.lowest < math.inf and r.feasible and r is not leader.run]
    others.sort(key=lambda run: run.number)
    ends = [ranking.score(result) for result in rest[:: 1 + len(rest) // 64]]
    stops = (run.stop for run in others if run.status == "stopped")
    guesses = [sign * stop.forecast for stop in stops if stop and stop.forecast is not None]
    # Forecasts lean towards the leader, so those kinder than any real result are a last resort.
    sober = [guess for guess in guesses if guess > min(ends, default=-math.inf)]
    ends += sober if len(ends) + len(sober) >= FEW else guesses
    firsts = [sign * run.first for run in others]
    if not firsts or (lead := min(ends, default=math.inf) - score) <= 0:
        return Doubt()

    move = float(np.sort(np.abs(np.diff(losses)))[len(losses) // 2 - 1]) if len(losses) > 2 else 0.0
    jump = np.partition(losses, 1)[1] - score if len(losses) > 2 else 0.0
    fluke = FLUKE * move < jump < 2 * lead or len(losses) == 1 < len(others[-1].steps)
    learned, head_start = max(0.0, losses[0] - score - 3 * move), min(firsts) - losses[0]
    if head_start > learned * (1 if len(firsts) > 1 else 20):
        unearned = _stands_apart(losses[0], firsts)
    else:
        unearned = (
            len(ends) >= FEW
            and head_start > 0
            and median(firsts) - losses[0] > 0.75 * (median(ends) - score)
            and _stands_apart(score, ends)
        )
    values = _values(leader.run.params)
    foretold = any(2 * len(values & best) > len(values) for best in bests)
    if not (fluke or (unearned and not foretold)):
        return Doubt()

    witnesses = [run for run in others if 3 * len(_seen(run)) > len(losses)]
    lows = np.array([np.nanmin(sign * np.array(_seen(run))) for run in witnesses])
    gains = np.array([sign * run.first for run in witnesses]) - lows
    # A leader that learns less than the others is the more suspect.
    enough = np.where(gains < learned, HOPELESS, HOPELESS / 5) * (lows - score)
    learners = [run for run, learns in zip(witnesses, gains >= enough, strict=True) if learns]
    if witnesses and not (fluke or learners):
        return Doubt(pending=True)
    pending = all(run.status == "running" for run in learners)
    flat = TOO_GOOD * learned < gains.max(initial=0)
    perfect = min(sign * end for end in customary_bounds(leader.run.lowest, leader.run.highest))
    too_good = TOO_GOOD * (score - perfect) < score + lead - perfect
    many = sum(LONG_SHOT if run.planned else 1 for run in others) >= MANY
    witnessed = len(ends) >= FEW and (fluke or many) and _stands_apart(score, ends)
    return Doubt(True, pending, witnessed and (fluke or flat or too_good))


def _values(params: Mapping[str, Any]) -> set[tuple[str, str]]:
    return {(k, f"{v:.6g}" if isinstance(v, float) else str(v)) for k, v in params.items()}


def _seen(run: Run) -> list[float]:
    """Its reports, up to the latest rung while it runs, after its first finite one."""
    count = latest_rung(len(run.values)) if run.status == "running" else len(run.values)
    return [run.first, *run.values[1:count]]


def _stands_apart(value: float, others: Sequence[float]) -> bool:
    """Whether its gap to the best of the others is larger than that one's gap to their median."""
    ordered = sorted(others)
    return bool(ordered[0] - value > ordered[len(ordered) // 2] - ordered[0])
