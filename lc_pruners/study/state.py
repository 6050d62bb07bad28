"""Which trials count, and what follows from them."""

from __future__ import annotations

import math
from collections.abc import Callable
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from lc_pruners.curves import LARGEST
from lc_pruners.study.anomalies import FEW, change_of_scale, isolation
from lc_pruners.study.ledger import Ledger, Run
from lc_pruners.study.ranking import Ranking

# A leader is compared with this many of the latest trials, and a sample of the finished.
LATEST = 64


class StudyState(NamedTuple):
    """Attributes:
    since: The first run after a change of scale. Earlier ones do not count.
    doubted: A leader that is not believed alone, and so left out of `ranking`.
    isolation: How far the leader stands from all else.
    """

    ranking: Ranking
    since: Run | None
    doubted: Run | None
    isolation: float

    @classmethod
    def of(cls, ledger: Ledger, sign: float, rank: Callable[[list[Run]], Ranking]) -> StudyState:
        """`sign` makes a report a loss, and `rank` gives the ranking of some finished runs."""
        runs = [run for run in ledger.runs.values() if run.lowest < math.inf and not run.left_out]
        runs.sort(key=attrgetter("number"))
        firsts = np.clip([sign * run.first for run in runs], -LARGEST, LARGEST)
        bests = np.clip([r.lowest if sign > 0 else -r.highest for r in runs], -LARGEST, LARGEST)
        start = change_of_scale(firsts, bests)
        since, earliest = (runs[start], runs[start].number) if start else (None, -math.inf)
        finished = [r for r in ledger.finished if r.number >= earliest and not r.left_out]
        ranking = rank(finished)
        if not ranking.ranked or ranking.hindrance:
            return cls(ranking, since, None, 0.0)

        leader, *others = ranking.ranked
        recent = zip(runs[start:][-LATEST:], firsts[start:][-LATEST:].tolist(), strict=True)
        latest = {run: first for run, first in recent if run is not leader.run and run.feasible}
        ends = [ranking.score(result) for result in others[:: 1 + len(others) // LATEST]]
        stops = (run.stop for run in latest if run.status == "stopped")
        guesses = [sign * stop.forecast for stop in stops if stop and stop.forecast is not None]
        # Forecasts lean towards the leader, so those kinder than any real result are a last resort.
        least = min(ends, default=-math.inf)
        sober = [guess for guess in guesses if guess > least]
        ends += sober if len(ends) + len(sober) >= FEW else guesses
        far = isolation(leader.losses, ranking.score(leader), list(latest.values()), ends)
        if far <= 1:
            return cls(ranking, since, None, far)
        return cls(rank([run for run in finished if run is not leader.run]), since, leader.run, far)

    def counts(self, run: Run) -> bool:
        before = self.since is not None and run.number < self.since.number
        return not (before or run.left_out or run is self.doubted)
