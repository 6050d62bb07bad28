"""A saved search, as the state of a study."""

from __future__ import annotations

from collections.abc import Sequence

from lc_pruners.curves import Curve, CurveSet, Direction, direction_of_reports
from lc_pruners.decision import from_fields
from lc_pruners.study.forecaster import Forecaster
from lc_pruners.study.ledger import Ledger
from lc_pruners.study.settings import Settings


def forecaster_of(curves: Sequence[Curve], direction: Direction) -> Forecaster:
    """Each run is numbered by its place in `curves`. `direction` is that of the objective."""
    ledger = Ledger()
    for number, curve in enumerate(curves):
        run = ledger.open(number, number, curve.params)
        for step, value in zip(curve.steps.tolist(), curve.values.tolist(), strict=True):
            run.report(step, value)
        run.feasible, run.stop = not curve.infeasible, from_fields(curve.stored, "")
        finished = not curve.cut_short
        objectives = [curve.objective] if finished and curve.objective is not None else None
        if curve.status != "running":
            ledger.close(run, "finished" if finished else curve.status, number, objectives)
    of_reports = direction_of_reports(CurveSet(curves, direction=direction), direction)
    return Forecaster(ledger, Settings(direction=of_reports), direction)
