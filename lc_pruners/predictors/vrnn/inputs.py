"""What the network reads of a curve: a dozen checkpoints, and a few numbers at each."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from lc_pruners.curves import Array
from lc_pruners.predictors.frame import KNOTS, LARGEST_STATE, MOVES, Frame

# The network is told the time by triangular bumps that peak at these positions.
BUMPS = np.linspace(0, 1, 7)
N_INPUTS = 11 + len(BUMPS)


def checkpoints(positions: Array, anchor: float) -> NDArray[np.int64]:
    """Indices of the first and last reports, and of those a whole number of moves from `anchor`."""
    width = max(1, positions[-1]) / MOVES
    wanted = np.arange(anchor % width, positions[-1] - width / 2, width)
    nearest = np.interp(wanted, positions, np.arange(len(positions))).round()
    return np.unique(np.r_[0, nearest, len(positions) - 1]).astype(np.int64)


def clock_of(frame: Frame, positions: Array) -> Array:
    """For each move between positions, the inputs that do not depend on the run's values.

    The first is the move's length, and the second how far runs usually move there.
    """
    lengths = np.clip(MOVES * np.diff(positions), 0.05, 3)
    places = np.minimum(positions, 1)
    usual = np.diff(np.interp(places, KNOTS, frame.usual)).clip(-2, 2)
    bumps = np.maximum(1 - np.abs(places[1:, None] - BUMPS) / BUMPS[1], 0)
    # The spare column keeps the inputs where saved networks expect them.
    first, spare = np.arange(len(lengths)) == 0, np.zeros(len(lengths))
    return np.column_stack([lengths, usual, _magnify(usual), first, spare, places[1:], bumps])


def slopes_of(states: Array, clock: Array) -> Array:
    """The slope on the way to each state; zero at the first."""
    return np.r_[0, np.diff(states) / clock[: len(states) - 1, 0]]


def inputs(clock: Array, states: Array, slopes: Array) -> Array:
    """What the network reads before each move.

    The first two columns are guesses at the move: if the slope holds, and if it is the usual one.
    """
    states, slopes = (np.clip(x, -LARGEST_STATE, LARGEST_STATE) for x in (states, slopes))
    guesses = [np.clip(slopes * clock[:, 0], -2, 2), clock[:, 1]]
    level = [states / 2, np.tanh(2 * states)]
    pace = [_magnify(slopes), np.log(np.abs(slopes) + 1e-3) / 3 + 1]
    return np.column_stack([*guesses, *level, *pace, clock[:, 0], clock[:, 2:]])


def _magnify(moves: Array) -> Array:
    """Moves span orders of magnitude; this brings the small ones into view."""
    return np.arcsinh(50 * moves) / 3
