"""The first trials of a search that has history or a guess."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from lc_pruners.curves import Array
from lc_pruners.sampling.guesses import guesses_of
from lc_pruners.sampling.matching import matching_point
from lc_pruners.sampling.regularisers import starting_point, unregularised
from lc_pruners.sampling.surrogate import Surrogate
from lc_pruners.study.ledger import Run

# A study with more trials than this is past its opening.
OPENING = 6
# It takes this many of them to refute the earlier best.
FEWEST = 3


def opening(surrogate: Surrogate, run: Run, pinned: Array) -> Array:
    """`pinned`, with its NaNs filled from the point that falls to this run, if any.

    Each point gets one trial. Where one range depends on another value, it may never be hit.
    """
    if len(tried := surrogate.tried) > OPENING:
        return pinned
    guessed = [r for r in tried if r.given]
    points = [x for x in _points(surrogate) if not _among(x, guessed, surrogate)]
    untried = [_filled(pinned, x) for x in points if not _among(x, tried, surrogate)]
    untried = [x for x in untried if not _among(x, tried, surrogate)]
    before = sum(not r.given and r.number < run.number for r in tried)
    place = _planning_before(surrogate, run)
    return untried[place] if before < len(points) and place < len(untried) else pinned


def unless_misled(surrogate: Surrogate) -> Surrogate:
    """If the earlier best did worse than most of the opening, without the studies that liked it.

    That trial goes too. A model would blame all of its values, and shun the good ones among them.
    """
    if not (surrogate.earlier and surrogate.has_model):
        return surrogate
    runs, y, _ = surrogate.targets[0]
    early = {r: one for r, one in zip(runs, y, strict=True) if r in surrogate.tried[:OPENING]}
    best = _points(surrogate)[0]
    run = next((r for r in early if not r.given and _among(best, [r], surrogate)), None)
    if run is None or len(early) < FEWEST or early[run] <= np.median([*early.values()]):
        return surrogate
    others = [s for s in surrogate.earlier if s.scores(surrogate.space, best[None])[0] > 0]
    return surrogate.without(run, earlier=others)


def _points(surrogate: Surrogate) -> Array:
    """The earlier best or else the first guess unregularised, then the usual start in case.

    Other earlier bests tend to be near ties, which cost a whole run and teach little.
    """
    space = surrogate.space
    if surrogate.earlier:
        first = space.to_unit(_earlier_best(surrogate))
    elif guesses := list(guesses_of(surrogate).values()):
        first = unregularised(space, space.to_unit(guesses[0]))
    else:
        return np.zeros((0, len(space.dimensions)))
    start = np.where(space.categorical, np.nan, starting_point(space))
    return space.from_unit(np.array([first, start]))


def _earlier_best(surrogate: Surrogate) -> Array:
    """The first study's. The others only give the values that it lacks."""
    best = np.full(len(surrogate.space.dimensions), np.nan)
    for study in surrogate.earlier:
        best = _filled(best, matching_point(surrogate.space, study.best))
        if not np.isnan(best).any():
            break
    return best


def _filled(point: Array, others: Array) -> Array:
    return np.where(np.isnan(point), others, point)


def _among(point: Array, runs: Sequence[Run], surrogate: Surrogate) -> bool:
    """Whether one of these trials agrees with `point` wherever both have a value."""
    space = surrogate.space
    within = surrogate.points(runs).clip(space.low, space.high)
    apart = abs(space.to_unit(within) - space.to_unit(point)) > 1e-5
    return bool(np.isnan(point).all() or (~apart.any(axis=1)).any())


def _planning_before(surrogate: Surrogate, run: Run) -> int:
    """How many earlier trials other workers are still planning. The first points are theirs.

    One that has no plan by the time a later trial ends may have been killed, and so holds none.
    """
    ended = max((r.number for r in surrogate.tried if r.status != "running"), default=-1)
    running = surrogate.forecasters[0].ledger.running.values()
    unplanned = (r for r in running if not (r.given or r.params or r.planned))
    return sum(ended < r.number < run.number for r in unplanned)
