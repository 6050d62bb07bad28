"""Where the optimum is believed to be: at the user's guesses, and at earlier studies' best."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from itertools import takewhile

import numpy as np
from numpy.random import Generator

from lc_pruners.curves import Array
from lc_pruners.sampling.regularisers import starting_point
from lc_pruners.sampling.surrogate import Surrogate
from lc_pruners.study.ledger import Run

# A study begins with the best trials of at most this many earlier ones.
MOST_EARLIER = 5
# The first draws around a guess lie within twice this share of each range. Each further trial
# adds half as much again.
RADIUS = 0.06
# The width of the prior around a guess, and how far off another category counts as being.
WIDTH, CATEGORY = 0.25, 0.35
# The prior's power is this over the number of trials. More holds on to a bad guess for longer.
CONFIDENCE = 1.0


def untried_best(surrogate: Surrogate) -> Array | None:
    """The next of the earlier studies' best points, with NaN for the parameters that it lacks."""
    if len(surrogate.tried) > MOST_EARLIER + 1:
        return None
    return next((point for point, run in _earlier_best(surrogate) if run is None), None)


def draw_near(surrogate: Surrogate, count: int, rng: Generator) -> Array | None:
    """Points of the unit cube around the best guess that has not failed, if there is one."""
    guesses, losses = _guesses(surrogate), surrogate.estimates[0]
    if not guesses:
        return None
    best = min(guesses, key=lambda run: one.median if (one := losses[run]) else np.inf)
    centre, radius = surrogate.space.to_unit(guesses[best]), RADIUS * (1 + len(surrogate.runs) / 2)
    shape, categorical = (count, len(centre)), surrogate.space.categorical
    near = 1 - abs(1 - abs(centre + radius * rng.uniform(-2, 2, shape) * ~categorical))
    afresh = np.isnan(centre) | (categorical & (rng.random(len(centre)) < 2 * radius))
    return np.where(afresh, rng.random(shape), near)


def prior(surrogate: Surrogate) -> Callable[[Array, Array], Array] | None:
    """A term of the acquisition, which fades as in πBO (Hvarfner et al. 2022).

    It also fades as the guesses fall behind the best trial.
    """
    if not (surrogate.has_model and (guesses := _guesses(surrogate))):
        return None
    space, model = surrogate.space, surrogate.models[0]
    centres = space.to_unit(np.array(list(guesses.values())))
    gaps = model.mean(surrogate.features(list(guesses))) - surrogate.means[:, 0].min()
    # With several objectives, a guess may be poor on the first and still on the front.
    gaps = gaps.clip(0) * (len(surrogate.models) == 1)
    power = CONFIDENCE / len(surrogate.runs) * np.exp(-gaps.min())

    def term(points: Array, x: Array) -> Array:
        offsets = np.nan_to_num(space.to_unit(points)[:, None] - centres)
        offsets = np.where(space.categorical, CATEGORY * (offsets != 0), offsets)
        return -power * (gaps + np.log1p((offsets / WIDTH) ** 2).sum(axis=2)).min(axis=1)

    return term


def _guesses(surrogate: Surrogate) -> dict[Run, Array]:
    """The trials that ran a guess and did not fail, each with the part that was guessed."""
    leading = takewhile(lambda run: run.given, surrogate.forecasters[0].ledger.runs.values())
    guesses = {run: np.array(surrogate.space.point(run.given)) for run in leading}
    guesses |= {run: point for point, run in _earlier_best(surrogate) if run}
    alive = {*surrogate.results, *(run for run in surrogate.runs if run.status == "running")}
    return {r: point for r, point in guesses.items() if r in alive and not np.isnan(point).all()}


def _earlier_best(surrogate: Surrogate) -> Iterator[tuple[Array, Run | None]]:
    """Each as near as this space allows, with the trial that has run it.

    Second comes the point at which a search without history begins, in case the history misleads.
    """
    space, first = surrogate.space, surrogate.tried[: 2 * MOST_EARLIER]
    tried = space.to_unit(surrogate.points(first))
    if not (bests := [space.point(study.best) for study in surrogate.earlier[:MOST_EARLIER]]):
        return
    start = np.where(space.categorical, np.nan, starting_point(space))
    for point in space.from_unit(np.insert(space.to_unit(np.array(bests)), 1, start, axis=0)):
        if not np.isnan(point).all():
            apart = np.sum(abs(tried - space.to_unit(point)) > 1e-5, axis=1)
            yield point, next((run for run, far in zip(first, apart, strict=True) if not far), None)
