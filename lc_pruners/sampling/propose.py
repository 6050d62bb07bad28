"""Which point to try next: the untried one with the greatest expected improvement."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import islice

import numpy as np
from numpy.random import Generator

from lc_pruners.curves import Array
from lc_pruners.sampling.acquisition import Beliefs
from lc_pruners.sampling.space import Conditions, Mask, Space

# How many points are weighed: at random, then in each round of moves around the best so far.
RANDOM, ROUNDS = 100, (400, 150, 150, 100)
# Before there is a model, points come from this share of each range, around its middle. The very
# first is nearer still: it sets the bar, and users centre a range on their best guess.
START, FIRST = 0.6, 0.2
# How many of the latest points show which parameters are conditional, and where is crowded.
RECENT = 200


def propose(
    space: Space, tried: Array, pinned: Array, beliefs: Beliefs | None, rng: Generator
) -> Array:
    """A point that agrees with `pinned` wherever that is not NaN."""
    d, conditions = len(pinned), Conditions(tried[-RECENT:])
    if beliefs is None:
        others = space.features(tried[-RECENT:])
        units = _central(space, 20, START if len(tried) else FIRST, rng)
        rounds: Sequence[int] = ()

        def appeal(features: Array) -> Array:
            return ((features[:, None] - others) ** 2).sum(axis=2).min(axis=1, initial=np.inf)

    else:
        # The model has nothing to say about a parameter that no trial has had.
        drawn = space.from_unit(rng.random((1, d)))[0]
        pinned = np.where(np.isnan(pinned) & np.isnan(tried).all(axis=0), drawn, pinned)
        moves = _moves(space, space.to_unit(beliefs.leaders), ROUNDS[0], rng)
        units, rounds = np.concatenate([rng.random((RANDOM, d)), moves]), ROUNDS[1:]
        appeal = beliefs.log_worth

    def weighed(points: Array) -> Array:
        """With each one's worth in a last column."""
        points = np.where(np.isnan(pinned), points, pinned)
        return np.column_stack([points, appeal(space.features(conditions.apply(points)))])

    table = weighed(space.from_unit(units))
    for count in rounds:
        starts = space.to_unit(_best_first(table)[:5])
        table = np.concatenate([table, weighed(space.from_unit(_moves(space, starts, count, rng)))])
    candidates = _best_first(table)
    for is_new in _novelty_tests(space, tried):
        for point in filter(is_new, candidates):
            return point
        if untried := list(islice(filter(is_new, space.grid(pinned, rng)), RANDOM)):
            return _best_first(weighed(np.array(untried)))[0]
    return candidates[0]


def _best_first(table: Array) -> Array:
    return table[(-table[:, -1]).argsort(kind="stable"), :-1]


def _central(space: Space, count: int, width: float, rng: Generator) -> Array:
    units = rng.random((count, len(space.dimensions)))
    return np.where(space.categorical, units, 0.5 + width * (units - 0.5))


def _moves(space: Space, starts: Array, count: int, rng: Generator) -> Array:
    """Random moves of many sizes, each along some of the dimensions. The first starts get most."""
    d = starts.shape[1]
    units = starts[(len(starts) * rng.random(count) ** 2).astype(int)]
    moved = rng.random((count, d)) < rng.uniform(0.5 / d, min(1, 8 / d), (count, 1))
    steps = rng.standard_normal((count, d)) * 0.4 * 0.03 ** rng.random((count, 1)) ** 1.5
    afresh = np.isnan(units) | (moved & space.categorical & (rng.random((count, d)) < 0.5))
    return np.where(afresh, rng.random((count, d)), units + moved * steps * ~space.categorical)


def _novelty_tests(space: Space, tried: Array) -> list[Callable[[Array], bool]]:
    """A point repeats a trial if it agrees on all that the trial was asked for.

    The second test counts only whole trials, since a parameter may have been added later.
    """
    groups: dict[bytes, tuple[Mask, set[bytes]]] = {}
    for row, asked in zip(_rounded(space, tried), ~np.isnan(tried), strict=True):
        groups.setdefault(asked.tobytes(), (asked, set()))[1].add(row[asked].tobytes())

    def test(least: int) -> Callable[[Array], bool]:
        kinds = [(asked, rows) for asked, rows in groups.values() if asked.sum() >= least]
        return lambda point: (
            not any(_rounded(space, point)[a].tobytes() in rows for a, rows in kinds)
        )

    return [test(1), test(len(space.dimensions))]


def _rounded(space: Space, points: Array) -> Array:
    return space.to_unit(points).round(12) + 0.0
