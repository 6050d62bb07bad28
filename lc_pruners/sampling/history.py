"""What earlier studies say about where to search. Each has its own space, scale and model."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from lc_pruners.curves import Array, Curve, CurveSet, Direction, History
from lc_pruners.predictors.pretrained.param_model import normal_scores
from lc_pruners.sampling.gp import slopes_and_bends
from lc_pruners.sampling.matching import name_key, translated
from lc_pruners.sampling.space import Space, space_of
from lc_pruners.study.estimates import estimate
from lc_pruners.study.regression import Ridge
from lc_pruners.study.saved import forecaster_of
from lc_pruners.study.scoring import objective_losses

# Of each study, this many of the best trials are read, and an even sample of this many others.
BEST, OTHERS = 25, 45
# The prior deviations of a trend's slope and bend, for one parameter, and that of its noise.
SLOPE, BEND, NOISE = 1.5, 0.4, 0.8


class EarlierStudy:
    """The trend of one study's normal scores (Salinas et al. 2020), in which lower is better.

    A closer fit has a well wherever that study's sampler settled, and holds the next search there.

    Attributes:
        best: The parameters of its best trial.
    """

    def __init__(self, task: CurveSet, direction: Direction) -> None:
        order = objective_losses(task, direction).argsort(kind="stable")
        rest = np.sort(order[BEST:])
        rows = sorted({*order[:BEST].tolist(), *rest[:: 1 + len(rest) // OTHERS].tolist()})
        curves = [task[row] for row in rows if task[row].status != "running"]
        self.name, self.best, self._space = task.name, task[order[0]].params, space_of(task)
        dimensions = self._space.dimensions
        self._by_name = {name_key(d.name): d for d in dimensions} | {d.name: d for d in dimensions}
        self._paths = {f"{name_key(name)}/" for curve in curves for name in curve.params}
        points = np.array([self._space.point(curve.params) for curve in curves])
        x, y = self._space.features(points), _normal_scores(curves, direction)
        prior = np.r_[np.repeat([SLOPE, BEND], x.shape[1]) / len(dimensions) ** 0.5, 1]
        self._trend = Ridge(_basis(x), y, prior, NOISE)

    def shares(self, space: Space) -> bool:
        """Whether it had one of these parameters, if only as a constant or in parts."""
        prefixes = tuple(f"{name_key(d.name)}/" for d in space.dimensions)
        return any(path.startswith(prefixes) for path in self._paths)

    def scores(self, space: Space, points: Array) -> Array:
        """At points of another space. A parameter which that lacks keeps its best value."""
        own = np.tile(self._space.point(self.best), (len(points), 1))
        for new, column in zip(space.dimensions, points.T, strict=True):
            if old := self._by_name.get(new.name, self._by_name.get(name_key(new.name))):
                own[:, self._space.dimensions.index(old)] = translated(column, new, old)
        x = self._space.features(own.clip(self._space.low, self._space.high))
        return self._trend.mean(_basis(x))

    def score(self, params: Mapping[str, Any]) -> float:
        return float(self.scores(self._space, np.array([self._space.point(params)]))[0])


@lru_cache(maxsize=4)
def earlier_studies(history: History, direction: Direction) -> list[EarlierStudy]:
    """First comes the one whose best trial they all think best. `direction` is the default."""
    tasks = [(task, task.direction or direction) for task in history.tasks]
    studies = [
        EarlierStudy(task, way)
        for task, way in tasks
        if np.isfinite(objective_losses(task, way)).any() and space_of(task).dimensions
    ]
    return sorted(studies, key=lambda one: sum(other.score(one.best) for other in studies))


def _basis(x: Array) -> Array:
    return np.c_[slopes_and_bends(x), np.ones(len(x))]


def _normal_scores(curves: Sequence[Curve], direction: Direction) -> Array:
    """Stopped trials count at their forecasts, and those with no usable result as the worst."""
    forecaster = forecaster_of(curves, direction)
    found = (run.feasible and estimate(run, forecaster) for run in forecaster.ledger.runs.values())
    return normal_scores(np.array([one.median if one else math.inf for one in found]))
