"""Running trials with their forecasts as fans, beside the incumbent and the stopped trials."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from lc_pruners.analysis.running import AHEAD, Outlook, Running
from lc_pruners.analysis.running_frame import Frame
from lc_pruners.analysis.trials import Trial
from lc_pruners.analysis.words import chance, setting
from lc_pruners.curves import Array
from lc_pruners.plot import BLUE, INK, RED, line_of, shorten

COLOURS = BLUE, RED, "#00875F", "#A8479A"
# More fans would hide one another. Each trial has its own small picture below this one.
MOST_FANS = len(COLOURS)
SLATE, STOP, LABEL = "#56657A", "#6e6e6e", "#444444"
# So many of the latest stopped trials, and of the best finished ones, are drawn behind.
MOST_STOPPED, MOST_FINISHED = 24, 4
# In inches: the size, and the margins at the left, bottom, right and top.
WIDE = (10.0, 4.7), (0.72, 0.5, 1.85, 0.46)
NARROW = (4.0, 4.5), (0.56, 0.48, 1.05, 0.66)


def featured_of(running: Running) -> list[Outlook]:
    """The likeliest to win, of those that have something to draw."""
    drawable = [one for one in running.outlooks if np.isfinite(one.trial.curve.values).any()]
    return drawable[:MOST_FANS]


def colours_of(running: Running, earlier: Mapping[str, str]) -> dict[str, str]:
    """By the names of the featured trials. Each keeps the one that it had when last drawn."""
    names = [outlook.trial.name for outlook in featured_of(running)]
    colours = {name: earlier[name] for name in names if name in earlier}
    for name in names:
        if name not in colours:
            colours[name] = next(colour for colour in COLOURS if colour not in colours.values())
    return colours


def chance_label(outlook: Outlook) -> str:
    if outlook.decision.reason == AHEAD:
        return "ahead"
    if outlook.decision.chance is None:
        return ""
    return chance(outlook.decision.chance).replace("under ", "<").replace("over ", ">")


def draw_running(
    running: Running, frame: Frame, colours: Mapping[str, str], narrow: bool = False
) -> Figure:
    """The margins are fixed, which is quicker than a layout, and steady as the page reloads."""
    (width, height), (left, bottom, right, top) = NARROW if narrow else WIDE
    figure = Figure(figsize=(width, height))
    box = left / width, bottom / height, 1 - (left + right) / width, 1 - (bottom + top) / height
    ax = figure.add_axes(box)
    size = 8.5 if narrow else 10.0
    _draw_axes(ax, running, frame, size, narrow)
    featured = featured_of(running)
    _draw_background(ax, running, frame, colours)
    for outlook in reversed(featured):
        _draw_trial(ax, frame, outlook, colours[outlook.trial.name], leads=outlook is featured[0])
    _draw_incumbent(ax, running, frame)
    _draw_margin(ax, running, frame, colours, size, narrow)
    _draw_legend(figure, running, size - 1, narrow)
    return figure


def _draw_axes(ax: Axes, running: Running, frame: Frame, size: float, narrow: bool) -> None:
    ax.set(xlim=(frame.first_step, frame.last_step), ylim=(0, 1))
    ticks = frame.ticks(6)
    ax.set_yticks(frame.up(ticks), [f"{tick:.8g}" for tick in ticks])
    is_whole = frame.last_step - frame.first_step >= 2
    ax.xaxis.set_major_locator(MaxNLocator(4 if narrow else 8, steps=[1, 2, 5], integer=is_whole))
    ax.tick_params(labelsize=size - 1, length=0, pad=4, labelcolor=LABEL)
    ax.grid(axis="y", color="#ececec", lw=0.8)
    ax.set_axisbelow(True)
    ax.spines[["top", "right", "left"]].set_visible(False)
    ax.spines["bottom"].set_color("#bbbbbb")
    ax.set_xlabel(running.trials.unit, size=size - 1, color=LABEL)
    metric = shorten(running.trials.curves.metric or "reported value", 36)
    ax.figure.text(0.008, 0.978, metric, size=size, weight="bold", va="top", parse_math=False)


def _line(trial: Trial, frame: Frame) -> Array:
    steps, values = line_of(trial.curve).T
    return np.c_[steps, frame.up(values)]


def _draw_background(ax: Axes, running: Running, frame: Frame, featured: Mapping[str, str]) -> None:
    stopped = [_line(trial, frame) for trial in running.trials.stopped[-MOST_STOPPED:]]
    finished = [_line(t, frame) for t in running.trials.ranked[:MOST_FINISHED] if len(t.curve)]
    ax.add_collection(LineCollection(stopped + finished, color="#cbcbcb", lw=0.7, zorder=1))
    if stopped:
        stops = [line[-1] for line in stopped]
        ax.plot(*np.transpose(stops), "x", color=STOP, ms=5, mew=1.1, label="stopped")
    others = []
    for outlook in running.outlooks:
        if len(outlook.trial.curve) and outlook.trial.name not in featured:
            others.append(_line(outlook.trial, frame))
    if others:
        ax.add_collection(LineCollection(others, color=SLATE, lw=0.6, alpha=0.3, zorder=1))
        latest = np.transpose([line[-1] for line in others])
        ax.plot(*latest, "o", color=SLATE, ms=3, mew=0, label="also running")


def _draw_trial(ax: Axes, frame: Frame, outlook: Outlook, colour: str, leads: bool) -> None:
    """Only the leader's fan has two bands, since many shades on one another turn to mud."""
    name, fan = outlook.trial.name, outlook.fan
    if fan:
        low, lower, median, upper, high = frame.up(fan.quantiles)
        shade, edge = to_rgba(colour, 0.14 if leads else 0.075), to_rgba(colour, 0.35)
        ax.fill_between(fan.steps, low, high, fc=shade, ec=edge, lw=0.5, label=f"fan {name}")
        if leads:
            ax.fill_between(fan.steps, lower, upper, color=colour, alpha=0.2, lw=0)
        ax.plot(fan.steps, median, color=colour, lw=1.4, dashes=(3, 1.6), label=f"forecast {name}")
    line = _line(outlook.trial, frame)
    ax.plot(*line.T, color=colour, lw=2.1, zorder=4, solid_capstyle="round", label=f"trial {name}")
    step, height = line[-1]
    marker = "o"
    if not 0 <= height <= 1:
        marker = "v" if height < 0 else "^"
    ax.plot(
        step, np.clip(height, 0, 1), marker, c=colour, ms=7, mec="white", zorder=6, clip_on=False
    )


def _draw_incumbent(ax: Axes, running: Running, frame: Frame) -> None:
    if running.incumbent and running.bar is not None:
        ax.plot(*_line(running.incumbent, frame).T, color=INK, lw=2.1, zorder=3, label="incumbent")


def _draw_margin(
    ax: Axes, running: Running, frame: Frame, colours: Mapping[str, str], size: float, narrow: bool
) -> None:
    """Each trial's interval stands beside the bar, and its name and chance beside that."""
    gap = 0.028 if narrow else 0.014
    featured = featured_of(running)
    names_at = 1 + gap * (len(featured) + 1.6)
    outside: dict[str, Any] = {"transform": ax.transAxes, "clip_on": False}
    labels = []
    if running.incumbent and running.bar is not None:
        height = float(frame.up(running.bar))
        ax.plot([0, names_at - gap], [height] * 2, c=INK, lw=0.9, dashes=(5, 3), **outside)
        name = "best" if narrow else f"best: {_name(running.incumbent, narrow)}"
        labels.append((height, INK, name, setting(running.bar), names_at - gap))
    for place, outlook in enumerate(featured, 1):
        if outlook.fan is None:
            continue
        x, colour = 1 + gap * place, colours[outlook.trial.name]
        ends = frame.up(outlook.fan.interval).clip(0, 1)
        height = float(frame.up(outlook.fan.median).clip(0, 1))
        ax.plot([x, x], ends, c=colour, lw=3.5, alpha=0.45, solid_capstyle="butt", **outside)
        ax.plot(x, height, "o", c=colour, ms=5.5, mec="white", mew=0.6, zorder=5, **outside)
        labels.append((height, colour, _name(outlook.trial, narrow), _verdict(outlook, narrow), x))
    labels.sort()
    heights = _spread([label[0] for label in labels], 0.115)
    if labels and not narrow and any(one.decision.chance is not None for one in featured):
        caption = "chance of beating\nthe best:" if running.incumbent else "chance of\nleading:"
        ax.text(names_at, heights[-1] + 0.075, caption, size=size - 1, color=LABEL, **outside)
    for y, (height, colour, name, verdict, x) in zip(heights, labels, strict=True):
        leader = [x, names_at - gap, names_at - gap / 4], [height, height, y]
        ax.plot(*leader, c=colour, lw=0.6, alpha=0.6, **outside)
        style = {"color": colour, "parse_math": False, **outside}
        ax.text(names_at, y + 0.004, name, size=size - 1, va="bottom", **style)
        ax.text(names_at, y - 0.004, verdict, size=size, va="top", weight="bold", **style)


def _name(trial: Trial, narrow: bool) -> str:
    if trial.name.isdigit() and len(trial.name) <= 5:
        return f"trial {trial.name}"
    return shorten(trial.name, 9 if narrow else 14)


def _verdict(outlook: Outlook, narrow: bool) -> str:
    label = chance_label(outlook)
    return label if narrow or outlook.decision.chance is None else f"{label} chance"


def _spread(heights: list[float], gap: float) -> list[float]:
    """Heights near these ascending ones that are `gap` apart, and within the picture."""
    if not heights:
        return []
    offsets = gap * np.arange(len(heights))
    wanted = np.array(heights) - offsets
    # Pushed up and pushed down, each keeps its gaps, and so does their mean.
    pushed_up = np.maximum.accumulate(wanted)
    pushed_down = np.minimum.accumulate(wanted[::-1])[::-1]
    between = ((pushed_up + pushed_down) / 2).clip(gap / 3, 1 - gap / 2 - offsets[-1])
    return (between + offsets).tolist()


def _draw_legend(figure: Figure, running: Running, size: float, narrow: bool) -> None:
    handles: list[Line2D | Patch] = []
    if running.outlooks:
        handles.append(Line2D([], [], c=SLATE, lw=1.6, marker="o", ms=4, label="running"))
    if any(outlook.fan for outlook in featured_of(running)):
        handles.append(Patch(color=SLATE, alpha=0.25, lw=0, label="90% forecast"))
    if running.incumbent:
        handles.append(Line2D([], [], c=INK, lw=2.1, label="best so far"))
    if running.trials.stopped:
        handles.append(Line2D([], [], c=STOP, lw=0.7, marker="x", ms=4.5, label="stopped"))
    figure.legend(
        handles=handles,
        loc="upper left" if narrow else "upper right",
        bbox_to_anchor=(0, 0.94) if narrow else (0.8, 0.982),
        ncols=2 if narrow else 4,
        frameon=False,
        fontsize=size,
        borderaxespad=0,
        borderpad=0.1,
        labelspacing=0.2,
        handlelength=1.6,
        labelcolor=LABEL,
    )
