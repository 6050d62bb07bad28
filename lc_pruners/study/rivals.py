"""Running trials that stand in for an incumbent until one has finished."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import islice
from typing import NamedTuple

import numpy as np

from lc_pruners.curves import Curve, Direction, as_trace
from lc_pruners.study.ledger import Ledger, Run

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


def advancing(run: Run, ledger: Ledger) -> frozenset[Run]:
    """The feasible running trials that have reported since this one was first judged.

    A killed worker's trial stays running for ever, and must not stop all that follow it.
    """
    if (seen := run.state.seen) is None:
        seen = ledger.progress() if len(run.steps) == 1 else {}
    return frozenset(
        other
        for name, other in ledger.running.items()
        if other.feasible
        and (len(other.steps) > seen.get(str(name), 0) or len(other.steps) == len(run.steps) == 1)
    )


def field_of(
    run: Run, curves: Mapping[Run, Curve], alive: frozenset[Run], direction: Direction, top_k: int
) -> Field:
    """`curves` holds the curve of every run that counts, and `alive` those that are advancing."""
    step, levels = curves[run].steps[-1], {}
    for other, curve in curves.items():
        trace = as_trace(curve, direction)
        if other is not run and len(trace.steps) and trace.steps[-1] >= step:
            levels[other] = float(np.interp(step, trace.steps, trace.losses)), other.number
    order = sorted(levels, key=levels.__getitem__)
    live = list(
        islice((r for r in order if r in alive and _keeps_up(r, curves)), 1 + top_k + SPARE)
    )
    if len(live) < 2:
        return Field()
    ahead = order[: order.index(live[1])]
    counted = [other for other in ahead if other.status == "finished" and other.can_win]
    return Field(tuple(live[1:]), frozenset(ahead).difference(counted))


def _keeps_up(rival: Run, curves: Mapping[Run, Curve]) -> bool:
    if not np.isfinite(curves[rival].values[-1]):
        return False
    n_running = sum(run.status == "running" for run in curves)
    later = sum(len(curve) for run, curve in curves.items() if run.number > rival.number)
    return later <= STALE * (n_running - 1) * len(curves[rival])
