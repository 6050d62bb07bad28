"""A saved search, as the state of a study."""

from __future__ import annotations

from collections.abc import Sequence

from lc_pruners.curves import Curve, CurveSet, Direction, JudgeBy, direction_of_reports
from lc_pruners.decision import from_fields
from lc_pruners.study.forecaster import Forecaster
from lc_pruners.study.ledger import Ledger
from lc_pruners.study.results import Result, infer_judge_by
from lc_pruners.study.settings import Settings


def forecaster_of(curves: Sequence[Curve], direction: Direction) -> Forecaster:
    """Each run is numbered by its place in `curves`. `direction` is that of the objective."""
    of_reports = direction_of_reports(CurveSet(curves, direction=direction), direction)
    settings = Settings(direction=of_reports)
    return Forecaster(_ledger_of(curves, settings, direction), settings)


def scored_by(curves: Sequence[Curve], direction: Direction) -> JudgeBy:
    """The report that a saved search's objectives follow."""
    scored = [curve for curve in curves if curve.objective is not None]
    finished = _ledger_of(scored, Settings(), direction).finished
    return infer_judge_by([Result.of(run) for run in finished]) or "last"


def _ledger_of(curves: Sequence[Curve], settings: Settings, direction: Direction) -> Ledger:
    ledger = Ledger(settings, [direction])
    for number, curve in enumerate(curves):
        run = ledger.open(number, number, curve.params)
        for step, value in zip(curve.steps.tolist(), curve.values.tolist(), strict=True):
            run.report(step, value)
        run.feasible, run.stop = not curve.infeasible, from_fields(curve.stored, "")
        if not curve.cut_short:
            objectives = None if curve.objective is None else [curve.objective]
            ledger.close(run, "finished", number, objectives)
        elif curve.status != "running":
            ledger.close(run, curve.status, number, None)
    return ledger
