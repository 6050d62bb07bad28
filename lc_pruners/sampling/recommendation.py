"""The configuration to use, and what to expect when it is trained again."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Recommendation:
    """The configuration to use. Values are in the objective's units.

    Attributes:
        params: Its parameters.
        trial: The finished trial that ran it: a `FrozenTrial` of an Optuna study, and otherwise
            a `Curve`.
        name: That trial's number or id, as text.
        value: What that trial scored, luck included.
        expected: The configuration's mean when it is trained again.
        interval: The range that holds that mean with 90% probability.
        ties: A finished trial for each configuration that cannot be told from it, best first.
        noise: The standard deviation between its runs; 0 if none was found.
        runs: How many finished trials ran it.
    """

    params: dict[str, Any]
    trial: Any = field(repr=False)
    name: str
    value: float
    expected: float
    interval: tuple[float, float]
    ties: list[Any] = field(repr=False)
    noise: float
    runs: int

    def __str__(self) -> str:
        return f"Use trial {self.name}, which scored {self.value:.4g}. Expect {self.expected:.4g}."
