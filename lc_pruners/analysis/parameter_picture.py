"""The objective against one parameter."""

from __future__ import annotations

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter

from lc_pruners._checks import as_number
from lc_pruners.analysis.findings import Findings
from lc_pruners.analysis.pictures import fit_to_best
from lc_pruners.analysis.words import setting
from lc_pruners.curves import LARGEST, Array
from lc_pruners.plot import BLUE, GREY, INK, ORANGE, PINK, RED, shorten
from lc_pruners.sampling.space import Dimension

# The labels of more categories would overlap.
MOST_LABELS = 16
# Of more trials, the stopped ones are drawn small and faint, so that the finished ones show.
CROWD = 500


def draw_parameter(found: Findings, dimension: Dimension, ax: Axes) -> None:
    """The objective's axis is the same for every parameter."""
    name, sign = dimension.name, found.trials.sign
    losses = np.array(list(found.endings.values()))
    limits = fit_to_best(ax, losses[np.isfinite(losses)].clip(-LARGEST, LARGEST), sign)
    trials = [t for t in found.endings if name in t.curve.params]
    x = np.array([dimension.number(trial.curve.params[name]) for trial in trials], float)
    if dimension.choices:
        places = _place_categories(ax, dimension.choices)
        x = np.interp(x, range(len(places)), places)
        x = x + np.random.default_rng(0).uniform(-0.2, 0.2, len(x))
    else:
        _mark_range(found, dimension, ax)
    y = sign * np.array([found.endings[trial] for trial in trials])

    def scatter(label: str, rows: Any, **style: Any) -> None:
        if np.any(rows):
            ax.scatter(
                x[rows], y[rows].clip(*limits), label=label, zorder=3, clip_on=False, **style
            )

    finished = np.array([trial.state == "finished" for trial in trials], bool)
    inside = y == y.clip(*limits)
    minor = {"s": 18} if len(x) < CROWD else {"s": 5, "alpha": 0.4}
    ring = {"facecolor": "none", "edgecolor": GREY, "lw": 0.8}
    scatter("stopped, at its forecast", inside & ~finished, **ring, **minor)
    size = 18 if finished.sum() < CROWD else 6
    scatter("finished", inside & finished, s=size, color=BLUE, alpha=0.7, lw=0)
    away = "^" if sign > 0 else "v"
    scatter("off the scale", ~inside & np.isfinite(y), color=GREY, lw=0, marker=away, **minor)
    scatter("no usable result", np.isinf(y), color=PINK, marker="x", lw=1, **minor)
    chosen = [trial is found.chosen for trial in trials]
    scatter("recommended", chosen, s=130, color=RED, marker="*", edgecolor="white", lw=0.5)
    ax.set_ylabel(shorten(found.trials.curves.metric or "objective"), parse_math=False)
    ax.tick_params(labelsize=9)
    ax.spines[["top", "right"]].set_visible(False)


def _place_categories(ax: Axes, choices: tuple[Any, ...]) -> Array:
    """Labels the axis, with numbers in their order, and gives each choice's place on it."""
    order = np.lexsort((np.array(list(map(str, choices))), np.array(list(map(as_number, choices)))))
    labels = []
    if len(order) <= MOST_LABELS:
        labels = [shorten(setting(choices[i]), 14) for i in order]
    crowded = len(labels) * max(map(len, labels), default=0) > 32
    slant: Any = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"} if crowded else {}
    ax.set_xticks(range(len(labels)), labels, parse_math=False, **slant)
    ax.set_xlim(-0.5, len(order) - 0.5)
    return order.argsort().astype(float)


def _use_log_scale(ax: Axes, dimension: Dimension) -> None:
    """Sizes are marked at powers of two. Fractions of two would be too long to fit."""
    is_wide, is_size = dimension.high > 100 * dimension.low, dimension.low >= 1
    ax.set_xscale("log", base=2 if is_size and not is_wide else 10)
    ax.xaxis.set_major_formatter("{x:g}")
    ax.xaxis.set_minor_formatter(NullFormatter())
    if is_wide or is_size:
        ax.locator_params("x", numticks=6)
    else:
        ax.xaxis.set_major_locator(LogLocator(subs=(1, 3)))


def _mark_range(found: Findings, dimension: Dimension, ax: Axes) -> None:
    if dimension.log:
        _use_log_scale(ax, dimension)
    else:
        ax.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5], integer=dimension.high > 2))
    ax.update_datalim([(dimension.low, 0), (dimension.high, 0)], updatey=False)
    if any(dimension.name in trial.curve.ranges for trial in found.trials):
        for end in dimension.low, dimension.high:
            ax.axvline(end, color=INK, ls="--", lw=0.8)
    for wider in found.ranges:
        if wider.name == dimension.name:
            ends = [pair[wider.end == "high"] for pair in (wider.declared, wider.proposed)]
            ax.axvspan(*ends, color=ORANGE, alpha=0.2, lw=0)
