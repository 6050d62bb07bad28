"""The pictures that `race` draws."""

from __future__ import annotations

import math
from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator

from lc_pruners.analysis.words import counted
from lc_pruners.bench.race.entrants import DEFAULTS, ENTRANTS, OURS
from lc_pruners.bench.race.scores import Score, Scores, geometric_mean, overall
from lc_pruners.cli.pictures import PEER_COLOURS
from lc_pruners.plot import BLUE, INK, plain_log_ticks

COLOURS = dict(zip(ENTRANTS, [BLUE, INK, *PEER_COLOURS, "#009E73"], strict=False))


def ratios_by_condition(results: Mapping[str, Scores], unit: str) -> Figure:
    """A row for each condition, in which each entrant has its result over the defaults'."""
    first = overall(next(iter(results.values())))
    entrants = [name for name in first if name != DEFAULTS]
    row_height = 0.25 + 0.07 * len(entrants)
    figure = Figure(figsize=(9, 1.8 + row_height * len(results)), layout="constrained")
    ax = figure.add_subplot(xscale="log")
    ax.axvline(1, c=INK, lw=1, label=_label(DEFAULTS, first[DEFAULTS]))
    offsets = np.linspace(-0.5, 0.5, len(entrants) + 2)[1:-1]
    for entrant, offset in zip(entrants, offsets, strict=True):
        ratios = []
        for by_job in results.values():
            scores = overall(by_job)
            ratios.append(geometric_mean(scores[entrant].log_ratios(scores[DEFAULTS])))
        mean, low, high = np.transpose(ratios)
        heights = np.arange(len(results)) + offset
        colour, width = COLOURS[entrant], _width(entrant)
        ax.hlines(heights, low, high, color=colour, lw=width)
        ax.plot(mean, heights, "o", c=colour, ms=3 * width, label=_label(entrant, first[entrant]))
    for row in range(0, len(results), 2):
        ax.axhspan(row - 0.5, row + 0.5, color="#f4f4f4", zorder=0)
    ax.set_yticks(range(len(results)), list(results))
    ax.set_ylim(len(results) - 0.5, -0.5)
    ax.set_xlabel(f"{unit} over that of Optuna's defaults, with 90% intervals; left is better")
    plain_log_ticks(ax.xaxis)
    ax.xaxis.set_major_locator(LogLocator(subs=(1, 1.5, 2, 3, 5, 7)))
    ax.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside lower center", ncols=3, frameon=False, fontsize=9)
    return figure


def _label(entrant: str, score: Score) -> str:
    return f"{ENTRANTS[entrant].label}, {counted(len(score.logs), 'seed')}"


def _width(entrant: str) -> float:
    return 2.4 if entrant == OURS else 1.3


def result_against_budget(scores: Scores, units: Mapping[str, str]) -> Figure:
    """A panel for each job. An entrant that ran on fewer seeds than the others is dashed."""
    columns = 2 if len(scores) == 4 else min(len(scores), 3)
    rows = math.ceil(len(scores) / columns)
    figure = Figure(figsize=(max(9, 4 * columns), 1.2 + 3.2 * rows), layout="constrained")
    for place, (name, own) in enumerate(scores.items(), 1):
        ax = figure.add_subplot(rows, columns, place, yscale="log")
        _draw(ax, own)
        ax.set(xlabel="budget, in full runs", ylabel=units[name])
        ax.set_title(name, loc="left", size=11)
    handles, labels = figure.axes[0].get_legend_handles_labels()
    title = (
        "Geometric means with 90% intervals (bands, and bars for the final budget); lower is better"
    )
    figure.legend(handles, labels, loc="outside lower center", ncols=3, frameon=False, title=title)
    return figure


def _draw(ax: Axes, scores: Mapping[str, Score]) -> None:
    in_view = []
    for place, (entrant, score) in enumerate(scores.items(), 1):
        (mean, low, high), seeds = geometric_mean(score.logs), len(score.logs)
        runs, fewer = np.arange(1, len(mean) + 1), seeds < len(scores[DEFAULTS].logs)
        label, colour, width = _label(entrant, score), COLOURS[entrant], _width(entrant)
        ax.plot(
            runs, mean, "--" if fewer else "-", c=colour, lw=width, label=label, zorder=2 + width
        )
        # A band for everyone would be mud, so all get a bar beside the end of their line.
        if entrant in (OURS, DEFAULTS):
            ax.fill_between(runs, low, high, color=colour, alpha=0.13, lw=0)
        beside = [runs[-1] * (1 + 0.025 * place)] * 3
        ax.plot(beside, [low[-1], mean[-1], high[-1]], "-o", c=colour, lw=1.3, ms=4, markevery=[1])
        # The first results may be of runs that all but diverged, and would flatten the rest.
        in_view += [*mean[len(mean) // 5 :]]
    bottom, top = np.nanmin(in_view), np.nanmax(in_view)
    margin = max(top / bottom, 1.5) ** 0.2
    ax.set_ylim(bottom / margin, top * margin)
    plain_log_ticks(ax.yaxis)
    if top / bottom < 3:
        ax.yaxis.set_major_locator(LogLocator(subs=(1, 1.2, 1.5, *range(2, 10))))
    ticks = MaxNLocator(5, integer=True, steps=[1, 2, 5, 10]).tick_values(0, runs[-1])
    ax.set_xticks([tick for tick in ticks if 0 < tick <= runs[-1]])
    ax.spines[["top", "right"]].set_visible(False)
    ax.grid(color="#ececec")
    ax.set_axisbelow(True)
