"""The `history` argument, as curves."""

from collections.abc import Sequence
from typing import Any

from lc_pruners.curves import Curve


def read_history(history: Any) -> Sequence[Curve]:
    return () if history is None else list(history)
