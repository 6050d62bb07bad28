"""A search space as the unit cube, whichever framework declared it."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lc_pruners._checks import as_number
from lc_pruners.curves import Array, Curve
from lc_pruners.predictors.params import looks_logarithmic

# The most points that are listed in the search for one that is untried.
LARGEST_GRID = 20_000
# Text that takes more values than this, and a new one in nearly every run, only names the runs.
FEWEST_LABELS = 10
# A float without a step never takes an end, which is often illegal, as 1 is for Adam's beta. It
# keeps this share of the end away, which single precision resolves, and from an end of 0 this share
# of the range. Larger margins cost the searches whose best value is an end, such as no dropout.
MARGIN, MARGIN_AT_ZERO = 2.0**-22, 1e-15
# A proposal has this many significant digits, unless its range is narrow or that point was tried.
DIGITS = 3

Mask = NDArray[np.bool_]


class Dimension(NamedTuple):
    """One parameter: numbers from `low` to `high`, perhaps in steps, or else one of `choices`.

    Each step or choice has its own cell of the unit interval. Where choices are stand-ins,
    `logged` has what a log shows for each.
    """

    name: str
    low: float = 0
    high: float = 0
    log: bool = False
    step: float | None = None
    choices: tuple[Any, ...] = ()
    logged: tuple[Any, ...] = ()

    @classmethod
    def categorical(cls, name: str, choices: Sequence[Any]) -> Dimension:
        return cls(name, 0, len(choices) - 1, step=1, choices=tuple(choices))

    @property
    def size(self) -> float:
        """How many values it has."""
        if self.low == self.high:
            return 1
        return round((self.high - self.low) / self.step) + 1 if self.step else math.inf

    def number(self, value: Any) -> float:
        """The value, or a choice's index. NaN if it is not of this kind."""
        if not self.choices:
            return as_number(value) if not self.log or as_number(value) > 0 else math.nan
        # NaN may be a choice, and differs from itself.
        same = (i for i, c in enumerate(self.choices) if c == value or (c != c and value != value))
        return next(same, math.nan)

    def value(self, number: float) -> Any:
        if self.choices:
            return self.choices[round(number)]
        if self.step is None:
            return float(number)
        if not isinstance(self.step, int):
            # Without the error that adding up the steps has left.
            return round(float(number), 9 - math.floor(math.log10(self.step)))
        # In whole numbers, since a float cannot hold every large one.
        steps = (2 * (round(number) - self.low) + self.step) // (2 * self.step)
        return self.low + self.step * min(max(steps, 0), (self.high - self.low) // self.step)

    def rounded(self, number: float, digits: int) -> float:
        """A float without a step, as a person would type it. It stays inside its ends."""
        if self.step or not self.low < number < self.high:
            return number
        width = self.high - self.low
        # Near 0 on a linear scale the range says what is small, and so does a narrow range.
        size = min(abs(number), width) if self.log else min(max(abs(number), width / 10), width)
        places = digits - 1 - math.floor(math.log10(size))
        near = round(number, places)
        if near <= self.low:
            near = round(near + 10.0**-places, places)
        if near >= self.high:
            near = round(near - 10.0**-places, places)
        return near


class Space:
    """Points are rows of `Dimension.number`s, with NaN for a parameter that a trial lacks."""

    def __init__(self, *dimensions: Dimension) -> None:
        self.dimensions = dimensions
        self.low, self.high = (
            np.array([getattr(d, end) for d in dimensions], float) for end in ("low", "high")
        )
        self._log = np.array([d.log for d in dimensions], bool)
        self._step = np.array([d.step or 0 for d in dimensions], float)
        self._start = self._scaled(self.low - self._step / 2)
        span = self._scaled(self.high + self._step / 2) - self._start
        self._span = np.where(span > 0, span, 1)
        self._inner = self._inside(self.low), self._inside(self.high)
        self.categorical = np.array([bool(d.choices) for d in dimensions])
        # For each feature, its dimension, and the choice that it marks or else NaN.
        marks = [
            (j, i)
            for j, d in enumerate(dimensions)
            for i in (range(len(d.choices)) if len(d.choices) > 2 else [math.nan])
        ]
        self.sources = np.array([j for j, _ in marks], np.intp)
        self._marks = np.array([i for _, i in marks])

    def point(self, params: Mapping[str, Any]) -> list[float]:
        return [d.number(params[d.name]) if d.name in params else math.nan for d in self.dimensions]

    def params(self, point: Array) -> dict[str, Any]:
        return {d.name: d.value(x) for d, x in zip(self.dimensions, point.tolist(), strict=True)}

    def to_unit(self, points: Array) -> Array:
        return (self._scaled(points) - self._start) / self._span

    def from_unit(self, units: Array) -> Array:
        """The nearest points that can be tried."""
        points = self._start + self._span * units.clip(0, 1)
        points[:, self._log] = np.exp(points[:, self._log])
        steps = np.round((points - self.low) / np.where(self._step > 0, self._step, 1))
        points = np.where(self._step > 0, self.low + self._step * steps, points)
        return points.clip(*self._inner)

    def nearest(self, point: Array) -> Array:
        """The nearest that can be tried. A value that can be is kept exactly."""
        moved = self.from_unit(self.to_unit(point[None]))[0]
        inside = (self._step == 0) & (self.low < point) & (point < self.high)
        return np.where(inside, point, self.rounded(moved))

    def rounded(self, point: Array, digits: int = DIGITS) -> Array:
        numbers = zip(self.dimensions, point.tolist(), strict=True)
        return np.array([d.rounded(x, digits) for d, x in numbers]).clip(*self._inner)

    def features(self, points: Array) -> Array:
        """Centred on 0, where absent parameters sit, and with categories one-hot."""
        units = self.to_unit(points)[:, self.sources].clip(-1, 2) - 0.5
        marked = 0.5 * (points[:, self.sources] == self._marks)
        return np.where(np.isnan(self._marks) & ~np.isnan(units), units, marked)

    def grid(self, pinned: Array, rng: np.random.Generator) -> Array:
        """Every point that agrees with `pinned` where it is not NaN; if too many, a sample."""
        sizes = [
            d.size if math.isnan(x) else 1 for d, x in zip(self.dimensions, pinned, strict=True)
        ]
        if math.prod(sizes) > LARGEST_GRID:
            points = self.from_unit(rng.random((1000, len(sizes))))
        else:
            cells = np.array(list(product(*map(range, map(int, sizes)))))
            points = np.minimum(self.low + self._step * rng.permutation(cells), self.high)
        return np.where(np.isnan(pinned), points, pinned)

    def _scaled(self, points: Array) -> Array:
        return np.where(self._log, np.log(np.maximum(points, 1e-300)), points)

    def _inside(self, ends: Array) -> Array:
        """The nearest values to these ends that may be tried."""
        gap = np.where(ends == 0, MARGIN_AT_ZERO * (self.high - self.low), MARGIN * abs(ends))
        return ends + (self._step == 0) * (self.low / 2 + self.high / 2 - ends).clip(-gap, gap)


def space_of(curves: Iterable[Curve]) -> Space:
    """Of a saved search: the parameters that varied, over their declared or their seen ranges."""
    seen: dict[str, list[Any]] = {}
    declared: dict[str, Mapping[str, Any]] = {}
    for curve in curves:
        declared.update(curve.ranges)
        for name, value in curve.params.items():
            seen.setdefault(name, []).append(value)
    found = (_spanning(name, seen[name], declared.get(name, {})) for name in sorted(seen, key=str))
    return Space(*(dimension for dimension in found if dimension.size > 1))


def _spanning(name: str, values: list[Any], declared: Mapping[str, Any]) -> Dimension:
    numbers = np.array([as_number(value) for value in values])
    if "choices" in declared or not np.isfinite(numbers).all():
        choices = list({repr(v): v for v in values}.values())
        label = not declared and len(choices) > max(FEWEST_LABELS, 0.9 * len(values))
        # Neither a name for each run nor an array is a category that trials can share.
        shared = not (label or any(isinstance(choice, np.ndarray) for choice in choices))
        return Dimension.categorical(name, choices) if shared else Dimension(name)
    low = min(numbers.min(), declared.get("low", math.inf))
    high = max(numbers.max(), declared.get("high", -math.inf))
    log = low > 0 and declared.get("log", looks_logarithmic(numbers))
    return Dimension(name, float(low), float(high), bool(log))


class Conditions:
    """Which parameters a point will be asked for, learned from the points tried.

    Each parameter that is sometimes absent gets the parent that best tells when.
    """

    def __init__(self, points: Array) -> None:
        present = ~np.isnan(points)
        self._rules: list[tuple[Mask, int, Array, Mask]] = []
        counts = present.sum(axis=0)
        order, placed = np.argsort(-counts, kind="stable").tolist(), counts == len(points)
        values = np.where(present, points, -1e300)
        levels = cache(lambda k: np.unique(values[:, k], return_inverse=True))
        for place, j in enumerate(order):
            if place and not placed[j] and counts[j]:
                siblings = np.sum(present != present[:, [j]], axis=0) == 0
                rules = [_rule(k, *levels(k), present[:, j]) for k in order[:place]]
                self._rules.append((siblings, *min(rules, key=lambda rule: rule[0])[1:]))
                placed |= siblings

    def apply(self, points: Array) -> Array:
        """With NaN for the parameters that will not be asked for."""
        points = points.copy()
        for children, parent, edges, present in self._rules:
            nearest = edges.searchsorted(np.fmax(points[:, parent], -1e300))
            points[~present[nearest, None] & children] = np.nan
        return points


def _rule(parent: int, levels: Array, level: Any, present: Mask) -> tuple[float, int, Array, Mask]:
    """Its errors, the parent, the edges between its values, and whether each has the child."""
    has = np.bincount(level, present) > 0
    # A value that is seen once always fits, so each change along the values counts too.
    errors = (has[level] != present).sum() + 0.5 * (has[1:] != has[:-1]).sum()
    return errors, parent, (levels[1:] + levels[:-1]) / 2, has
