"""The `history` argument, as curves."""

from collections.abc import Sequence
from typing import Any

from lc_pruners.curves import Curve


def read_history(history: Any) -> Sequence[Curve]:
    if history is None:
        return ()
    if isinstance(history, Curve):
        return [history]
    if isinstance(history, Sequence) and all(isinstance(item, Curve) for item in history):
        return list(history)
    # Imported here, since it loads pandas.
    from lc_pruners.readers import read_curves

    try:
        if isinstance(history, list | tuple):
            return [curve for source in history for curve in read_history(source)]
        return list(read_curves(history))
    except (TypeError, ValueError) as error:
        raise ValueError(f"history must be curves, or a source of them. {error}") from error
