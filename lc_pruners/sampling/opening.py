"""The first trials of a search that has history or a guess."""

from __future__ import annotations

import numpy as np

from lc_pruners.curves import Array
from lc_pruners.sampling.guesses import guesses_of
from lc_pruners.sampling.matching import matching_point
from lc_pruners.sampling.regularisers import starting_point, unregularised
from lc_pruners.sampling.surrogate import Surrogate
from lc_pruners.study.ledger import Run

# A study with more trials than this is past its opening.
OPENING = 6


def opening(surrogate: Surrogate, run: Run, pinned: Array) -> Array:
    """`pinned`, with its NaNs filled from the point that falls to this run, if any."""

    def filled(point: Array) -> Array:
        return np.where(np.isnan(pinned), point, pinned)

    if len(surrogate.tried) <= OPENING:
        untried = [
            x
            for x in _points(surrogate)
            if not (_tried(surrogate, x) or _tried(surrogate, filled(x)))
        ]
        if (place := _planning_before(surrogate, run)) < len(untried):
            return filled(untried[place])
    return pinned


def _points(surrogate: Surrogate) -> Array:
    """The earlier best or else the first guess unregularised, then the usual start in case.

    Other earlier bests tend to be near ties, which cost a whole run and teach little.
    """
    space = surrogate.space
    if surrogate.earlier:
        first = space.to_unit(matching_point(space, surrogate.earlier[0].best))
    elif guesses := list(guesses_of(surrogate).values()):
        first = unregularised(space, space.to_unit(guesses[0]))
    else:
        return np.zeros((0, len(space.dimensions)))
    start = np.where(space.categorical, np.nan, starting_point(space))
    return space.from_unit(np.array([first, start]))


def _tried(surrogate: Surrogate, point: Array) -> bool:
    """Whether some trial agrees with `point` wherever both have a value."""
    space = surrogate.space
    apart = abs(space.to_unit(surrogate.points(surrogate.tried)) - space.to_unit(point)) > 1e-5
    return bool(np.isnan(point).all() or (~apart.any(axis=1)).any())


def _planning_before(surrogate: Surrogate, run: Run) -> int:
    """How many earlier trials other workers are still planning. The first points are theirs.

    One that has no plan by the time a later trial ends may have been killed, and so holds none.
    """
    ended = max((r.number for r in surrogate.tried if r.status != "running"), default=-1)
    running = surrogate.forecasters[0].ledger.running.values()
    unplanned = (r for r in running if not (r.given or r.params or r.planned))
    return sum(ended < r.number < run.number for r in unplanned)
