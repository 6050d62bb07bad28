"""The conditions under which people search."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Condition:
    """What a search has, and what it must put up with.

    Attributes:
        budget: The time of all workers together, in full runs.
        trials: No more than this many are started.
        reports: A run makes no more than this many, evenly spread.
        setup: What starting a trial costs, in full runs.
        nameless: Whether parameters are called x0, x1 and so on.
    """

    budget: float = 20
    workers: int = 1
    trials: int | None = None
    reports: int | None = None
    setup: float = 0.0
    nameless: bool = False


CONDITIONS = {
    "small": Condition(budget=5),
    "medium": Condition(budget=10),
    "serial": Condition(budget=20),
    "long": Condition(budget=60),
    "8-workers": Condition(budget=24, workers=8),
    "32-workers": Condition(budget=64, workers=32),
    "20-trials": Condition(budget=20, trials=20),
    "50-trials": Condition(budget=50, trials=50),
    "4-reports": Condition(budget=20, reports=4),
    "set-up": Condition(budget=20, setup=0.25),
    "nameless": Condition(budget=5, nameless=True),
}
