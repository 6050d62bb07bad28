"""A user's generator, run one step at a time."""

from __future__ import annotations

import time
from collections.abc import Callable, Generator
from typing import Any

from optuna.trial import Trial

# Under a budget of time, a trial's decisions take at most about this share of its training time.
OVERHEAD = 1 / 3


class Misuse(Exception):
    """Carries an error in how the function is written past `catch`, since every trial has it."""


class Training:
    """Attributes:
    step: How many values the generator has yielded.
    returned: What it returned, once `advance` has said that it ended.
    """

    def __init__(self, train: Callable[[Trial], Any], trial: Trial, objectives: int) -> None:
        self.trial, self.step, self.returned = trial, 0, None
        self._train, self._objectives = train, objectives
        self._generator: Generator[Any, None, Any] | None = None
        self._seconds = self._debt = 0.0

    def advance(self) -> list[float] | None:
        """The next step's values; None if there is no further step."""
        if self._generator is None:
            made = self._train(self.trial)
            if not isinstance(made, Generator):
                raise Misuse from TypeError(
                    "train must be a generator function, which yields its metric after each step; "
                    f"it returned {made!r:.60}. For an ordinary objective, use study.optimize."
                )
            self._generator = made
        began = time.perf_counter()
        try:
            value = next(self._generator)
        except StopIteration as end:
            if end.value is None and not self.step:
                raise Misuse from ValueError(
                    "train ended, and neither yielded nor returned a value."
                )
            self.returned = end.value
            return None
        seconds = time.perf_counter() - began
        # The first step also holds the sampler's time, and that of building the model.
        self._seconds += seconds if self.step else 0.0
        self._debt = max(0.0, self._debt - OVERHEAD * seconds)
        self.step += 1
        return self.numbers(value)

    def numbers(self, value: object) -> list[float]:
        try:
            return as_values(value, self._objectives)
        except (TypeError, ValueError) as error:
            raise Misuse from error

    @property
    def pace(self) -> float:
        """Seconds a step; 0 until the second."""
        return self._seconds / (self.step - 1) if self.step > 1 else 0.0

    @property
    def decision_due(self) -> bool:
        return not self._debt

    def charge(self, seconds: float) -> None:
        """Count the time that a decision took."""
        self._seconds += seconds if self.step > 1 else 0.0
        self._debt += seconds

    def close(self) -> None:
        """Run the generator's `finally` blocks and let go of its model."""
        if self._generator is not None:
            self._generator.close()


def as_values(value: Any, objectives: int) -> list[float]:
    """One float for each objective, from numbers, tensors or a sequence of them."""
    listed = isinstance(value, list | tuple) or getattr(value, "ndim", 0) == 1
    values = list(value) if listed else [value]
    if not all(hasattr(one, "__float__") and not isinstance(one, str) for one in values):
        raise TypeError(f"Expected a number for each objective; got {value!r:.60}.")
    if len(values) != objectives:
        raise ValueError(
            f"The study has {objectives} objective{'s' * (objectives > 1)}, so each report needs "
            f"{objectives} value{'s' * (objectives > 1)}; got {len(values)}: {value!r:.60}."
        )
    return [float(one.item() if hasattr(one, "item") else one) for one in values]
