"""The axes that all pictures of running trials share."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from lc_pruners.analysis.running import Outlook, Running
from lc_pruners.curves import LARGEST, SIGNS, Array, Curve, Direction, as_trace, origin_of

# Curves fall steeply at first. The reports in this share of a run's steps may be off the scale.
STEEP = 0.08
# The value axis is even within this share of its reach from the bar, and logarithmic beyond.
# Lower shows small differences at the bar, and flattens the rest.
EVEN = 0.18
# A fan may draw the axis this many such distances past the bar.
BEYOND = 2.0
# The logarithmic part goes up to this many times as far, to show poor trials and the usual stop.
FAR = 15.0
MARGIN = 0.05


@dataclass(frozen=True)
class Frame:
    """The value axis is stretched around `centre`, since the winner is decided there.

    Attributes:
        low: The least value that is shown, and `high` the greatest.
    """

    first_step: float
    last_step: float
    centre: float
    unit: float
    low: float
    high: float

    def across(self, steps: ArrayLike) -> Array:
        """From 0 at the left to 1 at the right."""
        return (np.asarray(steps, float) - self.first_step) / (self.last_step - self.first_step)

    def up(self, values: ArrayLike) -> Array:
        """From 0 at the bottom to 1 at the top. What is far off the scale is brought nearer."""
        bottom, top = self._stretched([self.low, self.high])
        share = (self._stretched(values) - bottom) / (top - bottom)
        return (MARGIN + (1 - 2 * MARGIN) * share).clip(-3, 4)

    def ticks(self, count: int) -> list[float]:
        """About so many round values, evenly spread over the picture."""
        if self.unit > self.high - self.low:
            even = MaxNLocator(count, steps=[1, 2, 5]).tick_values(self.low, self.high)
            return [tick for tick in even if self.low <= tick <= self.high]
        bottom, top = self._stretched([self.low, self.high])
        edges = self.centre + self.unit * np.sinh(np.linspace(bottom, top, 4 * count + 1))
        # Each lies in the middle half of its stretch, so that no two are close.
        return [_roundest(edges[i + 1], edges[i + 3]) for i in range(0, 4 * count, 4)]

    def _stretched(self, values: ArrayLike) -> Array:
        # The frame itself may reach a little past the largest report.
        clipped = np.asarray(values, float).clip(-100 * LARGEST, 100 * LARGEST)
        return np.arcsinh((clipped - self.centre) / self.unit)


def frame_of(running: Running, featured: list[Outlook]) -> Frame | None:
    """It holds the incumbent and these trials. None if none of them has a finite report."""
    direction = running.trials.reports_direction
    sign = SIGNS[direction]
    curves = [outlook.trial.curve for outlook in featured]
    if running.incumbent:
        curves.append(running.incumbent.curve)
    curves = [curve for curve in curves if len(as_trace(curve, direction).steps)]
    if not curves:
        return None
    first, last = _steps(running, curves)

    lowest, highest = _extremes(curves, direction, first + STEEP * (last - first))
    fans = [outlook.fan for outlook in featured if outlook.fan]
    lowest += [sign * fan.median for fan in fans]
    if running.bar is None:
        # With no score to beat, the axis is even, and holds the middle half of each fan.
        lowest += [(sign * fan.quantiles[1:-1]).min() for fan in fans]
        centre = min(lowest)
        reach = _reach(highest, centre)
        low, high = sorted([sign * centre, sign * (centre + reach)])
        return Frame(first, last, sign * centre, 10 * reach, low, high)

    bar = float(np.clip(sign * running.bar, -LARGEST, LARGEST))
    centre = min([bar, *(sign * fan.median for fan in fans)])
    reach = max(_reach(highest, centre), bar - centre)
    unit = max(EVEN * reach, bar - centre)
    if centre > 0:
        # A loss that falls through several powers of ten gets a logarithmic axis.
        unit = min(unit, max(centre, 1e-4 * reach))
    best = min(centre - unit / 3, *lowest)
    for fan in fans:
        hope = min(sign * end for end in fan.interval)
        best = min(best, max(hope, centre - BEYOND * unit))
    if min(lowest) >= 0:
        best = max(best, 0.0)
    behind = [loss - centre for loss in [*highest, *_usual_stop(running, sign)]]
    reach = max([reach, *(gap for gap in behind if gap <= FAR * reach)])
    low, high = sorted([sign * best, sign * (centre + reach)])
    return Frame(first, last, sign * centre, unit, low, high)


def _extremes(
    curves: list[Curve], direction: Direction, settled_at: float
) -> tuple[list[float], list[float]]:
    """Each curve's lowest loss, and the highest that should be seen."""
    lowest, highest = [], []
    for curve in curves:
        trace = as_trace(curve, direction)
        settled = trace.losses[trace.steps >= min(trace.steps[-1], settled_at)]
        lowest.append(trace.losses.min())
        # A spike would flatten the rest.
        highest.append(max(np.quantile(settled, 0.95, method="higher"), trace.losses[-1]))
    return lowest, highest


def _usual_stop(running: Running, sign: float) -> list[float]:
    """The median loss at which trials were stopped, if any was."""
    losses = [sign * trial.curve.values[-1] for trial in running.trials.stopped]
    finite = sorted(filter(math.isfinite, losses))
    return finite[len(finite) // 2 :][:1]


def _steps(running: Running, curves: list[Curve]) -> tuple[float, float]:
    ends = [curve.steps[-1] for curve in curves]
    for outlook in running.outlooks:
        ends.append(outlook.fan.steps[-1] if outlook.fan else outlook.trial.last_step)
        ends.append(outlook.horizon or -math.inf)
    first = min(max(origin_of(curve.steps), min(0.0, curve.steps[0])) for curve in curves)
    return first, max(*ends, first + 1)


def _reach(highest: list[float], centre: float) -> float:
    """How far behind the centre the axis goes. A trial that has blown up is left off it."""
    least = 1e-6 * abs(centre) or 1e-6
    gaps = sorted(loss - centre for loss in highest if loss - centre > least)
    if not gaps:
        return 0.1 * abs(centre) or 1.0
    usual = gaps[(len(gaps) - 1) // 2]
    return float(max(gap for gap in gaps if gap <= 5 * usual))


def _roundest(low: float, high: float) -> float:
    """The number between these that has the fewest digits."""
    if low <= 0 <= high:
        return 0.0
    power = math.ceil(math.log10(max(abs(low), abs(high))))
    for exponent in range(power, power - 16, -1):
        for step in (10.0**exponent, 5 * 10.0 ** (exponent - 1), 2 * 10.0 ** (exponent - 1)):
            value = round((low + high) / 2 / step) * step
            if low <= value <= high:
                return value
    return low
