"""What the finished trials say: how a trial is scored, and which is the incumbent."""

from __future__ import annotations

import math

from lc_pruners.curves import JudgeBy
from lc_pruners.decision import Cause
from lc_pruners.study.results import (
    Link,
    Result,
    allowance,
    infer_judge_by,
    link_unknown,
    looks_reversed,
    no_curves,
    reports_objective,
)
from lc_pruners.study.settings import Settings


class Ranking:
    """Of results in the order in which they came.

    Attributes:
        ranked: Those with a finite score, best objective first.
        incumbent: The result to beat: of the best `top_k`, the one with the worst score.
        allowance: By how much a score may miss the incumbent's and still win.
        link: How the objective follows a score, if that is known.
        hindrance: Why the reports do not yet say who will win, if that is so.
    """

    def __init__(self, settings: Settings, *results: Result) -> None:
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
        self.allowance = (
            allowance(self.ranked, self.incumbent, self.judge_by) if self.incumbent else 0.0
        )
        self.hindrance: Cause | None = None
        if link_unknown(results):
            self.hindrance = "objective_unknown"
        elif no_curves(results):
            self.hindrance = "no_curves"
        elif settings.direction is None and looks_reversed(results):
            self.hindrance = "opposed"
        unlinked = self.hindrance and not reports_objective(results)
        self.link = None if unlinked else Link.of(self.ranked, self.judge_by)

    def score(self, result: Result) -> float:
        return result.score(self.judge_by)
