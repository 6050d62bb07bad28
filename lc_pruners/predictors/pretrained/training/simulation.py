"""Simulated studies, cut short as real ones are, turned into training examples."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from lc_pruners.curves import Array
from lc_pruners.predictors.pretrained.context import PEERS, Context, squash
from lc_pruners.predictors.pretrained.grid import (
    BEST,
    MEAN,
    RAW,
    Cells,
    Grid,
    Indices,
    make_grid,
    reduce_reports,
)
from lc_pruners.predictors.pretrained.rollouts import Bridge
from lc_pruners.predictors.pretrained.training.generator import Runs, Task

# Examples are drawn from this many studies of a task, cells of a study, and trials at a cell.
STUDIES, CELLS, QUERIES = 3, 4, 12
# The runs that a study's next trial is drawn from.
CANDIDATES = 100
# As in a live study: the latest trials, and the best that finished.
LATEST, FINEST = 64, 16

Examples = dict[str, Array]


class Pool(NamedTuple):
    """Whole runs of one task, in the order in which a sampler proposed them."""

    grid: Grid
    cells: Cells
    losses: Array
    lengths: Indices
    points: Array
    by_best: bool

    @classmethod
    def of(cls, runs: Runs, points: Array, by_best: bool, horizon: int) -> Pool:
        """A run that goes on past `horizon` shows its score there."""
        losses = runs.losses[:, :horizon].copy()
        longer = runs.lengths > horizon
        losses[longer, -1] = (
            runs.losses[:, horizon - 1 :].min(1) if by_best else runs.losses[:, -1]
        )[longer]
        grid = make_grid(horizon, 1 / horizon)
        lengths = np.minimum(runs.lengths, horizon)
        reach = np.full(len(losses), grid.size - 1)
        cells = Cells(
            reduce_reports(losses, grid.counts), reach, lengths / horizon, runs.log_horizon
        )
        return cls(grid, cells, losses, lengths, points, by_best)

    @property
    def judged(self) -> int:
        return BEST if self.by_best else RAW


def task_examples(seed: int, kind: str | None = None) -> Iterator[Examples]:
    """All the examples of one synthetic task."""
    rng = np.random.default_rng([seed, 3])
    task = Task(seed, kind=kind)
    tidy = task.kind == "tidy"
    most = 250 if task.n_reports < 100 and rng.random() < 0.15 and not tidy else 100
    adaptive = rng.random() < 0.33 and not tidy
    if adaptive:
        points, runs = _adaptive_search(task, most + CANDIDATES // 2, rng)
    else:
        points = task.place(rng.random((most + CANDIDATES, task.n_params)))
        runs = task.run(points, rng)
    horizon = draw_horizon(runs, rng)
    pool = Pool.of(runs, points @ disguise(task.n_params, rng), task.by_best, horizon)
    for _ in range(STUDIES):
        least = 6 if adaptive else 1
        size = int(np.exp(rng.uniform(np.log(least), np.log(most + 1))))
        if rng.random() < 0.4:
            size = int(rng.integers(least, most + 1))
        order = np.arange(len(points)) if adaptive else rng.permutation(len(points))
        if tidy:
            order = order[np.argsort(order >= most, kind="stable")]
        candidates = order[size : size + CANDIDATES // 2] if adaptive else order[-CANDIDATES:]
        yield from study_examples(pool, order[:size], candidates, rng)


def _adaptive_search(task: Task, count: int, rng: Generator) -> tuple[Array, Runs]:
    """Random points, then rounds of proposals that close in on the best so far."""
    points = task.place(rng.random((int(rng.integers(6, 20)), task.n_params)))
    runs = task.run(points, rng)
    width, strays = rng.uniform(0.08, 0.3), rng.uniform(0.02, 0.2)
    for size in (20, 40, count - 60 - len(points)):
        scores = runs.losses.min(axis=1) if task.by_best else runs.losses[:, -1]
        good = points[scores.argsort()[rng.integers(3, size=size)]]
        widths = width * np.exp(0.6 * rng.standard_normal((size, 1)))
        near = good + widths * rng.standard_normal(good.shape)
        new = task.place(np.where(rng.random(near.shape) < strays, rng.random(near.shape), near))
        points, width = np.concatenate([points, new]), width * rng.uniform(0.5, 1)
        runs = Runs(*map(np.concatenate, zip(runs, task.run(new, rng), strict=True)))
    return points, runs


def draw_horizon(runs: Runs, rng: Generator) -> int:
    """How many reports a study takes a run to have. Some runs may go on for longer."""
    return max(3, int(np.quantile(runs.lengths, rng.uniform(0.6, 1))))


def disguise(n_params: int, rng: Generator) -> Array:
    """A matrix that hides some parameters, or all, and repeats others as one-hot codes do."""
    kept = np.flatnonzero(rng.random(n_params) < rng.choice([0, 0.7, 1], p=[0.08, 0.22, 0.7]))
    repeats = rng.choice(kept, rng.integers(4)) if len(kept) and rng.random() < 0.2 else kept[:0]
    return np.eye(n_params)[:, np.r_[kept, repeats]]


def _prune(cells: Cells, pool: Pool, rng: Generator) -> Indices:
    """How far each trial gets under a random rule that keeps those near the top."""
    n, _, size = cells.values.shape
    # A rule that forecasts acts a little like one that sees ahead.
    sight = np.minimum(np.arange(size) + rng.choice([0, 0, 1, 3]), size - 1)
    levels = cells.values[:, BEST if pool.by_best else MEAN, sight].T.astype(np.float32)
    earlier = np.tri(n, k=-1, dtype=bool)
    better = ((levels[:, None, :] <= levels[:, :, None]) & earlier).sum(axis=2, dtype=np.int16).T
    patience = np.exp(rng.uniform(np.log(0.5), np.log(8))) * np.exp(
        0.6 * rng.standard_normal((n, 1))
    )
    growth = np.arange(1, n + 1)[:, None] ** rng.uniform(0.1, 0.6)
    decay = (pool.grid.shares / pool.grid.shares[0]) ** -rng.uniform(0.15, 0.8)
    stopped = better > 0.5 + patience * growth * decay
    stopped[:, : rng.choice([0, 0, 0, 1, size // 3])] = False
    # A few that would be stopped are left to finish, as audits.
    stopped &= rng.random((n, 1)) > rng.uniform(0, 0.4) / np.arange(1, n + 1)[:, None] ** 0.5
    stopped |= cells.length[:, None] <= pool.grid.shares
    stopped[:, -1] = True
    stop = stopped.argmax(axis=1)
    return np.where(cells.length <= pool.grid.shares[stop], size - 1, stop)


def study_examples(
    pool: Pool, trials: Indices, candidates: Indices, rng: Generator
) -> Iterator[Examples]:
    """Examples of what could come after `trials`."""
    last = pool.grid.size - 1
    odds = 1 + 3 / np.arange(1, last + 1)
    setting = rng.random()
    if setting < 0.08:
        trials = trials[:150]
        cells = pool.cells.take(trials)
    elif setting < 0.2:
        # Many workers, and none has finished.
        trials = trials[:LATEST]
        cells = pool.cells.take(trials)
        front = rng.choice(last, p=odds / odds.sum())
        pace = front + np.round(rng.choice([0.3, 1, 3]) * rng.standard_normal(len(trials)))
        reach = np.minimum(_prune(cells, pool, rng), pace.clip(0, last - 1).astype(np.intp))
        cells = cells._replace(reach=reach, length=np.ones(len(trials)))
        odds = odds * np.where(np.arange(last) <= reach.max(), 1, 0.02)
        odds[reach.max()] *= 4
    else:
        cells = pool.cells.take(trials)
        reach = _prune(cells, pool, rng)
        if setting < 0.32:
            running = reach[max(1, len(reach) - rng.integers(1, 32)) :]
            running[:] = np.minimum(running, rng.integers(last, size=len(running)))
        scores = np.where(reach == last, cells.values[:, pool.judged, -1], np.inf)
        kept = np.arange(len(trials)) >= len(trials) - LATEST
        kept[scores.argsort()[: min(FINEST, int((reach == last).sum()))]] = True
        cells = cells._replace(reach=reach, length=np.where(reach == last, cells.length, 1))
        cells, trials = cells.take(np.flatnonzero(kept)), trials[kept]
    points = pool.points[trials]
    context = Context(pool.grid, cells, points, pool.by_best)
    for cell in rng.choice(last, min(CELLS, last), replace=False, p=odds / odds.sum()):
        alive = candidates[pool.lengths[candidates] > pool.grid.counts[cell]]
        if len(alive):
            yield _examples(pool, context, alive, int(cell), setting < 0.08, rng)


def _examples(
    pool: Pool, context: Context, candidates: Indices, cell: int, evenly: bool, rng: Generator
) -> Examples:
    grid, others, n = pool.grid, context.cells, len(context.cells.reach)
    scores = pool.cells.values[candidates, pool.judged, -1]
    rivals = others.values[:, pool.judged, -1]
    finished = others.reach == grid.size - 1
    wins = scores < (context.anchor if finished.any() else rivals.min())
    # Trials that a rule would have let come this far matter most. Favouring them biases nothing,
    # as it depends on inputs alone.
    level = BEST if pool.by_best else MEAN
    rivals = np.sort(others.values[others.reach >= cell, level, cell])
    rank = rivals.searchsorted(pool.cells.values[candidates, level, cell])
    interest = np.ones(len(rank)) if evenly else 0.12 + np.exp(-rank / (2 + n / (2 + cell)))
    # Winners and near misses are rare, so they are drawn more often and weighted back.
    boost = 1 + min(n / 3, 15) * (wins + 0.25 * (scores.argsort().argsort() < wins.sum() + 5))
    odds = interest * boost
    picks = rng.choice(len(odds), QUERIES, p=odds / odds.sum())
    rows = candidates[picks]

    curves = pool.cells.take(rows)
    inputs = context.inputs(curves, context.hints(pool.points[rows]), cell)
    endings = curves.values[:, RAW, -1]
    best = pool.losses[rows, grid.counts[cell] :].min(axis=1)
    outcomes = squash((np.array([endings, best]).T - context.anchor) / context.unit)
    # A tie is not a win.
    outcomes += (outcomes == 0) * rng.uniform(0.01, 0.08, outcomes.shape)

    bridge = Bridge(context, curves.values, cell, endings)
    to = rng.integers(cell + 1, max(grid.size - 1, cell + 2), QUERIES)
    before, latest, following = (
        bridge.to_state(curves.values[np.arange(QUERIES), RAW, np.maximum(to - back, 0)])
        for back in (2, 1, 0)
    )

    used, chosen = np.unique(inputs.chosen, return_inverse=True)
    padding = PEERS - inputs.chosen.shape[1]
    return {
        "own": inputs.own,
        "peers": inputs.peers[used],
        "chosen": np.hstack([chosen.reshape(inputs.chosen.shape), np.full((QUERIES, padding), -1)]),
        "pairs": np.concatenate(
            [inputs.pairs, np.zeros((QUERIES, padding, inputs.pairs.shape[2]))], axis=1
        ),
        "bases": inputs.bases,
        "outcomes": outcomes,
        "progress": bridge.progress(to, before, latest),
        "labels": np.array(
            [
                odds.mean() / boost[picks],
                wins[picks],
                following - latest,
                *np.array([[pool.by_best], [finished.any()], [n]]).repeat(QUERIES, axis=1),
                pool.cells.values[rows, BEST, cell] < context.anchor,
            ]
        ).T,
    }
