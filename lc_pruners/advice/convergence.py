"""What as much budget again would gain.

The gain is taken to be 0 or else exponential. As in extreme value theory, its scale follows the
gaps between the best results. Recent progress adds to it, and so does a short search.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from lc_pruners.advice.posterior import Belief
from lc_pruners.curves import origin_of
from lc_pruners.study.run import Run

# The chance that as much budget again finds a better configuration, if there is room for one: when
# none of the best five came in the second half of the search, and when all did. In a random search
# half of them do, and the chance is a half.
BETTER = 0.25, 0.75
# The scale takes these shares of the gap to the fifth best, and of the second half's progress.
FIFTH, GAP, PROGRESS = 5, 0.3, 0.1
# After this many runs' worth of steps, it also takes the least gain that can be resolved: the
# noise, or else a sliver of the way from the first trials to the best. That term falls as 1 / runs.
SHORT, SLIVER = 20, 0.002
# A search ends when a gain of `min_gain` is less likely than this, but not before this many runs.
UNLIKELY, FEWEST = 0.18, 10
# Learning is a gain of this many times the noise, and of this share of the loss.
CLEAR, SHARE = 4.0, 0.01


@dataclass(frozen=True)
class Prospect:
    """Of the search, carried on for as much budget again. Gains are in the objective's units.

    Attributes:
        gain: By how much the recommendation is expected to improve.
        chance: That it improves measurably.
        min_gain: The least gain that is worth the budget, and `chance_of_min_gain` its chance.
        learned: Whether any trial has learned. Until one has, the search does not `stop`.
    """

    gain: float
    chance: float
    min_gain: float
    chance_of_min_gain: float
    stop: bool
    learned: bool

    def __str__(self) -> str:
        if not self.learned:
            return "No trial has clearly learned: search on, or check the ranges and the training."
        chance = "under 1%" if self.chance_of_min_gain < 0.01 else f"{self.chance_of_min_gain:.0%}"
        return (
            f"{'Stop' if self.stop else 'Search on'}: as much budget again would gain about "
            f"{self.gain:.2g}, and its chance of gaining over {self.min_gain:.2g} is {chance}."
        )


def prospect_of(
    beliefs: Sequence[Belief],
    runs: Sequence[Run],
    ranked: Sequence[Run],
    first_losses: Sequence[float],
    room: float,
    min_gain: float | None,
) -> Prospect:
    """Args:
    beliefs: About each finished configuration, the recommended one first.
    runs: All that have ended, in the order in which they began.
    ranked: A run for each configuration, the best result or forecast first.
    first_losses: The results or forecasts of the first few.
    room: How far the best is from a perfect score.
    """
    noise, beliefs = beliefs[0].noise, sorted(beliefs, key=lambda belief: belief.mean)
    best = beliefs[0]
    lead = max(0.0, float(np.median(first_losses)) - best.mean)
    spent = dict(zip(runs, np.cumsum([_steps(run) for run in runs]).tolist(), strict=True))
    total = spent[runs[-1]]
    n_runs = total / float(np.median([_steps(belief.runs[0]) for belief in beliefs]))
    early = next((one for one in beliefs if spent[one.runs[0]] <= total / 2), beliefs[-1])
    gap = beliefs[:FIFTH][-1].mean - best.mean if len(beliefs) > 1 else lead
    resolution = noise or SLIVER * (lead or abs(best.mean))
    found = GAP * gap + PROGRESS * (early.mean - best.mean)
    scale = found + resolution * SHORT / n_runs
    late = [spent.get(run, total) > total / 2 for run in ranked[:FIFTH]]
    better = float(np.interp(np.mean(late), [0, 1], BETTER))

    def chance_of(gain: float) -> float:
        return better * math.exp(-gain / scale) if scale and gain < room else 0.0

    least = resolution if min_gain is None else min_gain
    learned = _is_clear(lead, noise, best.mean) or _learns(best.runs[0])
    stop = learned and n_runs >= FEWEST and chance_of(least) < UNLIKELY
    gain = better * scale * -math.expm1(-room / scale) if scale else 0.0
    return Prospect(
        gain, chance_of(min(least, SLIVER * lead)), least, chance_of(least), stop, learned
    )


def _steps(run: Run) -> float:
    return run.steps[-1] - origin_of(run.steps) if run.steps else 1.0


def _is_clear(gain: float, noise: float, loss: float) -> bool:
    return gain > max(CLEAR * noise, SHARE * abs(loss))


def _learns(run: Run) -> bool:
    losses = np.array([loss for loss in run.losses if math.isfinite(loss)])
    if len(losses) < 2:
        return False
    late = losses[len(losses) // 2 :]
    wobble = float(np.median(np.abs(np.diff(late)))) if len(late) > 2 else 0.0
    return _is_clear(float(losses[0] - np.median(late)), wobble, float(losses[-1]))
