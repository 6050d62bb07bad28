"""The values that a metric can take, and rollouts that keep to them."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable
from functools import cached_property

import numpy as np

from lc_pruners._checks import as_number
from lc_pruners.curves import SIGNS, Array, Direction, JudgeBy, Trace
from lc_pruners.forecast import Rollouts

Bounds = tuple[float, float]
UNBOUNDED = -math.inf, math.inf
# Only its name tells a percentage from a reward, or a small reward from a share.
PERCENTAGE = re.compile(r"acc|auc|dice|f1|iou|map|percent|precision|recall|top.?\d|%", re.I)
REWARD = re.compile(r"rew|return", re.I)


def _range(traces: Iterable[Trace], direction: Direction) -> Bounds:
    """The lowest and the highest of the reports."""
    values = SIGNS[direction] * np.concatenate([trace.losses for trace in traces])
    return float(values.min()), float(values.max())


def bounds_for(
    traces: Iterable[Trace], direction: Direction, given: object = None, metric: str | None = None
) -> Bounds:
    """The bounds given, checked against the reports; by default, those that they make plain."""
    seen = _range(traces, direction)
    return _infer(seen, direction, metric) if given is None else _checked(given, seen)


def customary_bounds(lowest: float, highest: float) -> Bounds:
    """Of a study's metric: a share, a percentage, or a value of one sign, if all reports fit."""
    if lowest < 0 and highest <= 0:
        return -customary_bounds(-highest, -lowest)[1], 0.0
    if lowest < 0:
        return UNBOUNDED
    return 0.0, 1.0 if highest <= 1 else 100.0 if 50 < highest <= 100 else math.inf


def _infer(seen: Bounds, direction: Direction, metric: str | None) -> Bounds:
    """A loss that was never negative stays so, and a score that looks like a share is one."""
    if seen[0] < 0 or REWARD.search(metric or ""):
        return UNBOUNDED
    if direction == "minimize":
        return 0.0, math.inf
    if seen[1] <= 1:
        return 0.0, 1.0
    return (0.0, 100.0) if seen[1] <= 100 and PERCENTAGE.search(metric or "") else UNBOUNDED


def _checked(bounds: object, seen: Bounds) -> Bounds:
    """The user's pair, with infinity for None."""
    low = high = math.nan
    if isinstance(bounds, tuple | list) and len(bounds) == 2:
        low, high = (UNBOUNDED[i] if b is None else as_number(b) for i, b in enumerate(bounds))
    if not low < high:
        raise ValueError(f"bounds must be a lowest value, then a higher one; got {bounds!r}.")
    if seen[0] < low or high < seen[1]:
        raise ValueError(
            f"The bounds are {low:g} to {high:g}, but reports run from {seen[0]:g} to {seen[1]:g}."
        )
    return low, high


class BoundedRollouts(Rollouts):
    """Within the range of `traces`, the same rollouts. Past it, they near a bound exponentially.

    Cutting them off instead would forecast that a loss ends at exactly 0.
    """

    def __init__(
        self, free: Rollouts, bounds: Bounds, traces: Iterable[Trace], direction: Direction
    ) -> None:
        self._free, seen = free, _range(traces, direction)
        self._limits, edges = (sorted(SIGNS[direction] * np.array(x)) for x in (bounds, seen))
        # For each finite bound: the way out, the loss at which the bend begins, and the bound.
        sides = zip((-1, 1), edges, self._limits, strict=True)
        self._sides = [side for side in sides if math.isfinite(side[2])]

    @property
    def steps(self) -> Array:
        return self._free.steps

    @cached_property
    def paths(self) -> Array:
        return self._bend(self._free.paths)

    def score_quantiles(self, levels: Array, judge_by: JudgeBy) -> Array:
        return self._bend(self._free.score_quantiles(levels, judge_by))

    def chance_below(self, bar: float, judge_by: JudgeBy) -> float:
        if not self._limits[0] < bar <= self._limits[1]:
            return float(bar > self._limits[1])
        for way, edge, limit in self._sides:
            if way * (bar - edge) > 0:
                left = (limit - bar) / (limit - edge)
                bar = edge - (limit - edge) * (math.log(left) if left else -math.inf)
        return self._free.chance_below(bar, judge_by)

    def _bend(self, losses: Array) -> Array:
        for way, edge, limit in self._sides:
            past = np.maximum(way * (losses - edge), 0)
            left = np.exp(-past / (abs(limit - edge) or 1.0))
            losses = np.where(past > 0, limit - (limit - edge) * left, losses)
        return losses
