"""The forest of Gargiani et al. (arXiv:1910.04522), section 2.1: θ and K values to the next."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from lc_pruners.curves import Array, Trace
from lc_pruners.forecast import GaussianRollouts, Rollouts
from lc_pruners.predictors.base import TrainingSet
from lc_pruners.predictors.forest.effort import Effort, normal_draws
from lc_pruners.predictors.forest.states import DIGITS
from lc_pruners.predictors.forest.trees import Trees
from lc_pruners.predictors.params import ParamSpace
from lc_pruners.predictors.timeline import Timeline

K = 4
LEAF = 5
# Longer curves are read at this many evenly spaced steps, and no rollout takes over twice as many.
MOST_STEPS = 50
# A value this many units from the centre has diverged, and teaches nothing.
DIVERGED = 1e4
# Leaves of equal values have no variance, but a chance needs some.
LEAST_STD = 1e-6


@dataclass(frozen=True)
class PaperModel:
    """Values are shifted and scaled, which changes no tree but suits their single precision."""

    timeline: Timeline
    # The progress that one step of a rollout makes.
    stride: float
    centre: float
    unit: float
    space: ParamSpace
    trees: Trees
    draws: Array

    @classmethod
    def fit(cls, data: TrainingSet, effort: Effort, seed: int) -> PaperModel:
        timeline, space = Timeline.of(data.traces, data.horizons), ParamSpace.of(data.traces)
        stride = max(timeline.interval, 1 / MOST_STEPS)
        series = [
            _evenly(trace, stride * timeline.span(horizon))
            for trace, horizon in zip(data.traces, data.horizons, strict=True)
        ]
        values = np.concatenate(series)
        centre = float(np.quantile(values, 0.25, method="lower"))
        distances = np.abs(values[values != centre] - centre)
        unit = float(np.quantile(distances, 0.25, method="lower")) if len(distances) else 1.0

        least = min(K + 1, max(map(len, series)))
        rows = []
        for theta, losses in zip(space.encode(data.traces), series, strict=True):
            if len(losses) >= least:
                windows = sliding_window_view(_padded(losses, K + 1), K + 1)
                scaled = ((windows - centre) / unit).round(DIGITS)
                rows.append(np.hstack([np.tile(theta, (len(windows), 1)), scaled]))
        table = np.vstack(rows)
        sound = np.abs(table).max(axis=1) < DIVERGED
        table = table[sound] if sound.any() else np.clip(table, -DIVERGED, DIVERGED)
        trees = Trees.grow(table[:, :-1], table[:, -1], effort.trees, seed, min_samples_leaf=LEAF)
        draws = normal_draws(2 * MOST_STEPS, effort.rollouts, seed)
        return cls(timeline, stride, centre, unit, space, trees, draws)

    def roll(self, trace: Trace, until: float) -> Rollouts:
        gap, now = self.stride * self.timeline.span(until), trace.steps[-1]
        n_steps = max(1, round(min((until - now) / gap, len(self.draws))))
        n_rollouts = self.draws.shape[1]
        # The paper waits for K values. Until there are that many, the first stands in for the rest.
        start = np.interp(now - gap * np.arange(K)[::-1], trace.steps, trace.losses)
        y = np.empty((n_rollouts, K + n_steps))
        y[:, :K] = np.clip(self._scaled(start), -DIVERGED, DIVERGED).round(DIGITS)
        theta = self.space.encode([trace]).repeat(n_rollouts, axis=0)
        means, stds = np.empty((2, n_rollouts, n_steps))
        for j in range(n_steps):
            means[:, j], variance = self.trees.predict(np.hstack([theta, y[:, j : j + K]]))
            stds[:, j] = np.maximum(np.sqrt(variance), LEAST_STD)
            y[:, j + K] = means[:, j] + stds[:, j] * self.draws[j]
        steps = np.linspace(now, until, n_steps + 1)[1:]
        paths = self.centre + self.unit * y[:, K:]
        return GaussianRollouts(steps, paths, means, stds, self._scaled)

    def _scaled(self, losses: Array | float) -> Array | float:
        return (losses - self.centre) / self.unit


def _evenly(trace: Trace, gap: float) -> Array:
    """The losses `gap` steps apart, ending with the last."""
    count = int((trace.steps[-1] - trace.steps[0]) / gap + 1e-9) + 1
    return np.interp(trace.steps[-1] - gap * np.arange(count)[::-1], trace.steps, trace.losses)


def _padded(losses: Array, length: int) -> Array:
    return np.pad(losses, (max(0, length - len(losses)), 0), mode="edge")
