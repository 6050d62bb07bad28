"""A log with a JSON object on each line, such as mmengine's `scalars.json`, as a DataFrame."""

from __future__ import annotations

import json
from pathlib import Path

import pandas as pd

from lc_pruners.readers.csv_file import Sheet
from lc_pruners.readers.limits import check_logs, check_size
from lc_pruners.readers.nested_params import flat_params


def read_json_lines(path: Path) -> Sheet:
    check_logs([path])
    rows, names, skipped = {}, set[str](), []
    with path.open("rb") as file:
        for number, line in enumerate(file, 1):
            try:
                # A diverged report, NaN, stays text: in a DataFrame it would pass for a blank.
                rows[number] = flat_params(json.loads(line, parse_constant=str))
            except (ValueError, AttributeError, RecursionError):
                skipped += [f"line {number}: cut short or damaged"] if line.strip() else []
                continue
            names.update(rows[number])
            check_size(cells=len(rows) * len(names))
    if not rows:
        raise ValueError("it is not JSON lines, with one whole object on each line.")
    return Sheet(pd.DataFrame(rows.values(), index=list(rows)), ".", skipped, one_run=True)
