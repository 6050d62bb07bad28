"""Which trials count, and what follows from them."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

from lc_pruners.predictors.bounds import customary_bounds
from lc_pruners.study.anomalies import Doubt, doubt_about
from lc_pruners.study.ledger import Ledger, Run
from lc_pruners.study.ranking import Ranking
from lc_pruners.study.scale import Change

# The best trial is compared with this many of the latest.
LATEST = 64


class StudyState(NamedTuple):
    """Attributes:
    change: The latest change of scale. Runs before it do not count.
    doubt: What speaks against the best finished run.
    doubted: That run, if it is left out of `ranking`.
    """

    ranking: Ranking
    change: Change | None = None
    doubt: Doubt = Doubt()
    doubted: Run | None = None

    @classmethod
    def of(
        cls,
        ledger: Ledger,
        sign: float,
        change: Change | None,
        rank: Callable[[list[Run]], Ranking],
    ) -> StudyState:
        """`sign` makes a report a loss, and `rank` gives the ranking of some finished runs."""
        earliest = change.since.number if change else -math.inf
        finished = [r for r in ledger.finished if r.number >= earliest and not r.left_out]
        state = cls(rank(finished), change)
        if not state.ranking.ranked or state.ranking.hindrance:
            return state
        leader = state.ranking.ranked[0].run
        runs = [*ledger.ended[-LATEST:], *ledger.running.values()]
        runs = [r for r in runs if r.lowest < math.inf and r.feasible and state.counts(r)]
        others = sorted((run for run in runs if run is not leader), key=lambda run: run.number)
        perfect = min(sign * bound for bound in customary_bounds(leader.lowest, leader.highest))
        doubt = doubt_about(state.ranking, others, sign, perfect)
        if not doubt.doubted:
            return state._replace(doubt=doubt)
        return cls(rank([run for run in finished if run is not leader]), change, doubt, leader)

    def counts(self, run: Run) -> bool:
        before = self.change is not None and run.number < self.change.since.number
        return not (before or run.left_out or run is self.doubted)
