"""A Pareto front in two of its objectives, with the stopped trials' forecasts beside it."""

from __future__ import annotations

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from lc_pruners.analysis.front import ParetoFront
from lc_pruners.curves import LARGEST, SIGNS, Array
from lc_pruners.plot import BLUE, GREY, INK, RED, finish, set_value_range, shorten

# The intervals of more stops, or the names of more members, would hide the front.
MOST_INTERVALS, MOST_NAMES = 20, 20


def draw_pair(front: ParetoFront, x: int, y: int, ax: Axes) -> None:
    """Objective `y` against objective `x`."""

    def pair(rows: Any) -> Array:
        return np.reshape(rows, (-1, len(front.names)))[:, [x, y]].clip(-LARGEST, LARGEST)

    stops = [stop.objectives for stop in front.stops.values() if stop.objectives]
    forecasts = pair([[one["forecast"] for one in stop] for stop in stops])
    low, high = (pair([[one["interval"][i] for one in stop] for stop in stops]) for i in (0, 1))
    members, dominated = pair([one.values for one in front.members]), pair(front.dominated)
    every, limits = np.r_[members, dominated, forecasts], []
    for axis, j in enumerate((x, y)):
        sign = SIGNS[front.directions[j]]
        shown = _shown(sign * every[:, axis], sign * members[:, axis])
        limits.append(set_value_range(ax, shown, sign, "xy"[axis]))
    least, most = np.transpose(limits)

    def scatter(points: Array, label: str, size: float, **style: Any) -> None:
        if len(points):
            off = ((points < least) | (points > most)).any(axis=1).sum()
            label += f" ({len(points):,})" + f",\n{off:,} off the scale" * bool(off)
            ax.scatter(points[:, 0], points[:, 1], size, label=label, **style)

    scatter(members, "on the front", 26, color=INK, zorder=4)
    lost = members[[not one.kept for one in front.members]]
    scatter(lost, "would be lost", 110, facecolor="none", edgecolor=RED, zorder=4)
    scatter(dominated, "dominated", 16, color=BLUE, alpha=0.6, lw=0, zorder=3)
    scatter(forecasts, "stopped, as forecast", 20, color=RED, marker="x", lw=0.9, zorder=3)
    if stops:
        near = slice(MOST_INTERVALS)
        label = "90% interval" + f", closest {MOST_INTERVALS}" * (len(stops) > MOST_INTERVALS)
        ax.hlines(forecasts[near, 1], low[near, 0], high[near, 0], RED, lw=0.7, alpha=0.4)
        ax.vlines(
            forecasts[near, 0], low[near, 1], high[near, 1], RED, lw=0.7, alpha=0.4, label=label
        )
    if len(front.names) == 2:
        ax.step(*members.T, where="pre", color=GREY, lw=1)
    # Names go on the better side, which is empty.
    right, up = (-SIGNS[front.directions[j]] for j in (x, y))
    place: Any = {"ha": "left" if right > 0 else "right", "va": "bottom" if up > 0 else "top"}
    place |= {"textcoords": "offset points", "size": 7, "parse_math": False}
    for one, point in zip(
        front.members, members if len(members) <= MOST_NAMES else (), strict=False
    ):
        ax.annotate(shorten(one.trial), tuple(point), (3 * right, 2 * up), **place)
    finish(ax, *(f"{shorten(front.names[j], 40)} ({front.directions[j]})" for j in (x, y)))


def _shown(losses: Array, members: Array) -> Array:
    """The whole front, and the rest as far as they do not flatten it."""
    worst = max(members.max(), np.median(losses))
    reach = 2 * (worst - members.min()) or np.inf
    return losses[(members.min() - reach <= losses) & (losses <= worst + reach)]
