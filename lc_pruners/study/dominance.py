"""The geometry of Pareto fronts. Points are rows of losses."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lc_pruners.curves import Array


def on_front(points: Array) -> NDArray[np.intp]:
    """The rows that no other is at least as good as on every loss; of equal rows, the first."""
    front, left = [], np.lexsort(points.T)
    while len(left):
        front.append(left[0])
        left = left[(points[left] < points[left[0]]).any(axis=1)]
    return np.sort(np.array(front, np.intp))


class Region(NamedTuple):
    """What no point dominates, below `limit`, as boxes that do not overlap.

    Attributes:
        levels: For each loss, the values at which a box may begin or end.
        low: Each box's lower corner, as places in `levels`.
        high: Its upper corner, which it does not include.
    """

    levels: list[Array]
    low: NDArray[np.intp]
    high: NDArray[np.intp]

    @classmethod
    def left_by(cls, points: Array, limit: Array) -> Region:
        points = points[(points < limit).all(axis=1)]
        levels = [np.unique([-np.inf, *points[:, j], top]) for j, top in enumerate(limit)]
        places = np.array([levels[j].searchsorted(points[:, j]) for j in range(len(limit))]).T
        high = np.array([[len(level) - 1 for level in levels]])
        low = 0 * high
        for point in places[np.lexsort(places.T)]:
            hit = (high > point).all(axis=1)
            pieces, rest, top = [(low[~hit], high[~hit])], low[hit], high[hit]
            for j in reversed(range(len(point))):
                below = rest[:, j] < point[j]
                pieces.append((rest[below], top[below]))
                pieces[-1][1][:, j] = point[j]
                rest[:, j] = np.maximum(rest[:, j], point[j])
            low, high = (np.concatenate(corners) for corners in zip(*pieces, strict=True))
        return cls(levels, low, high)

    def measure(self, below: Sequence[Callable[[Array], Array]]) -> Array:
        """Its size under a product measure. `below[j](levels)` is the mass under each level.

        With distribution functions, that is the chance of being undominated. With expected
        improvements, it is the expected gain in hypervolume. Leading axes are kept.
        """
        size = np.ones(len(self.low))
        for j, (mass, levels) in enumerate(zip(below, self.levels, strict=True)):
            inner = mass(levels[1:])
            under = np.concatenate([0 * inner[..., :1], inner], axis=-1)
            size = size * np.maximum(under[..., self.high[:, j]] - under[..., self.low[:, j]], 0)
        return size.sum(axis=-1)
