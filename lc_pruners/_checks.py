"""Checks of users' arguments. Each raises ValueError showing the bad value."""

import math
from collections.abc import Collection
from numbers import Integral, Real


def check_choice(name: str, value: object, choices: Collection[str | None]) -> None:
    if not isinstance(value, str | None) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}; got {value!r}.")


def check_integer(name: str, value: object, least: int) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise ValueError(f"{name} must be a whole number, at least {least}; got {value!r}.")


def check_number(name: str, value: object, least: float) -> None:
    if not least <= as_number(value) < math.inf:
        raise ValueError(f"{name} must be a number, at least {least}; got {value!r}.")


def as_number(value: object) -> float:
    """The value as a float, or NaN, which fails every comparison, if it is not a number."""
    return float(value) if isinstance(value, Real) and not isinstance(value, bool) else math.nan
