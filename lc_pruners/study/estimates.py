"""What each trial's objective is, or would have been."""

from __future__ import annotations

import math
from typing import NamedTuple

from lc_pruners.study.forecaster import Forecaster
from lc_pruners.study.ledger import Run
from lc_pruners.study.results import noise_of


class Estimate(NamedTuple):
    """The 5%, 50% and 95% points of an objective, as a loss. Infinite for a run that diverged."""

    low: float
    median: float
    high: float


WORST = Estimate(math.inf, math.inf, math.inf)


def known_estimate(run: Run, forecaster: Forecaster, j: int = 0) -> Estimate | None:
    """Of objective `j`, whose forecaster is given: from the result, or the stored forecast."""
    part = run.parts[j]
    if run.status == "finished" and part.objective is not None:
        loss = forecaster.objective_sign * part.objective
        return Estimate(loss, loss, loss) if math.isfinite(loss) else WORST
    if run.status != "running" and part.values and not math.isfinite(part.values[-1]):
        return WORST
    if run.status == "finished" and part.values:
        by_best = forecaster.state.ranking.judge_by == "best"
        score = forecaster.sign * part.best_loss(forecaster.sign) if by_best else part.values[-1]
        return _mapped(forecaster, score, score, score)
    stop = run.stop if run.status == "stopped" else None
    grounds = stop and (stop.objectives[j] if stop.objectives else vars(stop))
    if grounds and grounds["interval"]:
        return _mapped(forecaster, grounds["forecast"], *grounds["interval"])
    return None


def estimate(run: Run, forecaster: Forecaster, j: int = 0) -> Estimate | None:
    """None if nothing can be said yet."""
    if (known := known_estimate(run, forecaster, j)) or run.status == "failed":
        return known
    part = run.parts[j]
    if run.others and part.lowest < math.inf and noise_of(forecaster.ledger.finished) is not None:
        return _mapped(forecaster, part.lowest, part.first, part.highest)
    return _mapped(forecaster, *score) if (score := forecaster.score(part)) else None


def _mapped(forecaster: Forecaster, *scores: float) -> Estimate | None:
    if (link := forecaster.state.ranking.link) is None:
        return None
    low, median, high = sorted(
        link.offset + link.slope * forecaster.sign * score for score in scores
    )
    return Estimate(
        median - math.hypot(median - low, link.doubt),
        median,
        median + math.hypot(high - median, link.doubt),
    )
