"""A finished trial's curve, summed up, and what it says about the objective."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from statistics import fmean, median
from typing import NamedTuple

import numpy as np

from lc_pruners.curves import LARGEST, Array, JudgeBy, score_of
from lc_pruners.study.run import Run

# How many results, the earliest, are compared to see how objective and reports relate.
SAMPLE = 20
# It takes three different objectives to show that, or this many results.
ENOUGH = 8
# At most this many of the best results show how loosely the objective follows a score.
PODIUM = 8
# A run has exploded if it has lost this many times what the best learner gained.
EXPLOSION = 10.0
WAYS: tuple[JudgeBy, ...] = "last", "best"


@dataclass(frozen=True, eq=False)
class Result:
    """A finished trial. Every number is a loss.

    Attributes:
        objective: NaN where the framework has none.
        scores: Its "last" report and its "best".
        losses: Its finite reports.
    """

    objective: float
    scores: dict[JudgeBy, float]
    losses: Array
    run: Run

    @classmethod
    def of(cls, run: Run) -> Result:
        reports = np.array(run.losses)
        losses = reports[np.isfinite(reports)].clip(-LARGEST, LARGEST)
        objective = math.nan if run.objective is None else run.objective
        scores = {way: score_of(losses, way) for way in WAYS}
        # A run that diverged has no last score, unless it returned its last finite one.
        if not (math.isfinite(reports[-1]) or _same(objective, scores["last"])):
            scores["last"] = math.inf
        return cls(objective, scores, losses, run)

    def score(self, judge_by: JudgeBy) -> float:
        return self.scores[judge_by]

    @property
    def last(self) -> float:
        return self.scores["last"]

    @property
    def returned_a_report(self) -> bool:
        """Whether its objective is its last report or its best."""
        if math.isnan(self.objective):
            return True
        return any(_same(self.objective, score) for score in self.scores.values())


def infer_judge_by(results: Sequence[Result]) -> JudgeBy | None:
    """Whether the objective follows the last report or the best; None while both fit exactly."""
    if any(result.run.state.first_fold for result in results[:SAMPLE]):
        # The objective is of all the folds, and each usually scores its best report.
        return "best"
    by_last = sum(_same(r.objective, r.score("last")) for r in results)
    by_best = sum(_same(r.objective, r.score("best")) for r in results)
    if by_last == by_best and (by_last or not results):
        return None
    if by_last != by_best:
        return "last" if by_last > by_best else "best"
    sample = results[:SAMPLE]
    return "best" if _agreement(sample, "best") > _agreement(sample, "last") else "last"


def ran_their_course(results: Sequence[Result]) -> list[Result]:
    """Those whose length is a sound run's. A trainer often gives up on a run that diverges.

    It may tell of that by a last report that is not finite, or is huge, or by a penalty.
    """
    gains = [result.losses[0] - result.score("best") for result in results]
    explosion = EXPLOSION * max(gains, default=0.0) or math.inf
    exact = reports_objective(results)

    def gave_up(result: Result) -> bool:
        if not math.isfinite(result.run.losses[-1]):
            return True
        if result.last - result.losses[0] > explosion:
            return True
        return exact and not result.returned_a_report and result.objective > result.losses.max()

    longest = max((r.run.steps[-1] for r in results if not gave_up(r)), default=math.inf)
    return [r for r in results if not gave_up(r) or r.run.steps[-1] >= longest]


def reports_objective(results: Sequence[Result]) -> bool:
    """Whether the objective is one of the reports, but for some penalties."""
    exact = sum(result.returned_a_report for result in results)
    return exact >= min(len(results), max(2, len(results) // 8))


def link_unknown(results: Sequence[Result]) -> bool:
    """Whether there are too few results to show how another objective follows the reports."""
    few = len(results) < ENOUGH and len({r.objective for r in results}) < 3
    return few and not reports_objective(results)


def looks_reversed(results: Sequence[Result]) -> bool:
    """Whether the reports seem to improve in the direction opposite to the objective's."""
    sample = [r for r in results[:SAMPLE] if r.last < math.inf]
    if len(sample) < 3 or reports_objective(sample):
        return False
    worsening = 2 * sum(r.last > r.losses[0] for r in sample) > len(sample)
    if worsening:
        return _agreement(sample, "last") <= 0
    # Curves that improve as they should are believed over an objective that has other terms.
    improving = all(r.last < r.losses[0] for r in sample)
    return not improving and len(sample) >= 5 and _agreement(sample, "last") < -0.7


def no_curves(results: Sequence[Result]) -> bool:
    """Whether the reports have no order, as when each is the score on another test instance."""
    sample = [r for r in results[:SAMPLE] if len(r.losses) > 3 and r.losses.std() > 0]
    if len(sample) < 3:
        return False
    # Von Neumann's ratio: about 1 for values in any order, and near 0 for a smooth curve.
    ratios = [np.mean(np.diff(r.losses) ** 2) / (2 * r.losses.var()) for r in sample]
    if reports_mean(sample) or all(_same(r.objective, r.losses.sum()) for r in sample):
        return median(ratios) > 0.3
    if reports_objective(sample) or median(ratios) < 0.7:
        return False
    trends = [
        np.corrcoef(r.losses, np.arange(len(r.losses)))[0, 1] * len(r.losses) ** 0.5 for r in sample
    ]
    return abs(fmean(trends)) * len(sample) ** 0.5 < 2.5


def reports_mean(results: Sequence[Result]) -> bool:
    """Whether the objective is the mean of the reports."""
    return all(_same(r.objective, r.losses.mean()) for r in results[:SAMPLE])


def noise_of(finished: Sequence[Run]) -> float | None:
    """How far, as a share, a last report is from the first. None if these are learning curves."""
    drifts, changes = [], []
    for run in finished[-SAMPLE:]:
        losses = np.array(run.losses)
        change = abs(losses[-1] - losses[0])
        jitter = np.abs(np.diff(losses[len(losses) // 2 :])).mean() if len(losses) > 5 else 0
        drifts.append(not change <= 3 * jitter)
        changes.append(change / (abs(losses[-1]) or 1))
    return None if 2 * sum(drifts) >= len(drifts) else 1.5 * float(median(changes))


def allowance(ranked: Sequence[Result], incumbent: Result, judge_by: JudgeBy) -> float:
    """By how much a score may miss the incumbent's, and its objective still be the better.

    Each of the best results shows how lucky a score can be, and so what score would do.
    """
    top = ranked[: min(PODIUM, max(3, len(ranked) // 2))]
    pairs = [(r.score(judge_by), r.objective) for r in top]
    if all(math.isnan(objective) or _same(score, objective) for score, objective in pairs):
        return 0.0
    exact = reports_objective(ranked)
    slope = 1.0 if exact else _slope([(o, score) for score, o in pairs])
    enough = [score + slope * (incumbent.objective - objective) for score, objective in pairs]
    # The fewer the results, the likelier it is that the luckiest is still to come.
    unseen = 0.0 if exact else (max(enough) - min(enough)) * 3 / len(top)
    return max(0.0, max(enough) + unseen - incumbent.score(judge_by))


class Link(NamedTuple):
    """An objective is offset + slope * score, give or take `doubt` nine times in ten."""

    offset: float = 0.0
    slope: float = 1.0
    doubt: float = 0.0

    @classmethod
    def of(cls, ranked: Sequence[Result], judge_by: JudgeBy) -> Link:
        if reports_objective(ranked):
            return cls()
        pairs = [(r.score(judge_by), r.objective) for r in ranked[:: 1 + len(ranked) // SAMPLE]]
        slope = _slope(pairs)
        offset = median(objective - slope * score for score, objective in pairs)
        errors = [abs(objective - offset - slope * score) for score, objective in pairs]
        return cls(offset, slope, 2.5 * median(errors) * (1 + 3 / len(pairs)))


def _slope(points: Sequence[tuple[float, float]]) -> float:
    """Theil and Sen's, which a few penalties do not move. It is never below 0."""
    slopes = [(y - v) / (x - u) for (x, y), (u, v) in combinations(points, 2) if x != u]
    return max(0.0, median(slopes or [0.0]))


def _same(a: float, b: float) -> bool:
    # Loose enough for a report that passed through single precision.
    return math.isclose(a, b, rel_tol=2e-7)


def _agreement(results: Sequence[Result], judge_by: JudgeBy) -> float:
    """Goodman and Kruskal's gamma between objective and score: 1 if they rank alike."""
    signs = [
        (a.objective < b.objective) == (a.score(judge_by) < b.score(judge_by))
        for a, b in combinations(results, 2)
        if a.objective != b.objective and a.score(judge_by) != b.score(judge_by)
    ]
    return 2 * sum(signs) / len(signs) - 1 if signs else 0.0
