"""The default forest. It predicts changes, so it can reach a level that it has never seen."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from lc_pruners.curves import Array, JudgeBy, Trace
from lc_pruners.forecast import GaussianRollouts, Rollouts
from lc_pruners.predictors.base import TrainingSet
from lc_pruners.predictors.forest.effort import Effort, normal_draws
from lc_pruners.predictors.forest.states import DIGITS, DIVERGED, Checkpoints, Warp
from lc_pruners.predictors.forest.trees import Indices, Trees
from lc_pruners.predictors.params import ParamSpace, tabulate
from lc_pruners.predictors.timeline import Timeline
from lc_pruners.predictors.transfer import OLD_RUN

LEAF = 3
# Changes of state are clipped to this range. A run that blows up would otherwise widen its
# leaf's Gaussian on the good side too.
FALL, RISE = -2.4, 0.8
# The share of a leaf's variance that is carried forward; the rest is noise that passes.
CARRIED = 0.8
# A change that n runs have shown gets PRIOR / n more variance, as leaves are too sure of
# themselves while runs are few. More keeps more winners, and stops the rest later.
PRIOR = 0.18
# Part of a checkpoint's interval has at least this share of its variance: noise does not shrink.
LEAST_SHARE = 0.2
# The last Gaussians are widened by this share of their spread, which fills the gaps between them.
BANDWIDTH = 0.4
# A study's fit reads this many of its latest stopped runs, and of its finished ones.
MOST_RUNS = 300


@dataclass(frozen=True)
class IncrementModel:
    """Trees from (checkpoint, state, its last two changes, θ) to the next change."""

    timeline: Timeline
    checkpoints: Checkpoints
    warp: Warp
    space: ParamSpace
    trees: Trees
    # The variance added to the change that follows each checkpoint.
    prior: Array
    draws: Array

    @classmethod
    def fit(cls, data: TrainingSet, effort: Effort, seed: int) -> IncrementModel:
        traces, horizons = _latest(data) if data.live else (data.traces, data.horizons)
        timeline = Timeline.of(traces, horizons)
        reading = "raw"
        if data.live:
            timeline = replace(timeline, stretches=True)
            reading = "lowest" if data.judge_by == "best" else "recent"
        checkpoints = Checkpoints.of(effort.checkpoints, timeline.interval, reading)
        n_own, names = len(traces), ParamSpace.of(traces).names
        traces = [*traces, *data.history]
        horizons = [*horizons, *[data.history_horizon] * len(data.history)]
        table = _rows(traces, horizons, timeline, checkpoints)
        space = ParamSpace.of_table(names, tabulate(traces, names))
        warp = Warp.of(traces, table)
        runs, inputs, changes = _examples(warp.state(table), space.encode(traces))

        weights = np.where(runs < n_own, 1.0, OLD_RUN)
        seen = np.bincount(inputs[:, 0].astype(int), weights, len(checkpoints.progress) - 1)
        if not len(changes):
            inputs, changes = np.zeros((1, inputs.shape[1])), np.zeros(1)
        # Random thresholds forecast better here than the best ones on a bootstrap sample.
        options = {"splitter": "random", "min_samples_leaf": LEAF, "max_depth": effort.depth}
        trees = Trees.grow(inputs, changes, effort.trees, seed, bootstrap=False, **options)
        draws = normal_draws(len(checkpoints.progress) + 1, effort.rollouts, seed)
        prior = PRIOR / np.maximum(seen, 0.1)
        return cls(timeline, checkpoints, warp, space, trees, prior, draws)

    def roll(self, trace: Trace, until: float) -> Rollouts:
        checkpoints, warp = self.checkpoints, self.warp.for_trace(trace)
        grid, origin, span = checkpoints.progress, self.timeline.origin, self.timeline.span(until)
        now, end = (trace.steps[-1] - origin) / span, (until - origin) / span
        between = grid[(grid > now + 1e-9) & (grid < end - 1e-9)]
        places = checkpoints.place(np.concatenate([[now], between, [end]])).tolist()
        # The trees compare a state with those one and two whole intervals before it. The first
        # step looks back from now, and the second to the two checkpoints last passed.
        passed = math.floor(places[0] + 1e-9)
        back = [places[0] - 2, places[0] - 1, passed - 1, passed]
        past = np.minimum(np.interp(back, np.arange(len(grid)), grid), now)
        seen = warp.state(checkpoints.read(trace, origin, span, np.append(past, now)))

        n_steps, n_rollouts = len(between) + 1, self.draws.shape[1]
        inputs = np.zeros((n_rollouts, 5 + len(self.space.names)))
        inputs[:, 5:] = self.space.encode([trace])
        z = np.empty((2 + n_steps, n_rollouts))
        z[:2] = seen[2:4, None]
        means, stds = np.empty((2, n_steps, n_rollouts))
        for j in range(n_steps):
            k = min(max(int(places[j] + 1e-9), 0), len(grid) - 2)
            earlier, before, state = z[j - 1 : j + 2] if j else seen[[0, 1, 4]]
            inputs[:, 0], inputs[:, 1] = k, state
            inputs[:, 2], inputs[:, 3] = state - before, state - earlier
            change, variance = self.trees.predict(inputs)
            # The first and last steps may cover more or less than one checkpoint's interval.
            share = places[j + 1] - places[j]
            means[j] = state + share * change
            stds[j] = np.sqrt(
                (CARRIED * variance + self.prior[k]) * max(LEAST_SHARE, share, share**2)
            )
            z[j + 2] = means[j] + stds[j] * self.draws[j]
        stds[-1] = np.hypot(stds[-1], BANDWIDTH * means[-1].std())

        steps = np.append((origin + span * between).round(9), until)
        kind = _LowestSoFar if checkpoints.reading == "lowest" else GaussianRollouts
        return kind(steps, warp.loss(z[2:].T), means.T, stds.T, warp.state)


class _LowestSoFar(GaussianRollouts):
    """Rollouts of a run's lowest loss so far, whose last step is therefore its score."""

    def chance_below(self, bar: float, judge_by: JudgeBy) -> float:
        return super().chance_below(bar, "last")

    def score_quantiles(self, levels: Array, judge_by: JudgeBy) -> Array:
        return super().score_quantiles(levels, "last")


def _latest(data: TrainingSet) -> tuple[list[Trace], list[float]]:
    """The runs to learn from, so that a refit costs no more in a huge study. The best is one."""
    traces = data.traces
    finished = [i for i, trace in enumerate(traces) if trace.finished]
    stopped = [i for i, trace in enumerate(traces) if not trace.finished]
    best = sorted(finished, key=lambda i: traces[i].score(data.judge_by))[:1]
    kept = sorted({*best, *finished[-MOST_RUNS:], *stopped[-MOST_RUNS:]})
    return [traces[i] for i in kept], [data.horizons[i] for i in kept]


def _rows(
    traces: Sequence[Trace], horizons: Sequence[float], timeline: Timeline, at: Checkpoints
) -> Array:
    pairs = zip(traces, horizons, strict=True)
    return np.array([at.row(trace, timeline.origin, timeline.span(end)) for trace, end in pairs])


def _examples(states: Array, thetas: Array) -> tuple[Indices, Array, Array]:
    """The run, the inputs and the change, for each two checkpoints in a row that a run passed."""
    states = np.where(np.abs(states) < DIVERGED, states, np.nan)
    changes = np.diff(states, axis=1)
    run, k = np.nonzero(~np.isnan(changes))
    latest = np.hstack([np.zeros((len(states), 2)), np.nan_to_num(changes)])
    last, last_two = latest[run, k + 1], latest[run, k + 1] + latest[run, k]
    # The column of zeros keeps θ where saved trees expect it.
    inputs = np.column_stack([k, states[run, k], last, last_two, np.zeros(len(k)), thetas[run]])
    return run, inputs.round(DIGITS), np.clip(changes[run, k], FALL, RISE).round(DIGITS)
