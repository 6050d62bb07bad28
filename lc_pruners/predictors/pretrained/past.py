"""An earlier study's ranks, as inputs that the network was trained with.

Forecasts leave them at zero: on recorded runs, borrowed curves serve better.
"""

from __future__ import annotations

import numpy as np

from lc_pruners.curves import Array
from lc_pruners.predictors.pretrained.grid import MEAN, Cells
from lc_pruners.predictors.pretrained.param_model import ParamModel, standing

# The share of the old curves that count as its winners.
WINNERS = 0.1


class Past:
    """Attributes:
    model: Predicts ranks in the old study from hyperparameters.
    habits: For each cell, how the old ranks there foretold the old standings; (cells, 4).
    """

    def __init__(self, points: Array, cells: Cells, channel: int) -> None:
        standings = standing(cells, channel)
        self.model = ParamModel(points, cells, standings)
        n, _, size = cells.values.shape
        reached = cells.reach[:, None] >= np.arange(size)
        levels = np.where(reached, cells.values[:, MEAN], np.inf)
        order = levels.argsort(axis=0)
        self._ordered = np.take_along_axis(levels, order, axis=0).T.copy()
        ranks = np.array([self.rank(levels[:, c], c) for c in range(size)]).T
        winners = ranks[standings.argsort()[: max(2, round(WINNERS * n))]]
        self.habits = np.c_[
            standings @ ranks / (n + 5), winners.mean(0), winners.max(0), reached.mean(0)
        ]

    def rank(self, levels: Array, cell: int) -> Array:
        """Where these levels would stand among the old ones at a cell, as a scaled logit."""
        ordered = self._ordered[cell]
        below = (ordered.searchsorted(levels) + ordered.searchsorted(levels, side="right")) / 2
        return 0.5 * np.log((below + 0.5) / (len(ordered) - below + 0.5))
