"""Hyperparameters as points in the unit cube."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from lc_pruners.curves import Array, Trace

# Positive values were probably sampled on a log scale if they span more than this ratio, and their
# median lies under this share of the highest.
LOG_RATIO, LOG_MEDIAN = 7.0, 0.4
# Where an absent parameter or category sits: outside the range of those that are present.
ABSENT = -0.5


@dataclass(frozen=True)
class ParamSpace:
    """Scales inferred from the values seen, since Ray and saved logs declare no search space."""

    names: list[str]
    log: NDArray[np.bool_]
    low: Array
    span: Array

    @classmethod
    def of(cls, traces: Sequence[Trace]) -> ParamSpace:
        names = sorted(set().union(*(trace.numbers for trace in traces)))
        return cls.of_table(names, tabulate(traces, names))

    @classmethod
    def of_table(cls, names: list[str], table: Array) -> ParamSpace:
        low, high = np.fmin.reduce(table), np.fmax.reduce(table)
        log = looks_logarithmic(table)
        low[log], high[log] = np.log(low[log]), np.log(high[log])
        return cls(names, log, low, np.where(high > low, high - low, np.inf))

    def encode(self, traces: Sequence[Trace]) -> Array:
        """One row for each trace. Names that were never seen are ignored."""
        return self.encode_table(tabulate(traces, self.names))

    def encode_table(self, table: Array) -> Array:
        scaled = np.where(self.log, np.log(np.maximum(table, 1e-300)), table)
        unit = np.minimum(np.maximum((scaled - self.low) / self.span, -1.0), 2.0)
        return np.where(np.isnan(unit), ABSENT, unit)


def looks_logarithmic(table: Array) -> NDArray[np.bool_]:
    """For each column, whether its values crowd towards 0. NaN marks an absent value."""
    low, high = np.fmin.reduce(table), np.fmax.reduce(table)
    crowded = (table < LOG_MEDIAN * high).sum(axis=0) >= (table >= LOG_MEDIAN * high).sum(axis=0)
    return (low > 0) & (high > LOG_RATIO * low) & crowded


def tabulate(traces: Sequence[Trace], names: list[str]) -> Array:
    """The named parameters of each trace, NaN where absent."""
    rows = [[trace.numbers.get(name, np.nan) for name in names] for trace in traces]
    return np.array(rows).reshape(len(traces), len(names))
