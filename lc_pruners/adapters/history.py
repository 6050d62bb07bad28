"""The `history` argument, as curves."""

from numbers import Real
from typing import Any

from lc_pruners.curves import Curve, CurveSet


def read_history(history: Any) -> CurveSet:
    if history is None:
        return CurveSet([])
    if isinstance(history, CurveSet):
        return history
    if isinstance(history, Curve):
        return CurveSet([history])
    if isinstance(history, Real):
        raise ValueError(f"history holds the number {history!r}; give each run as Curve(values).")
    if isinstance(history, list | tuple):
        parts = [read_history(source) for source in history]
        directions = {part.direction for part in parts if part.direction}
        if len(directions) > 1:
            raise ValueError("history mixes minimized and maximized studies; give one kind.")
        curves = (curve for part in parts for curve in part)
        return CurveSet(curves, direction=next(iter(directions), None))
    # Imported here, since it loads pandas.
    from lc_pruners.readers.sources import read_curves

    try:
        return read_curves(history)
    except (TypeError, ValueError) as error:
        raise ValueError(f"history must be curves, or a source of them. {error}") from error
