"""Running trials that stand in for an incumbent until one has finished."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from lc_pruners.curves import as_trace
from lc_pruners.stopping.ledger import Ledger
from lc_pruners.stopping.run import Run

# A running trial is presumed dead once later trials have made this many times the reports that
# they would have made at its pace.
STALE = 2
# How many rivals beyond `top_k` are forecast, in case the present order is not the final one.
SPARE = 1


class Field(NamedTuple):
    """Those that have come as far as a run, in their order at that point.

    The live leader is no rival: it may yet crash or prove infeasible, and then the runner-up wins.

    Attributes:
        rivals: The best live trials after the leader.
        set_aside: The unfinished trials ahead of them: the leader, and any that cannot win.
    """

    rivals: tuple[Run, ...] = ()
    set_aside: frozenset[Run] = frozenset()


def field_of(ledger: Ledger, run: Run) -> Field:
    standings, live = _standings(ledger, run), []
    for other in standings:
        if _alive(ledger, other):
            live.append(other)
        if len(live) == 1 + ledger.settings.top_k + SPARE:
            break
    if len(live) < 2:
        return Field()
    ahead = standings[: standings.index(live[1])]
    return Field(tuple(live[1:]), frozenset(r for r in ahead if r.status != "finished"))


def _standings(ledger: Ledger, run: Run) -> list[Run]:
    step = run.curve().steps[-1]
    standing = {}
    for other in ledger.runs.values():
        if other is run or not other.steps or other.steps[-1] < step:
            continue
        trace = as_trace(other.curve(), ledger.direction)
        if len(trace.steps) and trace.steps[-1] >= step:
            standing[other] = float(np.interp(step, trace.steps, trace.losses)), other.number
    return sorted(standing, key=standing.__getitem__)


def _alive(ledger: Ledger, rival: Run) -> bool:
    """A killed worker's trial stays running for ever, and must not stop all that follow it."""
    if rival.status != "running" or not np.isfinite(rival.curve().values[-1]):
        return False
    later = sum(len(r.curve()) for r in ledger.runs.values() if r.number > rival.number and r.steps)
    return later <= STALE * (len(ledger.running) - 1) * len(rival.curve())
