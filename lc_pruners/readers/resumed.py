"""Where a run that was started again joins the curve that it had made before."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Sequence


def kept_before_resuming(
    values: Sequence[float],
    first_value: float,
    steps: Sequence[float] | None = None,
    first_step: float | None = None,
) -> int:
    """How many of the earlier reports stand, given the first report after the restart.

    Without steps the values must tell: a run that starts over is back near its first report.

    >>> kept_before_resuming([0.9, 0.6, 0.5], 0.5, steps=[1, 2, 3], first_step=3)
    2
    >>> kept_before_resuming([0.9, 0.6, 0.5], 0.45), kept_before_resuming([0.9, 0.6, 0.5], 0.88)
    (3, 0)
    """
    if steps is not None and first_step is not None:
        return bisect_left(steps, first_step)
    if first_value in values:
        return values.index(first_value)
    if abs(first_value - values[0]) < abs(first_value - values[-1]):
        return 0
    return len(values)
