"""Whether a table's last line, which has no line end, was cut short in its last cell."""

from __future__ import annotations

import math

import numpy as np

from lc_pruners.readers.cells import as_float

# The cell is compared with this many before it, and is far if it moves this many times as much.
RECENT, FAR = 5, 5.0


def is_cut(rows: list[list[str]], run: int | None, mark: str | None) -> bool:
    """A cut cell is shorter than those before it, and unlike them. `run` is a column's index."""
    *earlier, last = rows
    own = [
        row for row in earlier if len(row) == len(last) and (run is None or row[run] == last[run])
    ]
    cell, before = last[-1], [row[-1] for row in own if row[-1]][-RECENT:]
    if not before or len(cell) >= min(map(len, before)):
        return False
    if not cell:
        # Where each column is a run, a blank only means that one has ended.
        return run is not None and all(row[-1] for row in own[-RECENT:])
    value, values = as_float(cell, mark), [as_float(text, mark) for text in before]
    if value is None:
        return values[-1] is not None or before[-1].startswith(cell)
    known = np.array([v for v in values if v is not None and math.isfinite(v)])
    if not (len(known) and math.isfinite(value)):
        return False
    usual = np.median(np.abs(np.diff(known))) if len(known) > 1 else math.inf
    gap = abs(value - known[-1])
    # Losing its decimals, digits or exponent takes most of a number's size, or multiplies it.
    return bool(gap > FAR * usual or gap > 0.85 * abs(known[-1]))
