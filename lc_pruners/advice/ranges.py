"""Ranges whose best trials sit on an end, and how far to widen them."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from lc_pruners._checks import as_number
from lc_pruners.predictors.params import looks_logarithmic
from lc_pruners.sampling.roles import PENALTY, role_of
from lc_pruners.sampling.space import Dimension, Space
from lc_pruners.study.run import Run

# This many of the best configurations are looked at, or the best third if that is fewer.
BEST, FEWEST = 10, 4
# A range is named if this share of them lie within this share of it from one end.
MOST, NEAR = 0.8, 0.1
# A logarithmic range is widened by half its length, but by a factor within these.
FACTORS = 2, 10
# Under these a parameter does nothing more: any at all, and one that is named as a penalty.
NEGLIGIBLE, NEGLIGIBLE_PENALTY = 1e-7, 1e-4


@dataclass(frozen=True)
class Widening:
    """`count` of the `among` best trials sit on one `end` of a parameter's `declared` range."""

    name: str
    end: Literal["low", "high"]
    declared: tuple[float, float]
    proposed: tuple[float, float]
    count: int
    among: int

    def __str__(self) -> str:
        some = "All" if self.count == self.among else f"{self.count} of"
        return (
            f"{some} the {self.among} best trials have {self.name} at the "
            f"{'top' if self.end == 'high' else 'bottom'} of its range, "
            f"{self.declared[0]:g} to {self.declared[1]:g}: "
            f"try {self.proposed[0]:g} to {self.proposed[1]:g}."
        )


def widenings(space: Space, ranked: Sequence[Run]) -> Iterator[Widening]:
    """`ranked` has a run for each configuration, best first."""
    for dimension in space.dimensions:
        values = [run.params[dimension.name] for run in ranked if dimension.name in run.params]
        numbers = np.array([as_number(value) for value in values])
        among = min(BEST, len(values) // 3)
        if among < FEWEST or not (scale := _as_range(dimension)):
            continue
        whole = all(isinstance(value, int) for value in values)
        units = Space(scale).to_unit(numbers[:, None])[:, 0]
        for end, gaps in ("low", units), ("high", 1 - units):
            near = gaps <= NEAR
            count, proposed = int(near[:among].sum()), _wider(scale, end, whole)
            if count >= MOST * among and near[among:].mean() < count / among and proposed:
                declared = scale.low, scale.high
                yield Widening(scale.name, end, declared, proposed, count, among)  # type: ignore[arg-type]


def _as_range(dimension: Dimension) -> Dimension | None:
    """Three or more numbers to choose from are a range too."""
    if not dimension.choices:
        return dimension._replace(step=None)
    numbers = np.array([as_number(choice) for choice in dimension.choices])
    if len(numbers) < 3 or not np.isfinite(numbers).all():
        return None
    low, high = float(numbers.min()), float(numbers.max())
    return Dimension(dimension.name, low, high, bool(looks_logarithmic(numbers)))


def _wider(scale: Dimension, end: str, whole: bool) -> tuple[float, float] | None:
    """From the middle of the range to past its end. None if that end looks like a limit."""
    middle = math.sqrt(scale.low * scale.high) if scale.log else (scale.low + scale.high) / 2
    beyond = _above(scale) if end == "high" else _below(scale)
    if whole:
        middle, beyond = round(middle), math.ceil(beyond)
    else:
        middle, beyond = float(f"{middle:.2g}"), float(f"{beyond:.3g}")
    if end == "high":
        return (middle, beyond) if beyond > scale.high else None
    return (beyond, middle) if beyond < scale.low else None


def _above(scale: Dimension) -> float:
    low, high = scale.low, scale.high
    beyond = high * _factor(scale) if scale.log else high + (high - low) / 2
    # A share or a rate, such as a momentum or a boosting rate, stays under 1.
    return min(beyond, (1 + high) / 2) if low >= 0 and high <= 1 else beyond


def _below(scale: Dimension) -> float:
    low, high = scale.low, scale.high
    if not scale.log:
        beyond = low - (high - low) / 2
        return max(beyond, low / 2) if low >= 0 else beyond
    if low <= (NEGLIGIBLE_PENALTY if role_of(scale) is PENALTY else NEGLIGIBLE):
        return low
    return low / _factor(scale)


def _factor(scale: Dimension) -> float:
    return float(np.clip(math.sqrt(scale.high / scale.low), *FACTORS))
