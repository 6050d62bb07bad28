"""A study with several objectives: its Pareto front, and a trial's chance of reaching it."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import stdtr, stdtrit

from lc_pruners.cache import Cache
from lc_pruners.curves import Array
from lc_pruners.study.dominance import Region, on_front
from lc_pruners.study.forecaster import LATEST, Forecaster
from lc_pruners.study.ledger import Run
from lc_pruners.study.results import noise_of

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


class Hope(NamedTuple):
    """A run's endings, its chance that no finished run dominates, and the likeliest to."""

    endings: list[Ending]
    chance: float
    rival: Run
    bars: list[float]


class Front:
    """Reads one forecaster for each objective. A run is the first one's, with the others'."""

    def __init__(self, forecasters: list[Forecaster], names: Sequence[str] | None) -> None:
        self.forecasters, self._ledger = forecasters, forecasters[0].ledger
        self.names = list(names or (f"values[{i}]" for i in range(len(forecasters))))
        self._cache = Cache()

    @property
    def members(self) -> Members:
        return self._cache(self._members, len(self._ledger.finished))

    def _members(self, n_finished: int) -> Members:
        self._cache.age()
        tables = [
            {result.run.name: (ranking.score(result), result.objective) for result in ranked}
            for ranking in (study.state.ranking for study in self.forecasters)
            for ranked in [ranking.ranked]
        ]
        runs = [r for r in self._ledger.finished if all(r.name in table for table in tables)]
        pairs = np.array([[table[run.name] for table in tables] for run in runs])
        scores, objectives = pairs.reshape(len(runs), len(tables), 2).transpose(2, 0, 1)
        # The objectives say who is on the front; reports can be compared only with reports.
        rows = on_front(scores if np.isnan(objectives).any() else objectives).tolist()
        noises = [noise_of([run.parts[j] for run in runs]) for j in range(len(tables))]
        region = Region.left_by(scores[rows], np.full(len(tables), np.inf))
        return Members(runs, scores, rows, region, noises)

    def hope(self, run: Run, count: int, horizon: float) -> Hope | None:
        """From the run's first `count` reports. None until a trial has finished."""
        return self._cache(self._hope, run, count, horizon, run.revision, len(self._ledger.ended))

    def _hope(self, run: Run, count: int, horizon: float, *scene: int) -> Hope | None:
        runs, scores, rows, region, noises = self.members
        if not rows:
            return None
        steady = {
            j: _steady(self.forecasters[j].sign * np.array(run.parts[j].values[:count]), noise)
            for j, noise in enumerate(noises)
            if noise is not None
        }
        # The runs that are at least as good on all that is known already.
        rivals = np.ones(len(runs), bool)
        for j, known in steady.items():
            rivals &= scores[:, j] <= known.high
        endings = []
        for j in range(len(noises)):
            bar = scores[rivals, j].min() if rivals.any() else -math.inf
            if (ending := steady.get(j) or self._forecast(run, j, count, horizon, bar)) is None:
                return None
            endings.append(ending)
        chance = float(region.measure([ending.below for ending in endings]))
        beaten = [1 - ending.below(scores[rows, j]) for j, ending in enumerate(endings)]
        row = rows[np.prod(beaten, axis=0).argmax()]
        return Hope(endings, min(chance, 1.0), runs[row], scores[row].tolist())

    def _forecast(self, run: Run, j: int, count: int, horizon: float, bar: float) -> Ending | None:
        """The predictor takes its best finished guide for the bar, so better ones are left out."""
        study, (runs, scores, rows, *_) = self.forecasters[j], self.members
        hidden = {r for r, score in zip(runs, scores[:, j], strict=True) if score < bar}
        guides = {*(runs[row] for row in rows), *self._ledger.ended[-LATEST:]} - hidden - {run}
        parts = [r.parts[j] for r in sorted(guides, key=lambda r: r.number)]
        counted = [part for part in parts if study.state.counts(part)]
        forecast = study.forecast_among(counted, study.curve(run.parts[j], count), horizon)
        if forecast is None:
            return None
        ranking = study.state.ranking

        def chance(level: float) -> float:
            needed = study.sign * (level + ranking.allowance)
            return forecast.chance_to_beat(needed, ranking.judge_by) if level < math.inf else 1.0

        low, middle, high = sorted(study.sign * x for x in forecast.score(ranking.judge_by))
        return Ending(low, middle, high, lambda levels: np.array(list(map(chance, levels))))


def _steady(losses: Array, noise: float) -> Ending:
    centre = float(np.nanmedian(losses))
    width = noise * abs(centre) * (0.5 + 0.5 / len(losses)) ** 0.5
    reach = float(width * stdtrit(TAILS, 0.95))
    return Ending(centre - reach, centre, centre + reach, partial(_student, centre, width))


def _student(centre: float, width: float, levels: Array) -> Array:
    return stdtr(TAILS, (levels - centre) / width) if width else (centre < levels).astype(float)
