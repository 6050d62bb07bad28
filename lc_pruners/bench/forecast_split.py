"""A table's runs, divided into those to learn from and those to forecast."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from lc_pruners.bench.tables import Table
from lc_pruners.curves import SIGNS, Curve, as_trace

TRAINING_SHARE = 0.75
# This share of the runs, those that end worst, is left out: they diverge, and would set every mean.
WORST_SHARE = 0.05


@dataclass(frozen=True, eq=False)
class Split:
    """Errors are divided by `unit`, the mean distance of a run's final value from `median`."""

    table: Table
    train: list[Curve]
    test: list[Curve]
    median: float
    unit: float

    @classmethod
    def of(cls, table: Table, most_runs: int, seed: int) -> Split:
        whole = [curve for curve in table.curves if _is_usable(curve, table)]
        if len(whole) < 4:
            raise ValueError(
                f"{table.name} has {len(whole)} runs with several reports and a finite last one; "
                "at least 4 are needed."
            )
        finals = np.array([curve.values[-1] for curve in whole])
        ranked = np.argsort(SIGNS[table.direction] * finals, kind="stable")
        kept = np.sort(ranked[: len(whole) - int(WORST_SHARE * len(whole))])
        median = float(np.median(finals[kept]))
        unit = float(np.abs(finals[kept] - median).mean()) or 1.0
        drawn = [whole[i] for i in np.random.default_rng(seed).permutation(kept)[:most_runs]]
        cut = int(TRAINING_SHARE * len(drawn))
        return cls(table, drawn[:cut], drawn[cut:], median, unit)


def prefix_of(curve: Curve, share: float) -> Curve:
    """The first share of the finite reports: at least one, and never all."""
    finite = np.flatnonzero(np.isfinite(curve.values))
    end = finite[min(max(round(share * len(finite)), 1), len(finite) - 1) - 1] + 1
    return Curve(curve.values[:end], curve.params, steps=curve.steps[:end], status="running")


def _is_usable(curve: Curve, table: Table) -> bool:
    trace = as_trace(curve, table.direction)
    return trace.finished and len(trace.steps) > 1
