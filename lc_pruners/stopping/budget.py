"""The end of a budget: no trial starts or goes on that could not finish."""

from __future__ import annotations

from lc_pruners.curves import origin_of
from lc_pruners.decision import Decision
from lc_pruners.stopping.controller import Controller
from lc_pruners.study.budget import Budget
from lc_pruners.study.forecaster import Forecaster
from lc_pruners.study.run import Run

# How many of the latest trials show what one costs.
LATEST = 20
# Until a trial has finished, one is given up only if it seems to need this many times the seconds
# that are left. Its first steps may be its slowest.
BENEFIT_OF_DOUBT = 2.0
UNPLANNED = "the end of the budget could not be planned"


def stop_if_late(run: Run, controller: Controller, budget: Budget) -> Decision | None:
    """Stop a run that cannot finish, and give the stop."""
    ledger, forecaster = controller.ledger, controller.forecaster
    if run.cut_short or not (run.steps and budget.limited):
        return None
    late = budget.steps_left < 0 or budget.seconds_left <= 0
    with controller.guard(UNPLANNED):
        if budget.steps_left >= 0 and forecaster.state.horizons.at_last_step(run):
            return None
        # An earlier study's length is too weak a ground for giving up.
        horizon = None if forecaster.state.horizons.unknown else forecaster.horizon(run)
        need = _least_share(forecaster) * (horizon or 0.0) - run.steps[-1]
        seconds = (need - 1) * run.state.pace / (1.0 if ledger.n_finished else BENEFIT_OF_DOUBT)
        if not controller.settings.dry_run:
            late = late or need > budget.steps_left or seconds >= budget.seconds_left
    if late:
        run.stop = Decision(stop=True, reason="out_of_budget", step=run.steps[-1])
    return run.stop if late else None


def can_start(controller: Controller, budget: Budget) -> bool:
    """Whether a new trial could finish, if it is among the quicker ones."""
    ledger, forecaster = controller.ledger, controller.forecaster
    if not (budget.limited and budget.share_left):
        return not budget.limited
    with controller.guard(UNPLANNED):
        share, latest = _least_share(forecaster), ledger.ended[-LATEST:]
        lengths = {r: share * (forecaster.horizon(r) or 0.0) - origin_of(r.steps) for r in latest}
        given = controller.settings.max_step
        steps = min(lengths.values(), default=0 if callable(given) else given or 0)
        times = sorted(n * run.state.pace for run, n in lengths.items() if run.state.pace)
        seconds = times[len(times) // 4] if times and ledger.n_finished else 0.0
        return steps <= budget.steps_left and seconds <= budget.seconds_left
    return True


def _least_share(forecaster: Forecaster) -> float:
    """Of its horizon that a recent finished trial ran. Trials may stop themselves."""
    finished = forecaster.ledger.finished[-LATEST:]
    shares = [r.steps[-1] / end for r in finished if (end := forecaster.horizon(r))]
    return min([1.0, *shares])
