"""What the finished trials say: how a trial is scored, and which score is the bar."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from itertools import combinations
from typing import Any, NamedTuple

from lc_pruners.curves import SIGNS, Curve, Direction, JudgeBy, as_trace
from lc_pruners.study.horizon import Horizons
from lc_pruners.study.ledger import Run
from lc_pruners.study.settings import Settings

# How many finished trials, the earliest, are compared to see how objective and reports relate.
SAMPLE = 20
# How many of the best trials are checked for a worse curve with a better objective.
PODIUM = 4


class Result(NamedTuple):
    """A feasible finished trial. Every number is a loss."""

    objective: float
    first: float
    last: float
    best: float
    run: Run

    def score(self, judge_by: JudgeBy) -> float:
        return self.last if judge_by == "last" else self.best

    @classmethod
    def of(cls, curve: Curve, way: Direction, objective_sign: float, run: Any = None) -> Result:
        """The objective is NaN where the framework has none."""
        losses = as_trace(curve, way).losses
        objective = math.nan if curve.objective is None else objective_sign * curve.objective
        last = float(losses[-1])
        if not (math.isfinite(curve.values[-1]) or _same(objective, last)):
            last = math.inf
        return cls(objective, float(losses[0]), last, float(losses.min()), run)


class Standings:
    """What the finished runs imply. `results` are those of them that can win."""

    def __init__(self, settings: Settings, finished: Sequence[Run], results: list[Result]) -> None:
        known = infer_judge_by(results) if settings.judge_by == "auto" else settings.judge_by
        self.judge_by: JudgeBy = known or "last"
        # Whether a trial whose best report beats the bar may already have won.
        self.records_count = known != "last"
        self.reversed = settings.direction is None and looks_reversed(results)
        self.direction_in_doubt = settings.direction is None and in_doubt(results)
        self.ranked = rank(results, self.judge_by)
        self.bar = bar_setter(self.ranked, self.judge_by, settings.top_k)
        self.horizons = Horizons(settings.max_step, finished)


def scored_by(curves: Iterable[Curve], direction: Direction) -> JudgeBy:
    """The report that a saved search's objectives follow."""
    scored = [c for c in curves if c.objective is not None and len(as_trace(c, direction).steps)]
    return infer_judge_by([Result.of(c, direction, SIGNS[direction]) for c in scored]) or "last"


def infer_judge_by(results: Sequence[Result]) -> JudgeBy | None:
    """Whether the objective follows the last report or the best; None while both fit exactly."""
    by_last = sum(_same(r.objective, r.last) for r in results)
    by_best = sum(_same(r.objective, r.best) for r in results)
    if by_last == by_best == len(results):
        return None
    if by_last != by_best:
        return "last" if by_last > by_best else "best"
    sample = results[:SAMPLE]
    return "best" if _agreement(sample, "best") > _agreement(sample, "last") else "last"


def in_doubt(results: Sequence[Result]) -> bool:
    """Whether there are too few results to show how a different metric relates to the objective."""
    return len(results) < 3 and not _reports_objective(results)


def looks_reversed(results: Sequence[Result]) -> bool:
    """Whether the reports seem to improve in the direction opposite to the objective's."""
    sample = [r for r in results[:SAMPLE] if r.last < math.inf]
    if _reports_objective(sample):
        return False
    worsening = 2 * sum(r.last > r.first for r in sample) > len(sample)
    agreement = _agreement(sample, "last")
    if len(sample) < 3:
        return worsening
    return agreement <= 0 if worsening else agreement < -0.7 and len(sample) >= 5


def rank(results: Sequence[Result], judge_by: JudgeBy) -> list[Result]:
    """The results with a finite score, best objective first."""
    scored = [r for r in results if r.score(judge_by) < math.inf]
    if scored and math.isnan(scored[0].objective):
        return sorted(scored, key=lambda r: r.score(judge_by))
    return sorted(scored, key=lambda r: (r.objective, r.score(judge_by)))


def bar_setter(ranked: Sequence[Result], judge_by: JudgeBy, top_k: int) -> Result | None:
    """The trial whose score must be beaten: as a rule, the k-th best.

    Where reports only hint at the objective (one fold of five, say), a worse curve sometimes
    outranks a better one. The worst curve to have done so near the top is then the bar.
    """
    if len(ranked) < top_k:
        return None
    podium = ranked[: top_k + PODIUM]
    upsets = [a for a, b in combinations(podium, 2) if a.score(judge_by) > b.score(judge_by)]
    return max([*ranked[:top_k], *upsets], key=lambda r: r.score(judge_by))


def _reports_objective(results: Sequence[Result]) -> bool:
    return all(math.isnan(r.objective) or _same(r.objective, r.last) for r in results) or all(
        _same(r.objective, r.best) for r in results
    )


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
