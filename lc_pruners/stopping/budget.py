"""What a budget still allows."""

from __future__ import annotations

import math
from typing import NamedTuple

from lc_pruners.curves import origin_of
from lc_pruners.decision import Decision
from lc_pruners.stopping.controller import Controller
from lc_pruners.study.ledger import Run

# How many of the latest trials show what one costs.
LATEST = 20
# Until a trial has finished, one is given up only if it seems to need this many times the seconds
# that are left. Its first steps may be its slowest.
BENEFIT_OF_DOUBT = 2.0
UNPLANNED = "the end of the budget could not be planned"


class Left(NamedTuple):
    """What remains of a budget."""

    trials: float = math.inf
    steps: float = math.inf
    seconds: float = math.inf


def out_of_budget(run: Run) -> Decision:
    return Decision(stop=True, reason="out_of_budget", step=run.steps[-1] if run.steps else None)


def stop_if_late(run: Run, controller: Controller, left: Left) -> Decision | None:
    """Stop a run that cannot finish, and give the stop. One of unknown length goes on."""
    if run.cut_short or controller.settings.dry_run:
        return None
    with controller.guard(UNPLANNED):
        need = (controller.forecaster.horizon(run) or 0.0) - run.steps[-1]
        slack = 1.0 if controller.ledger.n_finished else BENEFIT_OF_DOUBT
        if need > left.steps or (need - 1) * run.state.pace >= slack * left.seconds:
            run.stop = out_of_budget(run)
            return run.stop
    return None


def can_start(controller: Controller, left: Left) -> bool:
    """Whether a new trial could finish, if it is among the quicker ones."""
    if min(left) <= 0:
        return False
    with controller.guard(UNPLANNED):
        ledger, horizon = controller.ledger, controller.forecaster.horizon
        lengths = {r: (horizon(r) or 0.0) - origin_of(r.steps) for r in ledger.ended[-LATEST:]}
        times = [n * run.state.pace for run, n in lengths.items() if run.state.pace]
        given = controller.settings.max_step
        steps = _quartile(list(lengths.values())) if lengths or callable(given) else given or 0
        return steps <= left.steps and (not ledger.n_finished or _quartile(times) <= left.seconds)
    return True


def _quartile(values: list[float]) -> float:
    return sorted(values)[len(values) // 4] if values else 0.0
