"""Matches values between a space and an earlier study, whose source may have respelled them."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from lc_pruners._checks import as_number
from lc_pruners.curves import Array
from lc_pruners.sampling.space import Dimension, Space


def name_key(name: object) -> str:
    """A table's header may be in capitals."""
    return str(name).casefold()


def matching_point(space: Space, params: Mapping[str, Any]) -> Array:
    """A missing value counts as None, which a table leaves blank. Logs split a list into parts."""

    by_name = {name_key(name): value for name, value in params.items()}

    def value(name: str) -> Any:
        parts = [part for key, part in by_name.items() if key.startswith(f"{name_key(name)}/")]
        return params.get(name, by_name.get(name_key(name), parts or None))

    return np.concatenate([_matching(d, [value(d.name)]) for d in space.dimensions])


def translated(numbers: Array, new: Dimension, old: Dimension) -> Array:
    """A parameter's numbers in one space, as those of another. NaN for a value that it lacks."""
    if new.choices:
        table = np.append(_matching(old, new.choices), math.nan)
        return table[np.nan_to_num(numbers, nan=-1).astype(int)]
    return _nearest(old, numbers) if old.choices else numbers


def _matching(dimension: Dimension, values: Sequence[Any]) -> Array:
    """Each value's number, else that of a choice spelled alike, else that of the nearest."""
    if not dimension.choices:
        return np.array([as_number(_spelling(v) if isinstance(v, str) else v) for v in values])
    same = np.array([dimension.number(value) for value in values], float)
    if not np.isnan(same).any():
        return same
    alike = {_spelling(c): i for i, c in enumerate(dimension.logged or dimension.choices)}
    nearest = _nearest(dimension, np.array([as_number(value) for value in values]))
    spelled = [alike.get(_spelling(v), near) for v, near in zip(values, nearest, strict=True)]
    return np.where(np.isnan(same), spelled, same)


def _nearest(dimension: Dimension, numbers: Array) -> Array:
    gaps = np.abs(numbers[:, None] - [as_number(choice) for choice in dimension.choices])
    return np.where(np.isnan(gaps).all(axis=1), math.nan, np.nan_to_num(gaps, nan=1e300).argmin(1))


def _spelling(value: Any) -> str | float:
    """A table cannot tell "64" from 64 or "true" from True, nor a database a tuple from a list."""
    text = re.sub(r"[\s,'()[\]]", "", str(value)).casefold()
    try:
        return float(text)
    except ValueError:
        return text
