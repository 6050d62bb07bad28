"""A table's cells as numbers and parameters."""

from __future__ import annotations

import re
import unicodedata
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from lc_pruners.curves import Array, Curve
from lc_pruners.readers.choices import listed

Mask = NDArray[np.bool_]
BOOLEANS = {"true": True, "false": False}
NUMBER_LIKE = re.compile(r"(?i)\W*(\d[\d.,\s'\u2019]*(e\W?\d+)?%?|nan|inf(inity)?)\s*")
GROUPED = {
    mark: re.compile(rf"[-+]?[1-9]\d{{0,2}}(?:[{groups}\s'\u2019]\d{{3}})+(?:[{mark}]\d+)?")
    for mark, groups in ((".", ","), (",", "."))
}


def as_float(text: str, mark: str | None) -> float | None:
    """The number that the text spells, given the table's decimal mark where that is known."""
    text = unicodedata.normalize("NFKC", text).strip().replace("\N{MINUS SIGN}", "-")
    if mark and GROUPED[mark].fullmatch(text):
        text = re.sub(rf"[^-\d{mark}]", "", text)
    if "_" in text or (mark == "," and "." in text):
        return None
    with suppress(ValueError):
        return float(text.replace(",", ".") if mark == "," else text)
    return None


def numbers(
    column: pd.Series, mark: str | None, skipped: list[str] | None = None
) -> tuple[Array, Mask]:
    """The column as floats, and which cells hold one. "nan" is one; a blank or a word is not."""
    if column.dtype.kind in "iuf":
        values = column.to_numpy(dtype=float, na_value=np.nan)
        return values, ~np.isnan(values)
    codes, distinct = pd.factorize(column)
    # The extra entry serves the code of a blank, -1.
    values, filled = np.full(len(distinct) + 1, np.nan), np.zeros(len(distinct) + 1, bool)
    words = []
    for code, cell in enumerate(distinct.tolist()):
        value = cell if isinstance(cell, float) else as_float(str(cell), mark)
        if value is not None:
            values[code], filled[code] = value, True
        elif re.search(r"\d", str(cell)) and not str(cell).startswith(("#", str(column.name))):
            raise ValueError(
                f"row {column.index[np.argmax(codes == code)]} has {str(cell)[:40]!r} under "
                f"{column.name!r}; write it as a plain number, like 1234.5."
            )
        elif str(cell).strip():
            words.append(str(cell))
    if words and skipped is not None:
        skipped.append(f"cells of column {column.name!r} that are not numbers: {listed(words)}")
    return values[codes], filled[codes]


def holds_numbers(column: pd.Series) -> bool:
    """Whether the first cells look like numbers, however spelled, but for a word or two."""
    if column.dtype.kind in "iuf":
        return bool(column.notna().any())
    cells = [str(cell) for cell in column.dropna().head(1000)]
    words = [cell for cell in cells if not NUMBER_LIKE.fullmatch(cell)]
    return len(cells) - len(words) > len(set(words)) // 2


def clashes(curve: Curve, steps: Array, values: Array) -> Mask:
    """Which of the curve's source rows repeat a step with another value."""
    kept = curve.values[np.searchsorted(curve.steps, steps)]
    return (kept != values) & ~(np.isnan(kept) & np.isnan(values))


def as_param(cell: Any, mark: str | None) -> Any:
    if not isinstance(cell, str):
        return cell
    cell = cell.strip()
    number = as_float(cell, mark)
    if number is None:
        return BOOLEANS.get(cell.casefold(), cell)
    return int(number) if cell.lstrip("-").isdigit() and number.is_integer() else number
