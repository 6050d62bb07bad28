"""Picks the study or the metric, or says what the choices are, or that there are none."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

from lc_pruners.curves import Direction

MOST_LISTED = 30


class Wanted(NamedTuple):
    """What to read of a source: the arguments of `read_curves`."""

    metric: str | None = None
    direction: Direction | None = None
    study: str | None = None
    step: str | None = None


class NoSuchChoice(ValueError):
    """The source lacks the study or the metric that was asked for."""


def choose(option: str, wanted: str | None, choices: Collection[str]) -> str:
    """The choice that was asked for, in any letter case, or else the only one."""
    if not choices:
        raise ValueError(f"it has no {option} with reports.")
    if wanted is None:
        if len(choices) == 1:
            return next(iter(choices))
        raise ValueError(
            f"it has more than one {option}; choose with --{option}, or "
            f"read_curves(..., {option}=...): {listed(choices)}."
        )
    if wanted in choices:
        return wanted
    alike = [choice for choice in choices if choice.casefold() == wanted.casefold()]
    if len(alike) != 1:
        raise NoSuchChoice(f"it has no {option} {wanted!r}; the choices are {listed(choices)}.")
    return alike[0]


def refuse_study(wanted: str | None) -> None:
    if wanted is not None:
        raise ValueError(f"it holds one search, with no name; leave out the study {wanted!r}.")


def no_reports(skipped: list[str]) -> ValueError:
    first = f" ({len(skipped)} skipped, first {skipped[0]})" if skipped else ""
    return ValueError(f"it has no reports{first}.")


def listed(names: Iterable[str]) -> str:
    shown = [repr(name[:100]) for name in names]
    more = f" and {len(shown) - MOST_LISTED} more" if len(shown) > MOST_LISTED else ""
    return ", ".join(shown[:MOST_LISTED]) + more
