"""Until a trial has finished, running trials stand in for the incumbent."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from lc_pruners.curves import as_trace
from lc_pruners.study.forecaster import Forecaster
from lc_pruners.study.ledger import Ledger
from lc_pruners.study.run import Run

# A running trial is presumed dead once later trials have made this many times the reports that
# they would have made at its pace.
STALE = 2


def others_running(run: Run, ledger: Ledger) -> list[Run]:
    """Those that have reported, in the order in which they began."""
    others = [other for other in ledger.running.values() if other is not run and other.steps]
    return sorted(others, key=lambda other: other.number)


def alive_beside(run: Run, ledger: Ledger) -> set[Run]:
    """The feasible running trials that have reported since this one was first judged.

    That leaves out a killed worker's trial, which stays running for ever.
    """
    seen = run.state.seen
    if seen is None:
        seen = ledger.progress() if len(run.steps) == 1 else {}
    alive = set()
    for other in others_running(run, ledger):
        moved = len(other.steps) > seen.get(str(other.name), 0)
        began_together = len(other.steps) == len(run.steps) == 1
        if other.feasible and (moved or began_together):
            alive.add(other)
    return alive


def rivals_of(run: Run, forecaster: Forecaster) -> tuple[list[Run], set[Run]]:
    """The stand-ins, best first, and the runs that lead them and must be hidden from a predictor.

    The live leader is no rival: it may yet crash or prove infeasible.
    """
    ledger = forecaster.ledger
    alive = alive_beside(run, ledger)
    if len(alive) < 2:
        return [], set()
    others = [*forecaster.state.ended, *forecaster.counted(others_running(run, ledger))]
    step, levels = run.steps[run.n_read - 1], {}
    for other in others:
        trace = as_trace(other.curve(), ledger.reports.direction)
        if other is not run and len(trace.steps) and trace.steps[-1] >= step:
            levels[other] = float(np.interp(step, trace.steps, trace.losses)), other.number
    order = sorted(levels, key=levels.__getitem__)
    live = [other for other in order if other in alive and _keeps_up(other, [*others, run])]
    # One more than `top_k` is forecast, in case the present order is not the final one.
    rivals = live[1 : forecaster.settings.top_k + 2]
    if not rivals:
        return [], set()
    ahead = order[: order.index(rivals[0])]
    return rivals, {other for other in ahead if other.status != "finished" or not other.feasible}


def _keeps_up(rival: Run, runs: Sequence[Run]) -> bool:
    n_running = sum(run.status == "running" for run in runs)
    later = sum(run.n_read for run in runs if run.number > rival.number)
    recent = later <= STALE * (n_running - 1) * rival.n_read
    return recent and math.isfinite(rival.losses[rival.n_read - 1])
