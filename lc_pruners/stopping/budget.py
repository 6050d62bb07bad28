"""What a budget still allows."""

from __future__ import annotations

import math
from typing import NamedTuple

from lc_pruners.curves import origin_of
from lc_pruners.study.forecaster import Forecaster
from lc_pruners.study.ledger import Run

# How many of the latest trials show what one costs.
LATEST = 20
# Until a trial has finished, one is given up only if it seems to need this many times the seconds
# that are left. Its first steps may be its slowest.
BENEFIT_OF_DOUBT = 2.0


class Left(NamedTuple):
    """What remains of a budget."""

    trials: float = math.inf
    steps: float = math.inf
    seconds: float = math.inf


def can_finish(run: Run, study: Forecaster, left: Left) -> bool:
    """True too if its length is not known."""
    need = (study.horizon(run) or 0.0) - (run.steps[-1] if run.steps else 0.0)
    slack = 1.0 if study.ledger.n_finished else BENEFIT_OF_DOUBT
    return need <= left.steps and (need - 1) * run.state.pace < slack * left.seconds


def can_start(study: Forecaster, left: Left) -> bool:
    """Whether a new trial could finish, if it is among the quicker ones."""
    if min(left) <= 0:
        return False
    latest = study.ledger.ended[-LATEST:]
    lengths = [(study.horizon(run) or 0.0) - origin_of(run.steps) for run in latest]
    times = [n * run.state.pace for n, run in zip(lengths, latest, strict=True) if run.state.pace]
    given = study.settings.max_step
    steps = _quartile(lengths) if lengths else given if isinstance(given, int | float) else 0
    return steps <= left.steps and (not study.ledger.n_finished or _quartile(times) <= left.seconds)


def _quartile(values: list[float]) -> float:
    return sorted(values)[len(values) // 4] if values else 0.0
