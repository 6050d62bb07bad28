"""The objective against one parameter."""

from __future__ import annotations

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, NullFormatter

from lc_pruners._checks import as_number
from lc_pruners.analysis.findings import Findings
from lc_pruners.analysis.pictures import fit_to_best
from lc_pruners.analysis.words import setting
from lc_pruners.curves import LARGEST, Array
from lc_pruners.plot import BLUE, GREY, INK, ORANGE, PINK, RED, shorten
from lc_pruners.sampling.space import Dimension

# The labels of more categories would overlap.
MOST_LABELS = 16
STYLES: dict[str, dict[str, Any]] = {
    "stopped, at its forecast": {"facecolor": "none", "edgecolor": GREY, "lw": 0.8},
    "finished": {"color": BLUE, "alpha": 0.7, "lw": 0},
    "off the scale": {"color": GREY, "lw": 0},
    "no usable result": {"color": PINK, "marker": "x", "lw": 1},
    "recommended": {"color": RED, "marker": "*", "s": 130, "edgecolor": "white", "lw": 0.5},
}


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
    finished = np.array([trial.state == "finished" for trial in trials], bool)
    inside, chosen = y == y.clip(*limits), [trial is found.chosen for trial in trials]
    groups = inside & ~finished, inside & finished, ~inside & np.isfinite(y), np.isinf(y), chosen
    away = {"off the scale": {"marker": "^" if sign > 0 else "v"}}
    for (label, style), rows in zip(STYLES.items(), groups, strict=True):
        style = {"s": 18 if len(x) < 500 else 6, "clip_on": False} | style | away.get(label, {})
        if np.any(rows):
            ax.scatter(x[rows], y[rows].clip(*limits), label=label, zorder=3, **style)
    ax.set_ylabel(shorten(found.trials.curves.metric or "objective"), parse_math=False)
    ax.tick_params(labelsize=9)
    ax.spines[["top", "right"]].set_visible(False)


def _place_categories(ax: Axes, choices: tuple[Any, ...]) -> Array:
    """Labels the axis, with numbers in their order, and gives each choice's place on it."""
    order = np.lexsort((np.array(list(map(str, choices))), np.array(list(map(as_number, choices)))))
    labels = [shorten(setting(choices[i]), 14) for i in order] * (len(order) <= MOST_LABELS)
    crowded = len(labels) * max(map(len, labels), default=0) > 32
    slant: Any = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"} if crowded else {}
    ax.set_xticks(range(len(labels)), labels, parse_math=False, **slant)
    ax.set_xlim(-0.5, len(order) - 0.5)
    return order.argsort().astype(float)


def _mark_range(found: Findings, dimension: Dimension, ax: Axes) -> None:
    if dimension.log:
        ax.set_xscale("log", base=10 if dimension.high > 100 * dimension.low else 2)
        ax.xaxis.set_major_formatter("{x:g}")
        ax.xaxis.set_minor_formatter(NullFormatter())
        ax.locator_params("x", numticks=6)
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
