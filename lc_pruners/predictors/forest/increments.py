"""The default forest: it predicts how a curve's distance from the best curve changes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from lc_pruners.curves import Array, JudgeBy, Trace
from lc_pruners.forecast import GaussianRollouts, Rollouts
from lc_pruners.predictors.base import TrainingSet
from lc_pruners.predictors.forest.timeline import Timeline
from lc_pruners.predictors.forest.trees import Trees
from lc_pruners.predictors.params import ParamSpace

C: dict[str, Any] = dict(  # noqa: C408
    K=10,
    POW=2.2,
    TREES=12,
    LEAF=3,
    DEPTH=7,
    SPLIT="random",
    BOOT=False,
    MF=1.0,
    WIN=0.2,
    LAM=1.0,
    Q=0.3,
    FLOOR=0.01,
    CAP=0.3,
    PRIOR=0.3,
    VAR=1.0,
    CLIP=2.0,
    KERN=0.4,
    AGG="mean",
    PAR=1,
    REF=1,
    CONST=0,
    RHO=0.0,
    MEAN=1.0,
    NOISE=1.0,
    DROP=12,
)
TAPS = np.linspace(1, 0, 6)


def read(
    trace: Trace, timeline: Timeline, span: float, progress: Array, judge_by: JudgeBy
) -> Array:
    if judge_by == "best":
        if "lowest" not in trace.memo:
            trace.memo["lowest"] = np.minimum.accumulate(trace.losses)
        return np.interp(timeline.origin + span * progress, trace.steps, trace.memo["lowest"])
    width = np.where(progress == 1, 0, C["WIN"] * progress)
    at = timeline.origin + span * (progress[:, None] - width[:, None] * TAPS)
    values = np.interp(at, trace.steps, trace.losses)
    return values.sum(axis=1) / len(TAPS) if C["AGG"] == "mean" else values.min(axis=1)


@dataclass(frozen=True)
class Frame:
    grid: Array
    centre: Array
    scale: Array


def tabulate(
    traces: Sequence[Trace], horizons: Sequence[float], timeline: Timeline, judge_by: JudgeBy
) -> tuple[Frame, Array]:
    grid = (np.arange(1, C["K"] + 1) / C["K"]) ** C["POW"]
    reports = round(1 / timeline.interval)
    grid = np.unique(np.maximum(np.round(np.r_[0, grid] * reports), 1)) / reports
    if len(grid) == 1:
        grid = np.array([0.5, 1.0])
    rows = []
    for trace, horizon in zip(traces, horizons, strict=True):
        span = timeline.span(horizon)
        key = timeline.origin, span, reports, judge_by
        known, row = trace.memo.get("forest", (None, None))
        if known != key:
            row = read(trace, timeline, span, grid, judge_by)
            row[timeline.origin + span * (grid - 0.5 / reports) > trace.steps[-1]] = np.nan
            trace.memo["forest"] = key, row
        rows.append(row)
    table = np.array(rows)
    order = sorted(
        range(len(traces)),
        key=lambda i: (
            not traces[i].finished,
            0 if traces[i].finished else -traces[i].steps[-1],
            traces[i].score(judge_by),
        ),
    )
    best = traces[order[0]]
    centre = read(best, timeline, timeline.span(horizons[order[0]]), grid, judge_by)
    extent = np.ptp(centre)
    noise = np.median(np.abs(np.diff(best.losses[-20:]))) if len(best.losses) > 1 else 0
    gaps = np.abs(table - centre)
    gaps[gaps == 0] = np.nan
    n = np.isfinite(gaps).sum(axis=0)
    gaps = np.sort(gaps, axis=0)[(C["Q"] * n).astype(int), np.arange(len(grid))]
    extent = extent or np.nan_to_num(np.fmin.reduce(gaps)) or abs(centre[-1]) or 1.0
    scale = np.fmin(gaps, C["CAP"] * extent) + C["FLOOR"] * extent + C["NOISE"] * noise
    if C["CONST"]:
        scale[:] = scale[-1]
    centre = centre[-1] + C["LAM"] * (centre - centre[-1])
    states = np.arcsinh((table - centre) / scale).round(5)
    states[states > C["DROP"]] = np.nan
    return Frame(grid, centre, scale), states


def examples(frame: Frame, states: Array, thetas: Array, old: int) -> tuple[Array, Array]:
    before = np.c_[states[:, :1], states[:, :-1]]
    earlier = np.c_[before[:, :1], before[:, :-1]]
    moves = np.diff(states, axis=1)
    i, k = np.nonzero(np.isfinite(moves + before[:, :-1] + earlier[:, :-1]))
    z = states[i, k]
    inputs = np.c_[
        frame.grid[k] ** (1 / C["POW"]),
        z,
        z - before[i, k],
        z - earlier[i, k],
        np.full(len(k), old),
        thetas[i] * C["PAR"],
    ]
    return inputs, np.clip(moves[i, k], -2 * C["CLIP"], C["CLIP"])


@dataclass(frozen=True)
class IncrementModel:
    timeline: Timeline
    space: ParamSpace
    frame: Frame
    trees: Trees
    judge_by: JudgeBy
    prior: Array

    @classmethod
    def fit(cls, data: TrainingSet, seed: int) -> IncrementModel:
        timeline = Timeline.of(data.traces, data.horizons)
        space = ParamSpace.of(data.traces)
        frame, states = tabulate(data.traces, data.horizons, timeline, data.judge_by)
        inputs, targets = examples(frame, states, space.encode(data.traces), 0)
        if not len(targets):
            inputs, targets = np.zeros((1, inputs.shape[1])), np.zeros(1)
        trees = Trees.grow(
            inputs,
            targets,
            C["TREES"],
            seed,
            C["BOOT"],
            min_samples_leaf=C["LEAF"],
            max_depth=C["DEPTH"],
            splitter=C["SPLIT"],
            max_features=C["MF"],
        )
        n = np.isfinite(states[:, 1:]).sum(axis=0)
        return cls(timeline, space, frame, trees, data.judge_by, C["PRIOR"] / np.maximum(n, 0.25))

    def roll(self, trace: Trace, until: float, draws: Array) -> Rollouts:
        timeline, frame = self.timeline, self.frame
        grid, span = frame.grid, timeline.span(until)
        now, end = (
            max((trace.steps[-1] - timeline.origin) / span, 0),
            (until - timeline.origin) / span,
        )
        ahead = np.append(grid[(grid > now + 1e-9) & (grid < end - 1e-9)], end)
        index = np.arange(len(grid))
        places = np.interp(np.append(now, ahead), grid, index)
        past = np.append(np.interp(places[0] - np.array([2, 1]), index, grid), now)
        past = np.minimum(past, now)
        at = np.concatenate([past, ahead])
        centre, scale = np.interp(at, grid, frame.centre), np.interp(at, grid, frame.scale)
        start = np.arcsinh(
            (read(trace, timeline, span, past, self.judge_by) - centre[:3]) / scale[:3]
        ).round(5)
        centre, scale = centre[3:], scale[3:]
        shares = np.maximum(np.diff(places), 0.1)
        n = draws.shape[1]
        inputs = np.zeros((n, 5 + len(self.space.names)))
        inputs[:, 5:] = self.space.encode([trace]) * C["PAR"]
        z = np.empty((len(ahead) + 3, n))
        z[:3] = start[:, None]
        means, stds = np.empty((2, len(ahead), n))
        for j, share in enumerate(shares.tolist()):
            k = min(int(places[j] + 1e-9), len(grid) - 2)
            inputs[:, 0] = grid[k] ** (1 / C["POW"])
            inputs[:, 1] = z[j + 2]
            inputs[:, 2] = z[j + 2] - z[j + 1]
            inputs[:, 3] = z[j + 2] - z[j]
            mean, variance = self.trees.predict(inputs)
            means[j] = z[j + 2] + share * C["MEAN"] * mean
            stds[j] = np.sqrt(share * (C["VAR"] * variance + self.prior[k]))
            z[j + 3] = means[j] + stds[j] * draws[j]
        stds[-1] = np.hypot(stds[-1], C["KERN"] * means[-1].std())
        steps = np.append(timeline.origin + span * ahead[:-1], until)
        paths = centre + scale * np.sinh(z[3:].T)
        return (_Lowest if self.judge_by == "best" else GaussianRollouts)(
            steps, paths, means.T, stds.T, lambda bar: np.arcsinh((bar - centre) / scale)
        )


class _Lowest(GaussianRollouts):
    def chance_below(self, bar: float, judge_by: JudgeBy) -> float:
        return super().chance_below(bar, "last")
