"""A journal's line whose write was cut short, as by a full disk.

Optuna appends its next record to the fragment, so the line may end in a whole record.
"""

from __future__ import annotations

import json
import re
from typing import Any

RECORD_START = re.compile(rb'\{"op_code":')


def whole_record(line: bytes) -> tuple[int, dict[str, Any] | None]:
    """The record that ends this line, and where it begins; or the line's length and None.

    >>> whole_record(b'{"op_code":7,"wor{"op_code":0}\\n')
    (17, {'op_code': 0})
    """
    later_starts = (match.start() for match in RECORD_START.finditer(line, 1))
    record = _parsed(line)
    if record is not None:
        return 0, record
    for start in later_starts:
        record = _parsed(line[start:])
        if record is not None:
            return start, record
    return len(line), None


def _parsed(text: bytes) -> dict[str, Any] | None:
    try:
        record = json.loads(text)
    except (ValueError, RecursionError):
        return None
    return record if isinstance(record, dict) else None
