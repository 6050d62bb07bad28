"""What each trial's objective is, or would have been."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from lc_pruners.curves import score_of
from lc_pruners.study.forecaster import Forecaster
from lc_pruners.study.results import noise_of
from lc_pruners.study.run import Run


class Estimate(NamedTuple):
    """The 5%, 50% and 95% points of an objective, as a loss. Infinite for a run that diverged."""

    low: float
    median: float
    high: float


WORST = Estimate(math.inf, math.inf, math.inf)


def result_of(run: Run, forecaster: Forecaster) -> float:
    """A finished run's objective, or its score where the framework has none. It may be infinite."""
    if run.objective is not None:
        return run.objective
    return score_of(run.losses, forecaster.state.ranking.judge_by)


def known_estimate(run: Run, forecaster: Forecaster, j: int = 0) -> Estimate | None:
    """Of objective `j`, whose forecaster is given: from the result, or the stored forecast."""
    part = run.parts[j]
    if run.status == "running":
        return None
    if run.status == "finished" and (part.losses or part.objective is not None):
        loss = result_of(part, forecaster)
        return Estimate(loss, loss, loss)
    if run.status == "failed" and part.objective is not None:
        return WORST
    if part.losses and not math.isfinite(part.losses[-1]):
        return WORST
    if run.status != "stopped" or run.stop is None:
        return None
    grounds = run.stop.objectives[j] if run.stop.objectives else vars(run.stop)
    # A stop with no horizon was forecast to an assumed one, so that forecast is not kept.
    if not grounds["interval"] or run.stop.horizon is None:
        return None
    reports = forecaster.ledger.reports
    low, high = reports.loss_interval(*grounds["interval"])
    return _as_objective(forecaster, low, reports.loss(grounds["forecast"]), high)


class SettledEstimates:
    """Keeps what `known_estimate` gives for objective `j`, while reports are read in one way."""

    def __init__(self, forecaster: Forecaster, j: int) -> None:
        self._forecaster, self._j = forecaster, j
        self._reading: object = None
        self._estimates: dict[Run, Estimate | None] = {}

    def of(self, ended: Sequence[Run]) -> Mapping[Run, Estimate | None]:
        ranking = self._forecaster.state.ranking
        if self._reading != (ranking.link, ranking.judge_by):
            self._reading, self._estimates = (ranking.link, ranking.judge_by), {}
        for run in ended:
            if run not in self._estimates:
                self._estimates[run] = known_estimate(run, self._forecaster, self._j)
        return self._estimates


def estimate(run: Run, forecaster: Forecaster, j: int = 0) -> Estimate | None:
    """None if nothing can be said yet."""
    known = known_estimate(run, forecaster, j)
    if known or run.status == "failed":
        return known
    part = run.parts[j]
    if run.others and part.has_finite_report and noise_of(forecaster.ledger.finished) is not None:
        return _as_objective(forecaster, part.lowest, part.first, part.highest)
    score = forecaster.score(part)
    return _as_objective(forecaster, *score) if score else None


def _as_objective(forecaster: Forecaster, *scores: float) -> Estimate | None:
    link = forecaster.state.ranking.link
    if link is None:
        return None
    low, median, high = (link.offset + link.slope * score for score in scores)
    return Estimate(
        median - math.hypot(median - low, link.doubt),
        median,
        median + math.hypot(high - median, link.doubt),
    )
