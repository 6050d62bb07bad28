"""The configuration to use, and what to expect when it is trained again."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from lc_pruners.decision import digits_for


@dataclass(frozen=True)
class Recommendation:
    """The configuration to use. Values are in the objective's units.

    Attributes:
        params: Its parameters.
        trial: The finished trial that ran it: a `FrozenTrial` of an Optuna study, and otherwise
            a `Curve`.
        name: That trial's number or id, as text.
        value: What that trial scored, luck included. Of several runs, it is the best.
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
        digits = digits_for(self.value, *self.interval) if self.noise else 6
        value, expected, low, high = (
            f"{x:.{digits}g}" for x in (self.value, self.expected, *self.interval)
        )
        params = ", ".join(f"{name}={_short(one)}" for name, one in self.params.items())
        text = f"Use trial {self.name}{f' ({params})' if params else ''}, which scored {value}."
        if self.noise:
            text += (
                f" Trained again with new seeds, expect {expected} on average (90% interval {low} "
                f"to {high}{f', from {self.runs} runs' * (self.runs > 1)}); "
                f"one run varies by about {self.noise:.2g}."
            )
        if count := len(self.ties):
            text += f" {count} other configuration{'s' * (count > 1)} cannot be told from it."
        return text


def _short(value: object) -> str:
    return f"{value:.4g}" if isinstance(value, float) else str(value)
