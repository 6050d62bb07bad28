"""Studies whose objective is the mean over folds, seeds or test instances that run in turn."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence

import numpy as np

from lc_pruners.cache import Cache
from lc_pruners.curves import Array
from lc_pruners.forecast import Forecast
from lc_pruners.study.folds.layout import Layout, recognise
from lc_pruners.study.folds.paired import PairedModel
from lc_pruners.study.results import Result
from lc_pruners.study.run import Run


class Folds:
    """Forecasts a run's mean loss."""

    def __init__(self, layout: Layout, finished: Array) -> None:
        self.layout, self.count = layout, finished.shape[1]
        self._model, self._cache = PairedModel(finished), Cache()

    @classmethod
    def of(cls, results: Sequence[Result]) -> Folds | None:
        """None unless the objective is a mean over folds."""
        found = recognise(results)
        return cls(*found) if found else None

    def done(self, run: Run) -> int:
        """How many folds the run has ended."""
        return len(run.steps) // self.layout.epochs

    def levels(self, ended: Iterable[Run]) -> Array:
        """Roughly the mean of each run that has a fold."""
        levels = np.array([self._cache(self._level, run) for run in ended])
        return levels[~np.isnan(levels)]

    def forecast(self, run: Run, levels: Array) -> Forecast | None:
        """None unless the run has some folds done and some left."""
        losses = self._losses(run)
        if not 0 < np.isnan(losses).sum() < self.count:
            return None
        posterior = self._model.posterior(losses, levels, self.layout.steps[-1])
        return Forecast(posterior, "minimize", math.inf)

    def _losses(self, run: Run) -> Array:
        if not self.layout.fits(run):
            return np.full(self.count, math.nan)
        return self.layout.losses(run)

    def _level(self, run: Run) -> float:
        losses = self._losses(run)
        return math.nan if np.isnan(losses).all() else self._model.level(losses)
