"""Which point to try next: the untried one with the greatest acquisition."""

from __future__ import annotations

from collections.abc import Callable
from itertools import islice

import numpy as np
from numpy.random import Generator

from lc_pruners.curves import Array
from lc_pruners.sampling.acquisition import log_acquisition
from lc_pruners.sampling.roles import starting_point
from lc_pruners.sampling.space import DIGITS, Conditions, Mask, Space
from lc_pruners.sampling.surrogate import Surrogate
from lc_pruners.study.dominance import on_front

# How many points are weighed: at random, then in each round of moves around the best so far.
RANDOM, ROUNDS = 150, [250, 100, 100, 100, 100]
# This share of those moves go to an end of the range, where the acquisition often peaks.
TO_AN_END = 0.25
# How many of the best trials those moves set out from.
LEADERS = 4
# Before there is a model, this many random points are weighed. More would crowd the corners.
START = 20
# The very first runs to its end and sets the first bar. It comes from this share of each range,
# around the starting point.
FIRST = 0.2
# How many of the latest points show which parameters are conditional.
RECENT = 200
# About as many significant digits as tell two points apart.
MOST_DIGITS = 12


def propose(
    surrogate: Surrogate, tried: Array, pinned: Array, rng: Generator
) -> tuple[Array, bool]:
    """A point that agrees with `pinned` where that is not NaN, and whether it has been tried."""
    space, d, conditions = surrogate.space, len(pinned), Conditions(tried[-RECENT:])
    acquisition = log_acquisition(surrogate)
    if surrogate.has_model:
        # The model has nothing to say about a parameter that no trial has had.
        drawn = space.from_unit(rng.random((1, d)))[0]
        pinned = np.where(np.isnan(pinned) & np.isnan(tried).all(axis=0), drawn, pinned)
        moves = _moves(space, space.to_unit(_leaders(surrogate, rng)), ROUNDS[0], rng)
        units, rounds = np.concatenate([rng.random((RANDOM, d)), moves]), ROUNDS[1:]
    else:
        units, rounds = rng.random((START, d)), []
        if not len(tried):
            units = np.where(
                space.categorical, units, starting_point(space) + FIRST * (units - 0.5)
            )

    def weighed(points: Array) -> Array:
        """With each one's log acquisition in a last column."""
        points = np.where(np.isnan(pinned), points, pinned)
        return np.column_stack([points, acquisition(conditions.apply(points))])

    table = weighed(space.from_unit(units))
    for count in rounds:
        starts = space.to_unit(_best_first(table)[:5])
        table = np.concatenate([table, weighed(space.from_unit(_moves(space, starts, count, rng)))])
    candidates = _best_first(table)
    for is_new in _novelty_tests(space, tried, conditions):
        for point in filter(is_new, candidates):
            return _shortest(space, point, pinned, is_new), False
        if untried := list(islice(filter(is_new, space.grid(pinned, rng)), RANDOM)):
            point = _best_first(weighed(np.array(untried)))[0]
            return _shortest(space, point, pinned, is_new), False
    return candidates[0], True


def _shortest(space: Space, point: Array, pinned: Array, is_new: Callable[[Array], bool]) -> Array:
    """The point, with as few digits as tell it from every trial."""
    for digits in range(DIGITS, MOST_DIGITS):
        rounded = np.where(np.isnan(pinned), space.rounded(point, digits), point)
        if is_new(rounded):
            return rounded
    return point


def _best_first(table: Array) -> Array:
    return table[(-table[:, -1]).argsort(kind="stable"), :-1]


def _leaders(surrogate: Surrogate, rng: Generator) -> Array:
    """The points of the best trials; with several objectives, of the front in any order."""
    means, usable = surrogate.means, surrogate.usable
    if means.shape[1] == 1:
        rows = np.lexsort([means[:, 0], ~usable])[:LEADERS]
    else:
        front = np.flatnonzero(usable)[on_front(means[usable])]
        rows = rng.permutation(front if len(front) else len(means))
    return surrogate.points(surrogate.known)[rows]


def _moves(space: Space, starts: Array, count: int, rng: Generator) -> Array:
    """Random moves of many sizes, each along some of the dimensions. The first starts get most."""
    d = starts.shape[1]
    units = starts[(len(starts) * rng.random(count) ** 2).astype(int)]
    moved = rng.random((count, d)) < rng.uniform(0.5 / d, min(1, 8 / d), (count, 1))
    steps = rng.standard_normal((count, d)) * 0.4 * 0.03 ** rng.random((count, 1)) ** 1.5
    steps = np.where(rng.random((count, d)) < TO_AN_END, np.sign(steps), steps)
    afresh = np.isnan(units) | (moved & space.categorical & (rng.random((count, d)) < 0.5))
    return np.where(afresh, rng.random((count, d)), units + moved * steps * ~space.categorical)


def _novelty_tests(
    space: Space, tried: Array, conditions: Conditions
) -> list[Callable[[Array], bool]]:
    """A point repeats a trial if it agrees on all that the trial was asked for.

    The second test wants a trial with just its parameters, since one may have been added later.
    """
    groups: dict[bytes, tuple[Mask, set[bytes]]] = {}
    for row, asked in zip(_rounded(space, tried), ~np.isnan(tried), strict=True):
        groups.setdefault(asked.tobytes(), (asked, set()))[1].add(row[asked].tobytes())
    kinds = [(asked, rows) for asked, rows in groups.values() if asked.any()]

    def unlike_any(point: Array) -> bool:
        point = _rounded(space, point)
        return not any(point[asked].tobytes() in rows for asked, rows in kinds)

    def unlike_whole(point: Array) -> bool:
        asked = ~np.isnan(conditions.apply(point[None])[0])
        rows = groups.get(asked.tobytes(), (asked, ()))[1]
        return _rounded(space, point)[asked].tobytes() not in rows

    return [unlike_any, unlike_whole]


def _rounded(space: Space, points: Array) -> Array:
    return space.to_unit(points).round(12) + 0.0
