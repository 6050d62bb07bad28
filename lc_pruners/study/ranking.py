"""What the finished trials say: how a trial is scored, and which is the incumbent."""

from __future__ import annotations

import math

from lc_pruners.curves import Direction, JudgeBy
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


class Ranking:
    """Of results in the order in which they came. `direction` is that of the reports.

    Attributes:
        folds: If the objective is a mean over folds. That mean is then a trial's score.
        ranked: Those with a finite score, best objective first.
        incumbent: The result to beat: of the best `top_k`, the one with the worst score.
        allowance: By how much a score may miss the incumbent's and still win.
        link: How the objective follows a score, if that is known.
        hindrance: Why the reports do not yet say who will win, if that is so.
    """

    def __init__(self, settings: Settings, direction: Direction, *results: Result) -> None:
        may_be_folds = settings.one_objective and settings.judge_by == "auto"
        self.folds = Folds.of(results, direction) if may_be_folds else None
        known = infer_judge_by(results) if settings.judge_by == "auto" else settings.judge_by
        self.judge_by: JudgeBy = known or "last"
        # Whether a trial whose best report beats the incumbent may already have won.
        self.records_count = known != "last"
        self.ranked = [result for result in results if self.score(result) < math.inf]
        self.ranked.sort(key=self.score)
        if self.ranked and not math.isnan(self.ranked[0].objective):
            self.ranked.sort(key=lambda result: result.objective)
        enough = len(self.ranked) >= settings.top_k
        self.incumbent = max(self.ranked[: settings.top_k], key=self.score) if enough else None
        self.allowance = 0.0
        self.hindrance: Cause | None = None
        self.link: Link | None = Link()
        if self.folds:
            return
        if self.incumbent:
            self.allowance = allowance(self.ranked, self.incumbent, self.judge_by)
        if link_unknown(results):
            self.hindrance = "objective_unknown"
        elif no_curves(results):
            self.hindrance = "maybe_folds" if reports_mean(results) else "no_curves"
        elif settings.direction is None and looks_reversed(results):
            self.hindrance = "opposed"
        unlinked = self.hindrance and not reports_objective(results)
        self.link = None if unlinked else Link.of(self.ranked, self.judge_by)

    def score(self, result: Result) -> float:
        return result.objective if self.folds else result.score(self.judge_by)
