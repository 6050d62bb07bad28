"""What a recorded run scores."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from lc_pruners.curves import SIGNS, Array, Curve, Direction, JudgeBy, score_of


def loss_of(curve: Curve, direction: Direction, judge_by: JudgeBy) -> float:
    """The run's last or best report as a loss; infinite if that is not a finite number."""
    return score_of(SIGNS[direction] * curve.values, judge_by)


def objective_losses(curves: Sequence[Curve], direction: Direction) -> Array:
    """What each run scored in its search, as a loss; infinite unless it finished with a number.

    That is the recorded objective if every finished run has one, and else the last report.
    """
    scored = np.array([len(curve) > 0 or curve.objective is not None for curve in curves], bool)
    finished = scored & [curve.status == "finished" for curve in curves]
    whole = [curve for curve, done in zip(curves, finished, strict=True) if done]
    losses = np.full(len(curves), math.inf)
    if all(curve.objective is not None for curve in whole):
        objectives = np.array([curve.objective for curve in whole], dtype=float)
        losses[finished] = np.where(
            np.isfinite(objectives), SIGNS[direction] * objectives, math.inf
        )
    else:
        losses[finished] = [loss_of(curve, direction, "last") for curve in whole]
    return losses
