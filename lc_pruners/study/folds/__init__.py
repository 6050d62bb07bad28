"""Studies whose objective is the mean over folds, seeds or test instances that run in turn."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence

import numpy as np

from lc_pruners.cache import Cache
from lc_pruners.curves import Array
from lc_pruners.study.folds.layout import Layout, recognise
from lc_pruners.study.folds.paired import PairedModel, Posterior
from lc_pruners.study.ledger import Run
from lc_pruners.study.results import Result


class Folds:
    """Forecasts a run's mean loss. `sign` makes a report a loss."""

    def __init__(self, layout: Layout, finished: Array, sign: float) -> None:
        self.layout, self.count, self._sign = layout, finished.shape[1], sign
        self._model, self._cache = PairedModel(finished), Cache()

    @classmethod
    def of(cls, results: Sequence[Result], sign: float) -> Folds | None:
        """None unless the objective is a mean over folds."""
        return cls(*found, sign) if (found := recognise(results)) else None

    def done(self, run: Run) -> int:
        """How many folds the run has ended."""
        return len(run.steps) // self.layout.epochs

    def levels(self, ended: Iterable[Run]) -> Array:
        """Roughly the mean of each run that has a fold."""
        levels = np.array([self._cache(self._level, run) for run in ended])
        return levels[~np.isnan(levels)]

    def forecast(self, run: Run, levels: Array) -> Posterior | None:
        """None unless the run has some folds done and some left."""
        losses = self._losses(run)
        some = 0 < np.isnan(losses).sum() < self.count
        return self._model.posterior(losses, levels) if some else None

    def _losses(self, run: Run) -> Array:
        fits = self.layout.fits(run)
        return self.layout.losses(run, self._sign) if fits else np.full(self.count, math.nan)

    def _level(self, run: Run) -> float:
        losses = self._losses(run)
        return math.nan if np.isnan(losses).all() else self._model.level(losses)
