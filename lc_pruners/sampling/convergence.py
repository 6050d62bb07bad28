"""What as much budget again would gain."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Prospect:
    """Of the search, carried on for as much budget again. Gains are in the objective's units."""

    gain: float
    chance: float
    min_gain: float
    chance_of_min_gain: float
    stop: bool
    learned: bool

    def __str__(self) -> str:
        return f"As much budget again would gain about {self.gain:.2g}."
