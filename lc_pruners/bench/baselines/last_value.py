"""The simplest baseline: a run stays where it is."""

from __future__ import annotations

import numpy as np
from scipy.special import ndtri

from lc_pruners.bench.baselines.draws import LEAST_NOISE, mirrored_normal
from lc_pruners.curves import Trace
from lc_pruners.forecast import GaussianRollouts, Rollouts
from lc_pruners.predictors.base import Predictor, TrainingSet
from lc_pruners.predictors.frame import KNOTS, Frame


class LastValue(Predictor):
    """Forecasts the last value seen, with a 90% interval that holds 90% of the training runs."""

    def learn(self, data: TrainingSet) -> None:
        self._frame = frame = Frame.of(data.traces, data.horizons, "last")
        self._losses = frame.losses(frame.tabulate(data.traces, data.horizons, KNOTS))

    def roll(self, trace: Trace, until: float) -> Rollouts:
        frame = self._frame
        steps = frame.steps_ahead(trace.steps, until)
        # Past the longest training run, the changes up to its end stand in.
        known = KNOTS[frame.reached > 0]
        positions = frame.positions(np.r_[trace.steps[-1], steps], until)
        knots = np.abs(positions[:, None] - known).argmin(axis=1)
        changes = np.abs(self._losses[:, knots[1:]] - self._losses[:, knots[:1]])
        stds = np.nanquantile(changes, 0.9, axis=0) / ndtri(0.95) + LEAST_NOISE * frame.spread
        paths = trace.losses[-1] + stds * mirrored_normal(self.seed, 1)
        return GaussianRollouts(
            steps, paths, np.full((1, len(steps)), trace.losses[-1]), stds[None]
        )
