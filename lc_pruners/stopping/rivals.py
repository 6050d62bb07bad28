"""Running trials that stand in for an incumbent until one has finished."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from lc_pruners.curves import as_trace
from lc_pruners.stopping.ledger import Ledger
from lc_pruners.stopping.run import Run

# A running trial is presumed dead once later trials have made this many times the reports that
# they would have made at its pace.
STALE = 2
# How many rivals beyond `top_k` are forecast, in case the present leader is not the best.
SPARE = 1


def leading_rivals(ledger: Ledger, run: Run) -> list[Run]:
    """The live trials that have come as far as `run` and were best at that point."""
    leaders = []
    for rival in _standings(ledger, ledger.running.values(), run):
        if np.isfinite(rival.values[-1]) and _alive(ledger, rival):
            leaders.append(rival)
        if len(leaders) == ledger.settings.top_k + SPARE:
            break
    return leaders


def is_front_runner(ledger: Ledger, rival: Run, run: Run) -> bool:
    """Whether the rival was ahead of all the others at `run`'s step, the dead and ended too."""
    return _standings(ledger, ledger.runs.values(), run)[0] is rival


def _standings(ledger: Ledger, others: Iterable[Run], run: Run) -> list[Run]:
    """Those that have come as far as `run`, best at that point first."""
    step = run.curve().steps[-1]
    standing = {}
    for other in others:
        if other is run or not other.steps:
            continue
        trace = as_trace(other.curve(), ledger.direction)
        if len(trace.steps) and trace.steps[-1] >= step:
            standing[other] = float(np.interp(step, trace.steps, trace.losses)), other.number
    return sorted(standing, key=standing.__getitem__)


def _alive(ledger: Ledger, rival: Run) -> bool:
    """A killed worker's trial stays running for ever, and must not stop all that follow it."""
    later = sum(len(run.steps) for run in ledger.runs.values() if run.number > rival.number)
    return later <= STALE * (len(ledger.running) - 1) * len(rival.steps)
