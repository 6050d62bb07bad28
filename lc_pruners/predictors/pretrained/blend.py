"""Two forecasts of one run as one."""

from __future__ import annotations

from functools import cached_property

import numpy as np
from scipy.special import expit

from lc_pruners.curves import Array, JudgeBy
from lc_pruners.forecast import Rollouts

# The log odds at which the blend's quantiles are tabulated.
LOG_ODDS = np.sinh(np.linspace(-3.2, 3.2, 65))


class Blend(Rollouts):
    """Each quantile of the score moves the share `weight` of the way from `own`'s to `other`'s.

    This is Vincentization (Ratcliff, 1979). Unlike a mixture, it is no wider than its parts.
    """

    def __init__(self, own: Rollouts, other: Rollouts, weight: float) -> None:
        self._own, self._other, self._weight = own, other, weight
        self._tables: dict[str, Array] = {}

    @property
    def chance_to_lead(self) -> float | None:  # type: ignore[override]
        return self._own.chance_to_lead

    @property
    def steps(self) -> Array:
        return self._own.steps

    @cached_property
    def paths(self) -> Array:
        """The first forecast's, each bent towards the blend's ending of the same rank."""
        paths = self._own.paths
        levels = (paths[:, -1].argsort().argsort() + 0.5) / len(paths)
        shifts = self.score_quantiles(levels, "last") - paths[:, -1]
        return paths + shifts[:, None] * np.arange(1, len(self.steps) + 1) / len(self.steps)

    def score_quantiles(self, levels: Array, judge_by: JudgeBy) -> Array:
        own, other = (part.score_quantiles(levels, judge_by) for part in (self._own, self._other))
        return own + self._weight * (other - own)

    def chance_below(self, bar: float, judge_by: JudgeBy) -> float:
        if judge_by not in self._tables:
            self._tables[judge_by] = self.score_quantiles(expit(LOG_ODDS), judge_by)
        return float(expit(np.interp(bar, self._tables[judge_by], LOG_ODDS)))
