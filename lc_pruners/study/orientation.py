"""Between the user's values and losses. Past the ledger, lower is always better."""

from __future__ import annotations

from typing import NamedTuple

from lc_pruners.curves import SIGNS, Direction


class Orientation(NamedTuple):
    direction: Direction

    def loss(self, value: float) -> float:
        return SIGNS[self.direction] * value

    def value(self, loss: float) -> float:
        return SIGNS[self.direction] * loss

    def loss_interval(self, low: float, high: float) -> tuple[float, float]:
        first, second = sorted([self.loss(low), self.loss(high)])
        return first, second

    def value_interval(self, low: float, high: float) -> tuple[float, float]:
        first, second = sorted([self.value(low), self.value(high)])
        return first, second
