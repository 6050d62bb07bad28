"""What a parameter is for, as far as its name says. A role is a prior, which data can overrule."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from lc_pruners.curves import Array
from lc_pruners.sampling.space import Dimension, Mask, Space


class Role(NamedTuple):
    """What is expected of a parameter before any trial.

    Attributes:
        start: Where in its range a search begins, from 0 to 1.
        weight: How much it matters, beside 1 for a parameter with no role.
    """

    start: float
    weight: float


# Users centre a range on their best guess.
PLAIN = Role(start=0.5, weight=1.0)
RATE = Role(start=0.5, weight=1.7)
# Too strong a regulariser stops all learning, while too weak a one costs only a little. A penalty
# is weakest at its low end, and a share of the data at its high end.
PENALTY = Role(start=0.15, weight=1.0)
SHARE = Role(start=0.85, weight=1.0)

_RATE = r"lr0?|learning ?rate|step ?size|eta|^rate$"
_OF_A_RATE = r"ratio|decay|drop|gamma|factor|mult\w*|patience|steps?|min|final|end"
# The first pattern that fits a name's words decides. The second column says which ranges it is
# for, since some words have other meanings too, such as a layer's width "l1" or LoRA's "alpha".
NAMES = (
    (rf"({_RATE})( .*)? ({_OF_A_RATE})", "any", PLAIN),
    (rf"(min|final|end) ({_RATE})", "any", PLAIN),
    (_RATE, "any", RATE),
    (r"schedule|scheduler", "any", PLAIN),
    (r"subsample|colsample|fraction|keep", "any", SHARE),
    (r"dropout|drop|smoothing|noise|weight decay|wd", "any", PENALTY),
    (r"l1|l2|reg", "float", PENALTY),
    (r"decay|penalty|lambda|alpha|eps|epsilon", "log", PENALTY),
)
# A search starts no nearer to the end of a stepped range than this many steps. The last step may
# switch a thing off.
INNERMOST = 1.5


def role_of(dimension: Dimension) -> Role:
    if dimension.choices:
        return PLAIN
    role = _named_role(str(dimension.name), dimension.log, isinstance(dimension.step, int))
    if role is not RATE and dimension.low < 0:
        # Neither end is known to be the weak one.
        return PLAIN
    return role


def starting_point(space: Space) -> Array:
    """In the unit cube: the middle of each range, but with little regularisation."""
    starts = np.array([role_of(dimension).start for dimension in space.dimensions])
    margins = np.array([min(0.5, INNERMOST / dimension.size) for dimension in space.dimensions])
    return starts.clip(margins, 1 - margins)


def rates(space: Space) -> Mask:
    """Which dimensions are learning rates."""
    return np.array([role_of(dimension) is RATE for dimension in space.dimensions])


def weights(space: Space) -> Array:
    """How much each dimension is expected to matter. Their mean square is 1."""
    own = np.array([role_of(dimension).weight for dimension in space.dimensions])
    return own / np.sqrt((own**2).mean())


@lru_cache(maxsize=1024)
def _named_role(name: str, log: bool, whole: bool) -> Role:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    words = " ".join(re.findall(r"[a-z]+\d*", spaced.lower()))
    fits = {"any": True, "float": not whole, "log": log and not whole}
    for pattern, ranges, role in NAMES:
        if fits[ranges] and re.search(rf"\b({pattern})\b", words):
            return role
    return PLAIN
