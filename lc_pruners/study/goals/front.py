"""A study with several objectives: its Pareto front, and a trial's probability of reaching it."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.special import stdtr, stdtrit

from lc_pruners.cache import Cache
from lc_pruners.curves import Array
from lc_pruners.decision import Cause
from lc_pruners.study.dominance import Region, on_front
from lc_pruners.study.forecaster import LATEST, Forecaster
from lc_pruners.study.goals.goal import Goal, Improvement
from lc_pruners.study.ranking import Ranking
from lc_pruners.study.results import noise_of
from lc_pruners.study.run import Run

# With more, nearly every trial is on the front, and its geometry takes too long.
MOST_OBJECTIVES = 4
# The noise of a steady objective has Student's tails, since timings have spikes.
TAILS = 3


class Ending(NamedTuple):
    """Of one objective, as a loss: its 5%, 50% and 95% points, and its chance under any levels."""

    low: float
    median: float
    high: float
    below: Callable[[Array], Array]


class Members(NamedTuple):
    """The finished runs that can win, their scores as losses, and the rows of those on the front.

    Attributes:
        noises: For each objective, its relative noise if it is steady in a run; else None.
    """

    runs: list[Run]
    scores: Array
    rows: list[int]
    region: Region
    noises: list[float | None]


class Front(Goal):
    """Reads one forecaster for each objective. A run is the first one's, with the others'."""

    def __init__(self, forecasters: list[Forecaster], names: Sequence[str] | None) -> None:
        super().__init__(forecasters[0])
        self.forecasters = forecasters
        self.names = list(names or (f"values[{i}]" for i in range(len(forecasters))))
        self._cache = Cache()

    @property
    def incumbent(self) -> None:
        return None

    @property
    def members(self) -> Members:
        return self._cache(self._members, *(each.state.ranking for each in self.forecasters))

    def _members(self, *rankings: Ranking) -> Members:
        self._cache.age()
        tables = [{r.run.name: (one.score(r), r.objective) for r in one.ranked} for one in rankings]
        runs = [r.run for r in rankings[0].ranked if all(r.run.name in table for table in tables)]
        runs.sort(key=lambda run: (run.ended_at, run.number))
        pairs = np.array([[table[run.name] for table in tables] for run in runs])
        scores, objectives = pairs.reshape(len(runs), len(tables), 2).transpose(2, 0, 1)
        # The objectives say who is on the front; reports can be compared only with reports.
        rows = on_front(scores if np.isnan(objectives).any() else objectives).tolist()
        noises = [noise_of([run.parts[j] for run in runs]) for j in range(len(tables))]
        region = Region.left_by(scores[rows], np.full(len(tables), np.inf))
        return Members(runs, scores, rows, region, noises)

    def unreadable(self) -> Cause | None:
        for forecaster, noise in zip(self.forecasters, self.members.noises, strict=True):
            cause = forecaster.state.ranking.unreadable
            # The reports of a steady objective are no curves, and need not be.
            if cause and (noise is None or cause == "objective_unknown"):
                return cause
        return None

    def _inputs(self, run: Run) -> object:
        return [forecaster.state for forecaster in self.forecasters]

    def _work_out(self, run: Run, count: int) -> Improvement | Cause:
        members, horizon = self.members, self.forecaster.horizon(run) or 0.0
        scores, rows = members.scores, members.rows
        endings = self._endings(run, count, horizon) if rows else None
        if endings is None:
            return "too_few_trials"
        chance = float(members.region.measure([ending.below for ending in endings]))
        beaten = [1 - ending.below(scores[rows, j]) for j, ending in enumerate(endings)]
        row = rows[np.prod(beaten, axis=0).argmax()]
        grounds = partial(self._grounds, endings, members.runs[row], scores[row].tolist())
        return Improvement(min(chance, 1.0), len(rows), self.spent(run, count), count, grounds)

    def _endings(self, run: Run, count: int, horizon: float) -> list[Ending] | None:
        """One for each objective, or None if any has no forecast."""
        scores, noises = self.members.scores, self.members.noises
        steady = {}
        # The runs that are at least as good on all that is known already.
        rivals = np.ones(len(scores), bool)
        for j, noise in enumerate(noises):
            if noise is not None:
                steady[j] = _steady(np.array(run.parts[j].losses[:count]), noise)
                rivals &= scores[:, j] <= steady[j].high
        endings = []
        for j in range(len(noises)):
            best = scores[rivals, j].min() if rivals.any() else -math.inf
            ending = steady.get(j) or self._forecast(run, j, count, horizon, best)
            if ending is None:
                return None
            endings.append(ending)
        return endings

    def _grounds(self, endings: list[Ending], rival: Run, scores: list[float]) -> dict[str, Any]:
        objectives = []
        for j, (forecaster, ending) in enumerate(zip(self.forecasters, endings, strict=True)):
            median, interval = forecaster.described((ending.low, ending.median, ending.high))
            bar = forecaster.ledger.reports.value(scores[j])
            objectives.append(
                {"name": self.names[j], "forecast": median, "interval": list(interval), "bar": bar}
            )
        return {"bar_trial": rival.name, "objectives": objectives}

    def _forecast(self, run: Run, j: int, count: int, horizon: float, best: float) -> Ending | None:
        """The predictor takes its best guide for the incumbent, so better ones are hidden."""
        forecaster, members = self.forecasters[j], self.members
        guides = {members.runs[row] for row in members.rows}
        guides.update(self.forecaster.state.ended[-LATEST:])
        guides -= {members.runs[row] for row in np.flatnonzero(members.scores[:, j] < best)}
        guides.discard(run)
        parts = [guide.parts[j] for guide in sorted(guides, key=lambda guide: guide.number)]
        forecast = forecaster.forecast(parts, run.parts[j].curve(count), horizon)
        if forecast is None:
            return None
        ranking = forecaster.state.ranking

        def chance(level: float) -> float:
            if level == math.inf:
                return 1.0
            return forecast.chance_to_beat(level + ranking.allowance, ranking.judge_by)

        low, median, high = forecast.score(ranking.judge_by)
        return Ending(low, median, high, lambda levels: np.array(list(map(chance, levels))))


def _steady(losses: Array, noise: float) -> Ending:
    centre = float(np.nanmedian(losses))
    width = noise * abs(centre) * (0.5 + 0.5 / len(losses)) ** 0.5
    reach = float(width * stdtrit(TAILS, 0.95))
    return Ending(centre - reach, centre, centre + reach, partial(_student, centre, width))


def _student(centre: float, width: float, levels: Array) -> Array:
    return stdtr(TAILS, (levels - centre) / width) if width else (centre < levels).astype(float)
