"""What a recorded run scores."""

from __future__ import annotations

import math
from collections.abc import Iterable

import numpy as np

from lc_pruners.curves import SIGNS, Curve, Direction, JudgeBy


def loss_of(curve: Curve, direction: Direction, judge_by: JudgeBy) -> float:
    """The run's last or best report as a loss; infinite if that is not a finite number."""
    losses = np.where(np.isfinite(curve.values), SIGNS[direction] * curve.values, math.inf)
    return float(losses[-1] if judge_by == "last" else losses.min())


def infer_judge_by(curves: Iterable[Curve], direction: Direction) -> JudgeBy:
    """The report that the recorded objectives equal more often; "last" where there are none."""
    votes = 0
    for curve in curves:
        if curve.objective is not None:
            loss = SIGNS[direction] * curve.objective
            votes += math.isclose(loss, loss_of(curve, direction, "best"), rel_tol=1e-6)
            votes -= math.isclose(loss, loss_of(curve, direction, "last"), rel_tol=1e-6)
    return "best" if votes > 0 else "last"
