"""A user's generator, run one step at a time."""

from __future__ import annotations

import dis
import inspect
import math
import time
from collections import Counter
from collections.abc import Generator
from typing import Any


class Misuse(Exception):
    """Carries an error in how the function is written past `catch`, since every trial has it."""


class Training:
    """Attributes:
    step: How many values the generator has yielded.
    returned: The values that it returned, if it has ended and did.
    """

    def __init__(self, generator: object, objectives: int) -> None:
        if not isinstance(generator, Generator):
            raise Misuse from TypeError(
                "train must be a generator function, which yields its metric after each step; "
                f"it returned {generator!r:.60}. For an ordinary objective, use study.optimize."
            )
        self.generator, self._objectives, self.step = generator, objectives, 0
        self.returned: list[float] | None = None
        self._first_yield = self._latest_yield = 0.0

    def advance(self) -> list[float] | None:
        """The next step's values; None if there is no further step."""
        try:
            value = next(self.generator)
        except StopIteration as end:
            if end.value is None and not self.step:
                raise Misuse from ValueError(
                    "train ended, and neither yielded nor returned a value."
                )
            self.returned = None if end.value is None else self._numbers(end.value)
            return None
        self.step, self._latest_yield = self.step + 1, time.perf_counter()
        if self.step == 1:
            self._first_yield = self._latest_yield
        return self._numbers(value)

    @property
    def pace(self) -> float:
        """Seconds a step; 0 until the second, as the first includes building the model."""
        return (self._latest_yield - self._first_yield) / max(1, self.step - 1)

    def _numbers(self, value: object) -> list[float]:
        try:
            return as_values(value, self._objectives)
        except (TypeError, ValueError) as error:
            raise Misuse from error


def has_code_after_yield(generator: Any) -> bool:
    """Whether closing a suspended generator would skip a statement, such as a `return`.

    One that has none can only go round its loop again or end, so it need not be resumed to learn
    which. Closing runs a `finally` block, which Python compiles twice. So only a name or a value
    that a later line uses once shows such a statement.
    """
    if not inspect.isgenerator(generator) or generator.gi_frame is None:
        return False
    frame, code = generator.gi_frame, generator.gi_code
    lines = {offset: line for start, end, line in code.co_lines() for offset in range(start, end)}
    uses = Counter(
        (lines[step.offset], step.argrepr)
        for step in dis.get_instructions(code)
        if step.offset > frame.f_lasti and step.opcode not in dis.hasjrel + dis.hasjabs
    )
    for (line, operand), count in uses.items():
        if (line or 0) > frame.f_lineno and operand not in ("", "None") and count % 2:
            return True
    return has_code_after_yield(generator.gi_yieldfrom)


class LeftoverReports:
    """Stands in for `trial.report` in a generator, whose yields are the trial's reports."""

    def __init__(self) -> None:
        self._reported: list[float] = []
        self._yielded = math.nan

    def __call__(self, value: float, step: int) -> None:
        self._reported.append(float(value))

    def differ_from(self, yielded: float) -> bool:
        """Whether reports since the last call were of something else. One may follow its yield."""
        reported, own = self._reported, [self._yielded, yielded]
        self._reported, self._yielded = [], yielded
        if not (reported and math.isfinite(yielded)):
            return False
        return not any(math.isclose(a, b, rel_tol=1e-6) for a in reported for b in own)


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
