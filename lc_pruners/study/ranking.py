"""What the finished trials say: how a trial is scored, and which is the incumbent."""

from __future__ import annotations

import math
from collections.abc import Sequence

from lc_pruners.curves import JudgeBy
from lc_pruners.decision import Cause
from lc_pruners.study.folds import Folds
from lc_pruners.study.results import (
    Link,
    Result,
    allowance,
    infer_judge_by,
    link_unknown,
    looks_reversed,
    no_curves,
    reports_mean,
    reports_objective,
)
from lc_pruners.study.settings import Settings

# Where only first folds are seen, the bar is the best of them among the best trial and this many
# runners-up. With fewer, half of all near ties go on to train every fold.
RUNNERS_UP = 2


class Ranking:
    """Of feasible results, given in the order in which they came.

    Attributes:
        folds: If the objective is a mean over folds. That mean is then a trial's score.
        records_count: Whether a trial whose best report beats the incumbent may already have won.
        ranked: Those with a finite score, best objective first.
        incumbent: The result to beat: of the best `top_k`, the one with the worst score.
        allowance: By how much a score may miss the incumbent's and still win.
        link: How the objective follows a score, if that is known.
        unreadable: Why the reports do not yet say who will win, if that is so.
    """

    def __init__(self, settings: Settings, results: Sequence[Result]) -> None:
        may_be_folds = settings.one_objective and settings.judge_by == "auto"
        self.folds = Folds.of(results) if may_be_folds else None
        known = infer_judge_by(results) if settings.judge_by == "auto" else settings.judge_by
        self.judge_by: JudgeBy = known or "last"
        self.records_count = known != "last" and not self.folds
        self.ranked = [result for result in results if self.score(result) < math.inf]
        self.ranked.sort(key=self.score)
        if self.ranked and not math.isnan(self.ranked[0].objective):
            self.ranked.sort(key=lambda result: result.objective)
        self.incumbent: Result | None = None
        if len(self.ranked) >= settings.top_k:
            self.incumbent = max(self.ranked[: settings.top_k], key=self.score)
        self.allowance = 0.0
        self.unreadable: Cause | None = None
        self.link: Link | None = Link()
        if self.folds:
            return
        if self.incumbent and _stop_early_on_folds(results):
            podium = self.ranked[: settings.top_k + RUNNERS_UP]
            self.incumbent = sorted(podium, key=self.score)[settings.top_k - 1]
        elif self.incumbent:
            self.allowance = allowance(self.ranked, self.incumbent, self.judge_by)
        self.unreadable = _why_unreadable(results, settings)
        if self.unreadable and not reports_objective(results):
            self.link = None
        else:
            self.link = Link.of(self.ranked, self.judge_by)

    def score(self, result: Result) -> float:
        return result.objective if self.folds else result.score(self.judge_by)


def _stop_early_on_folds(results: Sequence[Result]) -> bool:
    """Whether only first folds are seen, and those differ in length."""
    return len({result.run.state.first_fold for result in results} - {None}) > 1


def _why_unreadable(results: Sequence[Result], settings: Settings) -> Cause | None:
    if link_unknown(results):
        return "objective_unknown"
    if no_curves(results):
        return "maybe_folds" if reports_mean(results) else "no_curves"
    if settings.direction is None and looks_reversed(results):
        return "opposed"
    return None
