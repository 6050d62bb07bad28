"""A nested config, as flat parameters that are the same in every process."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import fields, is_dataclass
from enum import Enum
from numbers import Real
from pathlib import PurePath
from typing import Any

import numpy as np

Param = float | str | bool | None

# A config may also carry data, or refer to itself. What is longer or deeper is no hyperparameter.
LONGEST_LIST, LARGEST_DICT, DEEPEST = 16, 256, 6


def flat_params(
    config: Mapping[Any, Any], separator: str = "/", unread: str | None = None
) -> dict[str, Param]:
    """Nested names are joined as in Ray's results. An object counts as its name, or as `unread`."""
    leaves = (pair for key, v in config.items() for pair in _leaves(str(key), v, separator, 1))
    return {name: _plain(value, unread) for name, value in leaves}


def _leaves(name: str, value: Any, separator: str, depth: int) -> Iterator[tuple[str, Any]]:
    if is_dataclass(value) and not isinstance(value, type):
        value = {field.name: getattr(value, field.name, None) for field in fields(value)}
    if isinstance(value, list | tuple) and len(value) <= LONGEST_LIST:
        value = dict(enumerate(value))
    if isinstance(value, Mapping) and len(value) <= LARGEST_DICT and depth < DEEPEST:
        for key, inner in value.items():
            yield from _leaves(f"{name}{separator}{_plain(key)}", inner, separator, depth + 1)
    else:
        yield name, value


def _plain(value: Any, unread: str | None = None) -> Param:
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, Enum):
        return value.name
    if value is None or isinstance(value, int | str):
        return value
    if isinstance(value, Real):
        return float(value)
    if isinstance(value, PurePath):
        return str(value)
    # Not its repr, which may hold an address or take long to make.
    return unread or str(getattr(value, "__qualname__", type(value).__qualname__))
