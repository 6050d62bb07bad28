"""The first trials: the earlier best or a guess, or else a sweep of the learning rate."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from lc_pruners.curves import Array
from lc_pruners.sampling.guesses import guesses_of
from lc_pruners.sampling.matching import matching_point
from lc_pruners.sampling.roles import rates, starting_point
from lc_pruners.sampling.space import Space
from lc_pruners.sampling.surrogate import Surrogate
from lc_pruners.sampling.targets import has_result
from lc_pruners.study.run import Run

# A study with more trials than this is past its opening.
OPENING = 6
# It takes this many of them to refute the earlier best.
FEWEST = 3
# With neither, the trials after the first differ from it in the learning rate alone, which takes
# these places in its range. The last two are only for workers that would have no result to go by.
SWEEP = (0.72, 0.28, 0.9, 0.1)
SWEEP_IN_TURN = 2


def opening(surrogate: Surrogate, pinned: Array) -> Array:
    """`pinned`, with its NaNs filled from the point that falls to the next trial, if any.

    Each point gets one trial. Where one range depends on another value, it may never be hit.
    """
    tried = surrogate.tried
    if len(tried) > OPENING:
        return pinned
    guessed = [r for r in tried if r.given]
    if not (guessed or surrogate.earlier):
        return _sweep(surrogate, pinned)
    points = [x for x in _points(surrogate) if not _among(x, guessed, surrogate)]
    untried = [_filled(pinned, x) for x in points if not _among(x, tried, surrogate)]
    untried = [x for x in untried if not _among(x, tried, surrogate)]
    before = sum(not run.given for run in tried)
    return untried[0] if untried and before < len(points) else pinned


def unless_misled(surrogate: Surrogate) -> Surrogate:
    """If the earlier best did worse than most of the opening, without the studies that liked it.

    That trial goes too. A model would blame all of its values, and shun the good ones among them.
    """
    if not (surrogate.earlier and surrogate.has_model):
        return surrogate
    runs, y, *_ = surrogate.targets[0]
    early = {r: one for r, one in zip(runs, y, strict=True) if r in surrogate.tried[:OPENING]}
    best = _points(surrogate)[0]
    run = next((r for r in early if not r.given and _among(best, [r], surrogate)), None)
    if run is None or len(early) < FEWEST or early[run] <= np.median([*early.values()]):
        return surrogate
    others = [s for s in surrogate.earlier if s.scores(surrogate.space, best[None])[0] > 0]
    return surrogate.without(run, earlier=others)


def _sweep(surrogate: Surrogate, pinned: Array) -> Array:
    space, tried = surrogate.space, surrogate.tried
    is_rate = rates(space)
    any_running = any(run.status == "running" for run in tried)
    places = SWEEP if any_running else SWEEP[:SWEEP_IN_TURN]
    if not (is_rate.any() and 1 <= len(tried) <= len(places)):
        return pinned
    if not _is_worth_varying(tried[0], surrogate):
        return pinned
    first = space.to_unit(surrogate.points(tried[:1]))
    units = np.where(is_rate, places[len(tried) - 1], first)
    point = _filled(pinned, space.rounded(space.from_unit(units)[0]))
    # A range of few steps may have no other value there.
    return pinned if _among(point, tried, surrogate) else point


def _is_worth_varying(run: Run, surrogate: Surrogate) -> bool:
    """Not if it failed or broke a constraint, since its other values may be to blame."""
    if run.status == "running":
        return True
    return run.feasible and has_result(surrogate.estimates[0].get(run))


def _points(surrogate: Surrogate) -> Array:
    """The earlier best, then the usual start in case it or a guess is wrong.

    Other earlier bests tend to be near ties, which cost a whole run and teach little.
    """
    space, guesses = surrogate.space, guesses_of(surrogate)
    usual = as_guessed = starting_point(space)
    for guess in guesses.values():
        # A name never overrules a guess, so the guess's regularisers are tried first.
        as_guessed = np.where((usual == 0.5) | np.isnan(guess), as_guessed, space.to_unit(guess))
    if surrogate.earlier:
        return np.array([space.nearest(_earlier_best(surrogate)), _start_at(as_guessed, space)])
    if not guesses:
        return np.zeros((0, len(space.dimensions)))
    starts = [usual] if np.array_equal(as_guessed, usual) else [as_guessed, usual]
    return np.array([_start_at(units, space) for units in starts])


def _start_at(units: Array, space: Space) -> Array:
    """A category has no middle, and is left open."""
    return space.rounded(space.from_unit(np.where(space.categorical, np.nan, units)[None])[0])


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
