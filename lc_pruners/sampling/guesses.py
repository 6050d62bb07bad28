"""Where the optimum is believed to be: at the user's guesses, and at earlier studies' best."""

from __future__ import annotations

from collections.abc import Callable
from itertools import takewhile

import numpy as np
from numpy.random import Generator

from lc_pruners.curves import Array
from lc_pruners.sampling.regularisers import starting_point
from lc_pruners.sampling.space import Space
from lc_pruners.sampling.surrogate import Surrogate
from lc_pruners.study.ledger import Run

# A study with more trials than this is past its opening.
OPENING = 6
# The first draws around a guess lie within twice this share of each range. Each further trial
# adds half as much again.
RADIUS = 0.06
# The width of the prior around a guess, and how far off another category counts as being.
WIDTH, CATEGORY = 0.25, 0.35
# The prior's power is this over the number of trials. More holds on to a bad guess for longer.
CONFIDENCE = 1.0


def opening(surrogate: Surrogate, ahead: int) -> Array | None:
    """The earlier studies' best point; then the usual first one, in case that or a guess misleads.

    Each is as near as this space allows, with NaN for the parameters that it leaves open. Other
    earlier bests are not run: they tend to be near ties, which cost a whole run and teach little.
    The first untried ones are left to the `ahead` trials that other workers are still planning.
    """
    if len(surrogate.tried) > OPENING or not (surrogate.earlier or _guesses(surrogate)):
        return None
    space = surrogate.space
    bests = (space.to_unit(np.array([space.point(one.best)])) for one in surrogate.earlier[:1])
    points = [*(space.from_unit(units)[0] for units in bests), _usual_start(space)]
    untried = [x for x in points if not (np.isnan(x).all() or _trial_at(surrogate, x))]
    return untried[ahead] if ahead < len(untried) else None


def draw_near(surrogate: Surrogate, count: int, rng: Generator) -> Array | None:
    """Points of the unit cube around the best guess that still stands, if there is one."""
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
    """The trials that ran a guess, each with the part that was guessed.

    One that failed is left out. So is one that lost to the usual start, which knows nothing.
    """
    space, losses = surrogate.space, surrogate.estimates[0]
    leading = takewhile(lambda run: run.given, surrogate.forecasters[0].ledger.runs.values())
    guesses = {run: np.array(space.point(run.given)) for run in leading}
    alive = {*surrogate.results, *(run for run in surrogate.runs if run.status == "running")}
    start = guesses and len(surrogate.estimates) == 1 and _trial_at(surrogate, _usual_start(space))
    if start and start.feasible and (bar := losses.get(start)):
        alive -= {run for run in guesses if (own := losses.get(run)) and own.low > bar.median}
    return {r: point for r, point in guesses.items() if r in alive and not np.isnan(point).all()}


def _usual_start(space: Space) -> Array:
    return space.from_unit(np.where(space.categorical, np.nan, starting_point(space))[None])[0]


def _trial_at(surrogate: Surrogate, point: Array) -> Run | None:
    """The trial of the opening that agrees with `point` wherever both have a value."""
    space, first = surrogate.space, surrogate.tried[: OPENING + 1]
    apart = abs(space.to_unit(surrogate.points(first)) - space.to_unit(point)) > 1e-5
    return next((run for run, far in zip(first, apart, strict=True) if not far.any()), None)
