"""Every combination of a space's values, as a sweep with `method: grid` tries them."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from optuna.distributions import CategoricalDistribution

from lc_pruners.tune.space import Parameter, Space


def is_countable(parameter: Parameter) -> bool:
    kind = parameter.distribution
    return isinstance(kind, CategoricalDistribution) or bool(kind.step or parameter.multiple_of)


def points_of(space: Space) -> Iterator[dict[str, Any]]:
    """The last parameter changes fastest."""
    parameters = list(space.values())
    constants = {one.name: one.choices[0] for one in parameters if _is_constant(one)}
    return _extended(constants, [one for one in parameters if not _is_constant(one)])


def _is_constant(parameter: Parameter) -> bool:
    return len(parameter.choices) == 1 and parameter.condition is None


def _extended(point: dict[str, Any], rest: list[Parameter]) -> Iterator[dict[str, Any]]:
    if not rest:
        yield point
    elif not rest[0].applies(point):
        yield from _extended(point, rest[1:])
    else:
        for value in _values(rest[0]):
            yield from _extended(point | {rest[0].name: value}, rest[1:])


def _values(parameter: Parameter) -> Iterator[Any]:
    kind = parameter.distribution
    if isinstance(kind, CategoricalDistribution):
        yield from kind.choices
        return
    step = parameter.multiple_of or kind.step
    assert step
    for index in range(round((kind.high - kind.low) / step) + 1):
        yield round(kind.low + index * step, 12)
