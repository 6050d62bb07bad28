"""Where a search begins, when nothing is known but the parameters' names and ranges."""

from __future__ import annotations

import re

import numpy as np

from lc_pruners.curves import Array
from lc_pruners.sampling.space import Dimension, Space

# The words that mark a regulariser which is weakest at its low end. The second kind have other
# meanings too, which are seldom searched on a log scale.
PENALTIES = {"dropout", "drop", "smoothing", "noise", "weight_decay", "wd", "l1", "l2", "reg"}
LOG_PENALTIES = {"decay", "penalty", "lambda", "alpha", "eps", "epsilon"}
# The words that mark one which is weakest at its high end.
SHARES = {"subsample", "colsample", "fraction", "keep"}
# With one of these, a word such as "decay" or "drop" belongs to the learning rate's schedule.
SCHEDULE = {"lr", "learning", "schedule", "scheduler"}
# How far a regulariser starts from its weak end, as a share of its range.
WEAK = 0.15


def starting_point(space: Space) -> Array:
    """In the unit cube: the middle of each range, but with little regularisation.

    Users centre a range on their best guess. Too strong a regulariser stops all learning, though,
    while too weak a one only costs a little.
    """
    return np.array([_start(dimension) for dimension in space.dimensions])


def is_penalty(dimension: Dimension) -> bool:
    """Whether its name marks a regulariser that is weakest at its low end."""
    return _start(dimension) == WEAK


def _start(dimension: Dimension) -> float:
    words = set(re.findall(r"weight_decay|[a-z]+\d?", dimension.name.lower()))
    if dimension.step or dimension.low < 0 or words & SCHEDULE:
        return 0.5
    if words & SHARES:
        return 1 - WEAK
    if words & PENALTIES or (dimension.log and words & LOG_PENALTIES):
        return WEAK
    return 0.5
