"""Whether a saved search's reports move the way that they are said to improve."""

from __future__ import annotations

from lc_pruners.curves import CurveSet, Direction, as_trace

# Some runs of any search diverge or overfit, so more than this share must get worse.
MOST = 0.75


def direction_warning(curves: CurveSet, direction: Direction) -> str | None:
    """A run gets worse if it ends further behind its start than it was ever ahead of it."""
    runs = [as_trace(curve, direction).losses for curve in curves]
    moved = [losses for losses in runs if len(losses) > 2 and losses[-1] != losses[0]]
    worse = sum(losses[-1] - losses[0] > losses[0] - losses.min() for losses in moved)
    if worse <= MOST * len(moved):
        return None
    other, verb = ("maximize", "rises") if direction == "minimize" else ("minimize", "falls")
    where = f" in {worse:,} of {len(curves):,} runs" if len(curves) > 1 else ""
    return (
        f"the direction is {direction}, but {curves.metric or 'the metric'} {verb}{where}. "
        f"If that is progress, give --direction {other}."
    )
