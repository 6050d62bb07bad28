"""How long runs lasted in earlier studies, which serves until one of this study has finished."""

from __future__ import annotations

from collections.abc import Sequence

from lc_pruners.curves import History


class EarlierLengths:
    """Only runs that began by reporting at the same steps are a guide."""

    def __init__(self, history: History) -> None:
        self._ends: dict[tuple[float, ...], float] = {}
        for curve in history:
            if curve.status == "finished" and len(curve) > 2:
                for start in (tuple(curve.steps[:count].tolist()) for count in (1, 2)):
                    self._ends[start] = max(self._ends.get(start, 0.0), float(curve.steps[-1]))

    def end_of(self, steps: Sequence[float]) -> float | None:
        """The latest end of such runs; None if there were none, or this one has outrun them."""
        end = self._ends.get(tuple(steps[:2]))
        return end if end is not None and steps[-1] < end else None
