"""One earlier study, prepared for comparison with another."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeVar

import numpy as np
from scipy.special import expit

from lc_pruners.curves import Array, Trace
from lc_pruners.predictors.timeline import Timeline
from lc_pruners.predictors.transfer.alignment import Alignment, align, extent
from lc_pruners.predictors.transfer.sketch import Warp, completed, sketch

T = TypeVar("T")
# The most runs that are read of one study. More are thinned evenly, and cost time at each refit.
MOST_RUNS = 64


class Task:
    """A sample of an earlier study's runs.

    Attributes:
        traces: The sample. Where there are enough, half of it finished.
        shares: For each run, how much of a whole one was done at each report.
        size: The extent of their levels.
    """

    def __init__(self, traces: Sequence[Trace], warp: Warp) -> None:
        finished = [trace for trace in traces if trace.finished]
        stopped = [trace for trace in traces if not trace.finished]
        finished = thin(finished, max(MOST_RUNS // 2, MOST_RUNS - len(stopped)))
        self.traces = finished + thin(stopped, MOST_RUNS - len(finished))
        self.shares, self.warp = _shares(self.traces), warp
        table = completed(warp.level(sketch(self.traces, self.shares)))
        self.size = extent(table)
        self._table = np.minimum(table, np.quantile(table, 0.8) + 2 * self.size)

    def compare(self, levels: Array) -> tuple[Alignment, float]:
        """With another study's sketch: the line, and a trust from 0 to 1.

        Trust falls as that study is better explained by this one upside down.
        """
        line, mirrored = (align(levels, way * self._table, self.size) for way in (1, -1))
        return line, min(2 * float(expit(line.evidence - mirrored.evidence)), 1.0)


def thin(items: Sequence[T], most: int) -> list[T]:
    count = min(len(items), most)
    return [items[i * len(items) // count] for i in range(count)]


def _shares(traces: Sequence[Trace]) -> list[Array]:
    """Runs of equally many reports span their own steps, as when the batch size was tuned."""
    counts = {len(trace.steps) for trace in traces if trace.finished}
    fullest = max(traces, key=lambda trace: len(trace.steps)).steps
    end = max(trace.steps[-1] for trace in traces)
    origin = Timeline.of(traces, [end] * len(traces)).origin
    ends = {trace.steps[-1] for trace in traces if trace.finished}
    if counts == {len(fullest)} and len(ends) > 1:
        return [np.arange(1, len(trace.steps) + 1) / len(fullest) for trace in traces]
    return [(trace.steps - origin) / (end - origin) for trace in traces]
