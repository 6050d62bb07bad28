"""The futures of a run that has no other to be compared with: its trend, carried on.

Time is counted in e-folds of the steps trained. The run's gain per e-fold dies away as a power law,
and a heavy-tailed doubt surrounds that. The constants were fitted to the synthetic tasks and the
bundled tables, then adjusted for even coverage early and late in a run.
"""

from __future__ import annotations

from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri, stdtr, stdtrit

from lc_pruners.curves import Array, JudgeBy, Trace, origin_of
from lc_pruners.forecast import Rollouts

N_PATHS, MOST_STEPS = 400, 100
# A slope is taken from at most this many reports, since it compares every pair of them.
MOST_REPORTS = 100
# The power law's exponent is this times (1 + the exponent that the run has shown).
EXPONENT = 0.7
# A run that is getting worse goes on at this share of its pace.
WORSENING = 0.2
# The weights of four doubts, for endings better than the median and for worse: the noise, the gain
# expected, the error of the slope, and the level itself where there is little else to go by.
BETTER, WORSE = (0.75, 1.0, 2.5, 0.15), (1.2, 0.4, 1.2, 0.01)
# Of Student's t. Fewer leave more room for a late take-off or collapse.
DEGREES = 2


class Trend(NamedTuple):
    """A run at its latest report.

    Attributes:
        noise: The reports' mean distance from the trend, of which `jitter` is new at each one.
        gain: The fall of the loss per e-fold of steps.
    """

    level: float
    noise: float
    jitter: float
    gain: float
    gain_error: float
    exponent: float

    @classmethod
    def of(cls, x: Array, y: Array) -> Trend:
        """From the losses `y` at log times `x`: the latest half, and the quarter before that."""
        half = max(0, min(int(x.searchsorted(x[-1] - np.log(2))), len(x) - 3))
        quarter = max(0, min(int(x.searchsorted(x[half] - np.log(2))), half - 2))
        late, early = slice(half, None), slice(quarter, half + 1)
        gain, before = _fall(x[late], y[late]), _fall(x[early], y[early])
        levels = y + gain * (x - x[-1])
        level = float(np.median(levels[-max(3, len(x) // 10) :]))
        noise = float(np.abs(levels[late] - level).mean())
        jitter = float(np.abs(np.diff(y[late], 3)).mean() / 3.6) if len(y[late]) > 3 else noise
        error = noise / (float(x[late].std() * min(len(x[late]), MOST_REPORTS) ** 0.5) or 1.0)
        shown = 0.0
        if gain * before > 0:
            shown = np.log(before / gain) / (x[late].mean() - x[early].mean())
        # A gain counts as far as it stands out from its error.
        if gain:
            gain *= (gain / np.hypot(gain, 2 * error)) ** 2
        return cls(level, noise, jitter, gain, error, max(0.1, EXPONENT * (1 + min(shown, 3))))


def _fall(x: Array, y: Array) -> float:
    """Theil and Sen's slope, which a spike does not move; positive if `y` falls."""
    kept = np.unique(np.linspace(0, len(x) - 1, MOST_REPORTS).round().astype(int))
    x, y = x[kept], y[kept]
    i, j = np.nonzero(x[:, None] < x)
    return float(np.median((y[i] - y[j]) / (x[j] - x[i]))) if len(i) else 0.0


class TrendRollouts(Rollouts):
    """At each step, Student's t, with one width for better losses and another for worse."""

    def __init__(self, trace: Trace, until: float, seed: int) -> None:
        origin, now = origin_of(trace.steps), trace.steps[-1]
        interval = (now - origin) / len(trace.steps)
        count = int(np.clip(round((until - now) / interval), 1, MOST_STEPS))
        self._steps, self._seed = np.linspace(now, until, count + 1)[1:], seed
        trend = Trend.of(np.log(trace.steps - origin), trace.losses)
        ahead = np.log((self._steps - origin) / (now - origin))
        gain = trend.gain * -np.expm1(-trend.exponent * ahead) / trend.exponent
        self._medians = trend.level - (gain if trend.gain > 0 else WORSENING * gain)
        size = abs(trend.level) or float(np.ptp(trace.losses)) or 1.0
        doubts = np.c_[
            np.full(count, trend.noise + 1e-9 * size),
            gain,
            trend.gain_error * ahead**2,
            size * (0.01 + 1 / len(trace.steps) ** 2) * ahead**2,
        ]
        self._better, self._worse = (np.hypot.reduce(doubts * w, axis=1) for w in (BETTER, WORSE))
        self._jitter = np.minimum(trend.jitter / self._better, 1)

    @property
    def steps(self) -> Array:
        return self._steps

    @cached_property
    def paths(self) -> Array:
        """A path keeps its rank among the others, but for the jitter."""
        rng, share = np.random.default_rng(self._seed), self._jitter
        lasting = ndtri((rng.permutation(N_PATHS)[:, None] + 0.5) / N_PATHS)
        mixed = np.sqrt(1 - share**2) * lasting + share * rng.standard_normal((N_PATHS, len(share)))
        return self._quantiles(ndtr(mixed).clip(0.5 / N_PATHS, 1 - 0.5 / N_PATHS))

    def chance_below(self, bar: float, judge_by: JudgeBy) -> float:
        gap = bar - self._medians[-1]
        chance = float(stdtr(DEGREES, gap / (self._better if gap < 0 else self._worse)[-1]))
        if judge_by == "best":
            return max(chance, float((self.paths.min(axis=1) < bar).mean()))
        return chance

    def score_quantiles(self, levels: Array, judge_by: JudgeBy) -> Array:
        if judge_by == "best":
            return super().score_quantiles(levels, judge_by)
        return self._quantiles(levels[:, None])[:, -1]

    def _quantiles(self, levels: Array) -> Array:
        t = stdtrit(DEGREES, levels)
        return self._medians + t * np.where(t < 0, self._better, self._worse)
