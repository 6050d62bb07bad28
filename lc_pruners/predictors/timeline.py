"""Puts the steps of different runs on one axis."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from lc_pruners.curves import Trace, origin_of

# Horizons within this ratio count as one: batches round up, and clocks jitter.
SAME_END = 1.1


@dataclass(frozen=True)
class Timeline:
    """Progress runs from 0, where training began, to 1 at the horizon."""

    origin: float
    end: float
    # Whether runs have horizons of their own, as when the batch size is tuned.
    stretches: bool
    # The usual progress between two reports.
    interval: float

    @classmethod
    def of(cls, traces: Sequence[Trace], horizons: Sequence[float]) -> Timeline:
        longest = max(range(len(traces)), key=lambda i: len(traces[i].steps))
        steps = traces[longest].steps
        origin, first = origin_of(steps), min(trace.steps[0] for trace in traces)
        if origin >= first:
            origin = origin_of([first])
        stretches = max(horizons) - origin > SAME_END * (min(horizons) - origin)
        interval = (steps[-1] - origin) / len(steps) / (horizons[longest] - origin)
        return cls(origin, float(max(horizons)), bool(stretches), float(interval))

    def span(self, horizon: float) -> float:
        """How many steps make a progress of 1 for a run with this horizon."""
        return (horizon if self.stretches and horizon > self.origin else self.end) - self.origin
