"""The runs of one proxy task, and the many studies that they can stand for."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from lc_pruners.predictors.pretrained.training.draws import Array, Draws
from lc_pruners.predictors.pretrained.training.generator import Runs
from lc_pruners.predictors.pretrained.training.proxy_tasks.networks import train_networks
from lc_pruners.predictors.pretrained.training.proxy_tasks.problems import Problem
from lc_pruners.predictors.pretrained.training.proxy_tasks.trees import train_trees

# The share of the tasks that boost trees.
BOOSTED = 0.22
# A run that has diverged reports this.
WRECKED = 1e4


class Table(NamedTuple):
    points: Array  # (runs, tuned parameters)
    curves: Array  # (runs, 2, reports): the loss and the error.
    boosted: bool

    @classmethod
    def train(cls, seed: int) -> Table:
        problem = Problem(seed)
        boosted = problem.chance(BOOSTED)
        curves = np.fmin((train_trees if boosted else train_networks)(problem), WRECKED)
        return cls(np.array(problem.points).T, curves.astype(np.float32), boosted)

    def view(self, rng: np.random.Generator) -> tuple[Runs, bool]:
        """One choice of metric, cadence and length; and whether the best report is what counts."""
        draw = Draws(rng)
        by_error = draw.chance(0.2 if self.boosted else 0.45)
        losses = self.curves[:, int(by_error)].astype(float)
        if draw.chance(0.2):
            losses = losses[:, : round(losses.shape[1] * draw.even(0.4, 1))]
        if not self.boosted and draw.chance(0.5):
            # A large model has come far by its first report.
            losses = losses[:, round(losses.shape[1] * draw.log(0.02, 0.3)) :]
        stride = (
            1 if self.boosted and draw.chance(0.8) else int(draw.log(1, 1 + losses.shape[1] / 9))
        )
        spans = losses[:, losses.shape[1] % stride :].reshape(len(losses), -1, stride)
        # Means are as smooth as a large model's reports.
        losses = spans.mean(axis=2) if draw.chance(0.4) else spans[:, :, -1]
        if not by_error and draw.chance(0.25):
            losses = np.exp(np.minimum(draw.even(1, 3) * losses, 30))
        runs = Runs(losses, np.full(len(losses), losses.shape[1]), np.zeros(len(losses)))
        if losses.shape[1] >= 15 and draw.chance(0.2):
            return runs.stopping_early(draw), draw.chance(0.75)
        return runs, draw.chance(0.2)
