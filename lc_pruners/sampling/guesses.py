"""The user's guesses, as a prior on where the optimum is (πBO, Hvarfner et al. 2022)."""

from __future__ import annotations

from collections.abc import Callable
from itertools import takewhile

import numpy as np

from lc_pruners.curves import Array
from lc_pruners.sampling.surrogate import Surrogate
from lc_pruners.study.run import Run

# The width of the prior around a guess, and how far off another category counts as being.
WIDTH, CATEGORY = 0.25, 0.35
# The prior's power until there is a model, and then this over the number of trials. More holds on
# to a bad guess for longer.
CONFIDENCE = 1.0


def guesses_of(surrogate: Surrogate) -> dict[Run, Array]:
    """The trials that ran a guess and have not failed, each with the part that was guessed."""
    leading = takewhile(lambda run: run.given, surrogate.forecasters[0].ledger.runs.values())
    guesses = {run: np.array(surrogate.space.point(run.given)) for run in leading}
    alive = {*surrogate.results, *(run for run in surrogate.runs if run.status == "running")}
    return {r: point for r, point in guesses.items() if r in alive and not np.isnan(point).all()}


def near_a_guess(surrogate: Surrogate) -> Callable[[Array, Array], Array] | None:
    """A term of the acquisition. It fades as trials add up, and as they beat the guesses."""
    if not (guesses := guesses_of(surrogate)):
        return None
    space, gaps, power = surrogate.space, np.zeros(len(guesses)), CONFIDENCE
    centres = space.to_unit(np.array(list(guesses.values())))
    if surrogate.has_model:
        # With several objectives, a guess may be poor on the first and still on the front.
        if len(surrogate.models) == 1:
            means = surrogate.models[0].mean(surrogate.features(list(guesses)))
            gaps = (means - surrogate.means.min()).clip(0)
        power *= np.exp(-gaps.min()) / len(surrogate.runs)

    def term(points: Array, x: Array) -> Array:
        offsets = np.nan_to_num(space.to_unit(points)[:, None] - centres)
        offsets = np.where(space.categorical, CATEGORY * (offsets != 0), offsets)
        return -power * (gaps + np.log1p((offsets / WIDTH) ** 2).sum(axis=2)).min(axis=1)

    return term
