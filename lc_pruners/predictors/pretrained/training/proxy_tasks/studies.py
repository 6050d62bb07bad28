"""Studies drawn from the runs of a proxy task, as training examples."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from numpy.random import Generator

from lc_pruners.predictors.pretrained.grid import Indices
from lc_pruners.predictors.pretrained.training.draws import Array
from lc_pruners.predictors.pretrained.training.proxy_tasks.table import Table
from lc_pruners.predictors.pretrained.training.simulation import (
    CANDIDATES,
    STUDIES,
    Examples,
    Pool,
    disguise,
    draw_horizon,
    study_examples,
)

# Training a task's runs is the costly part, so they are looked at in this many ways.
VIEWS = 10
MOST_TRIALS = 100


def proxy_examples(seed: int) -> Iterator[Examples]:
    """All the examples of one task."""
    table, rng = Table.train(seed), np.random.default_rng([seed, 4])
    for _ in range(VIEWS):
        runs, by_best = table.view(rng)
        horizon = draw_horizon(runs, rng)
        pool = Pool.of(runs, table.points @ disguise(table.points.shape[1], rng), by_best, horizon)
        for _ in range(STUDIES):
            yield from study_examples(pool, *_trials(table, pool, rng), rng)


def _trials(table: Table, pool: Pool, rng: Generator) -> tuple[Indices, Indices]:
    """Those of a study so far, and those that could come next."""
    small = rng.random() < 0.6
    size = int((MOST_TRIALS + 1) ** rng.random() if small else rng.integers(MOST_TRIALS) + 1)
    order, count = rng.permutation(len(table.points)), CANDIDATES
    if size > 10 and rng.random() < 0.3:
        _close_in(order, table.points, pool.cells.values[:, pool.judged, -1], rng)
        count //= 4
    return order[:size], order[size : size + count]


def _close_in(order: Indices, points: Array, scores: Array, rng: Generator) -> None:
    """After ten random rows, bring forward those near the best so far, in growing rounds."""
    done = 10
    while done < len(order):
        good = points[order[scores[order[:done]].argsort()[:3]]]
        distance = ((points[order[done:], None] - good) ** 2).sum(axis=2).min(axis=1)
        order[done:] = order[done:][(distance * rng.lognormal(0, 0.5, len(distance))).argsort()]
        done *= 2
