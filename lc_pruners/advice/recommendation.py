"""The configuration to use, and what to expect when it is trained again."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Literal

from lc_pruners.decision import digits_for

Basis = Literal["measured", "repeats", "neighbours", "exact", "unknown"]


@dataclass(frozen=True)
class Recommendation:
    """The configuration to use. Values are in the objective's units.

    Attributes:
        params: Its parameters.
        trial: The finished trial that ran it: a `FrozenTrial` of an Optuna study, and otherwise
            a `Curve`.
        name: That trial's number or id, as text.
        value: What that trial scored, luck included. Of several runs, it is the best.
        expected: The configuration's mean when it is trained again in the same way.
        interval: The range that holds that mean with 90% probability.
        ties: A finished trial for each configuration that cannot be told from it, best first.
        noise: The standard deviation between its runs; 0 if results are exact.
        runs: How many finished trials ran it.
        basis: What `expected`, `interval` and `noise` rest on. "measured": two or more repeats of
            this very configuration. "repeats": fewer, or those of other configurations.
            "neighbours": trials with similar parameters, which say nothing of seeds that the
            search never used. "exact": repeats agreed, or a smooth function fits every result.
            "unknown": too few results to tell, so the noise is infinite.
        doubts: A sentence for each reason to check the trial before using it.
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
    basis: Basis = "neighbours"
    doubts: tuple[str, ...] = ()

    def __str__(self) -> str:
        params = ", ".join(f"{name}={_short(value)}" for name, value in self.params.items())
        trial = f"trial {self.name} ({params})" if params else f"trial {self.name}"
        sentences = [f"Use {trial}, which scored {self._number(self.value)}.", *self.doubts]
        if self._has_interval:
            sentences.append(self._expectation())
        elif self.basis == "unknown":
            sentences.append("What to expect of it is unknown, as there are too few results.")
        if self.ties:
            noun = "configuration" if len(self.ties) == 1 else "configurations"
            sentences.append(f"{len(self.ties)} other {noun} cannot be told from it.")
        return " ".join(sentences)

    @property
    def _has_interval(self) -> bool:
        return self.basis == "measured" or (self.noise > 0 and self.basis != "unknown")

    def _expectation(self) -> str:
        expected, low, high = map(self._number, (self.expected, *self.interval))
        expect = f"expect {expected} on average (90% interval {low} to {high})"
        if self.basis == "neighbours":
            return (
                f"Judging by trials with similar parameters, {expect}. No configuration was run "
                "twice, so the effect of the seed has not been measured."
            )
        varies = f"one run varies by about {self.noise:.2g}"
        if self.basis == "measured":
            return f"Measured on {self.runs - 1} repeats, {expect}; {varies}."
        runs = f"its {self.runs} runs" if self.runs > 1 else "the repeats of other configurations"
        return f"Judging by {runs}, {expect}; {varies}."

    def _number(self, value: float) -> str:
        digits = digits_for(*self.interval) if self._has_interval else 6
        return f"{value:.{digits}g}"


def _short(value: object) -> str:
    return f"{value:.4g}" if isinstance(value, float) else str(value)
