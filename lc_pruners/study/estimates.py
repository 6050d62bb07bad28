"""What each trial's objective is, or would have been."""

from __future__ import annotations

import math
from typing import NamedTuple

from lc_pruners.policies.knobs import K
from lc_pruners.study.forecaster import Forecaster
from lc_pruners.study.ledger import Run


class Estimate(NamedTuple):
    """The 5%, 50% and 95% points of an objective, as a loss. Infinite for a run that diverged."""

    low: float
    median: float
    high: float


WORST = Estimate(math.inf, math.inf, math.inf)


def known_estimate(run: Run, study: Forecaster) -> Estimate | None:
    """From the run's result, or the forecast stored with its stop."""
    standings = study.outlook.standings
    if run.status == "finished" and run.objective is not None:
        loss = study.objective_sign * run.objective
        return Estimate(loss, loss, loss) if math.isfinite(loss) else WORST
    if run.status != "running" and run.values and not math.isfinite(run.values[-1]):
        return WORST
    if run.status == "finished" and run.values:
        by_best = standings.judge_by == "best"
        return _mapped(
            study, *[study.sign * run.best_loss(study.sign) if by_best else run.values[-1]] * 3
        )
    stop = run.stop
    if run.status == "stopped" and stop and stop.interval and stop.forecast is not None:
        return _mapped(study, stop.forecast, *stop.interval)
    return None


def estimate(run: Run, study: Forecaster) -> Estimate | None:
    """None if nothing can be said yet."""
    known = known_estimate(run, study)
    if known and not (K["refresh"] and run.status == "stopped" and known is not WORST):
        return known
    if run.status != "failed" and (score := study.score(run)):
        new = _mapped(study, *score)
        if known and K["refresh"] == 2:
            return Estimate(*((a + b) / 2 for a, b in zip(new, known)))
        return new
    return known


def _mapped(study: Forecaster, *scores: float) -> Estimate | None:
    if (link := study.outlook.standings.link) is None:
        return None
    low, median, high = sorted(link.offset + link.slope * study.sign * score for score in scores)
    return Estimate(
        median - math.hypot(median - low, link.doubt),
        median,
        median + math.hypot(high - median, link.doubt),
    )
