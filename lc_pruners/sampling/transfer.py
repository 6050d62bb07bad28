"""How far earlier studies are trusted, and which points they rule out."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from scipy.special import ndtr

from lc_pruners.curves import Array
from lc_pruners.sampling.surrogate import Surrogate

# An earlier study is credited with this correlation, as if that many trials had shown it.
CREDIT, CREDIT_TRIALS = 0.7, 3
# Points are ruled out beyond this normal score, a little worse than an earlier study's median
# trial. The second is the width of that edge.
POOR, EDGE = 0.2, 0.15
# Trust up to the first of these is what chance gives, and rules nothing out. Beyond it, the log of
# the acquisition falls by the second for each unit. An unbounded fall would keep the search from
# the very trials that could show the history to be wrong.
CHANCE, STRENGTH = 0.25, 12.0


def trust(surrogate: Surrogate) -> Array:
    """Each earlier study's weight, from how it orders this one's trials. Their sum is under 1.

    As in a ranking-weighted ensemble (Feurer et al. 2018), one that orders them wrongly gets none.
    """
    runs, y, *_ = surrogate.targets[0]
    table = np.column_stack([y, _scores(surrogate, surrogate.points(runs)).round(9)])
    ranks = np.sign(table[:, None] - table).sum(axis=1)
    ranks /= np.linalg.norm(ranks, axis=0) + 1e-9
    seen = len(y) * ranks[:, 0] @ ranks[:, 1:]
    correlation = ((seen + CREDIT_TRIALS * CREDIT) / (len(y) + CREDIT_TRIALS)).clip(0)
    return correlation**3 / (correlation @ correlation + 1e-3)


def good_in_history(surrogate: Surrogate) -> Callable[[Array, Array], Array] | None:
    """A term of the acquisition, which keeps trials from where trusted studies did poorly.

    It is flat elsewhere, as related tasks agree more on what fails than on what is best.
    """
    if not (surrogate.earlier and surrogate.has_model):
        return None
    weights = trust(surrogate)
    if (total := weights.sum()) <= CHANCE:
        return None

    def term(points: Array, x: Array) -> Array:
        score = _scores(surrogate, points) @ weights / total
        return -STRENGTH * (total - CHANCE) * ndtr((score - POOR) / EDGE)

    return term


def _scores(surrogate: Surrogate, points: Array) -> Array:
    return np.column_stack([study.scores(surrogate.space, points) for study in surrogate.earlier])
