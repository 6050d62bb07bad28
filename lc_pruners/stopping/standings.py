"""What the finished trials say: how a trial is scored, and which score is the bar."""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

from lc_pruners.curves import Direction, JudgeBy, as_trace
from lc_pruners.stopping.run import Run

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


def result_of(run: Run, direction: Direction, objective_sign: float) -> Result:
    """The objective is NaN where the framework has none."""
    losses = as_trace(run.curve(), direction).losses
    objective = math.nan if run.objective is None else objective_sign * run.objective
    last = float(losses[-1])
    if not (math.isfinite(run.values[-1]) or _same(objective, last)):
        last = math.inf
    return Result(objective, float(losses[0]), last, float(losses.min()), run)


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
