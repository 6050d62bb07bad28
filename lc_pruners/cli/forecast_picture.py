"""The picture that `bench-forecast` draws."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubFigure
from matplotlib.ticker import LogLocator

from lc_pruners.bench.forecast_measures import by_table, overall
from lc_pruners.bench.forecast_split import prefix_of
from lc_pruners.bench.forecasts import BASELINES, MAIN_SHARE, NAMES, SHARES, Results
from lc_pruners.bench.tables import Table
from lc_pruners.cli.pictures import OUR_COLOURS, PEER_COLOURS
from lc_pruners.plot import BLUE, GREY, INK, RED, shorten

COLOURS = dict(zip(NAMES, OUR_COLOURS[: len(NAMES) - len(BASELINES)] + PEER_COLOURS, strict=False))
COLUMNS = 4
PATHS_SHOWN = 5


def forecast_picture(results: Results, first: Table) -> Figure:
    """Error against the share observed, predicted against true, and rollouts beside real curves."""
    rows = math.ceil(len(results.examples) / COLUMNS)
    figure = Figure(figsize=(11, 3.4 + 5 * rows), layout="constrained")
    grid = figure.add_gridspec(3, height_ratios=[3.4, 2.5 * rows, 2.5 * rows])
    top, middle, bottom = (figure.add_subfigure(grid[i]) for i in range(3))
    _draw_errors(top, overall(by_table(results.runs)))
    _draw_predictions(middle, results)
    _draw_rollouts(bottom, results, first)
    return figure


def _draw_errors(part: SubFigure, means: pd.DataFrame) -> None:
    part.suptitle("Forecasts of the final value, against the share observed")
    titles = {"absolute_error": "absolute error", "crps": "CRPS", "coverage": "90% coverage"}
    for ax, (column, title) in zip(part.subplots(1, 3), titles.items(), strict=True):
        for name, own in means.groupby("predictor", sort=False):
            dashes = "--o" if name in BASELINES else "-o"
            ax.plot(own.observed, own[column], dashes, c=COLOURS[name], ms=3, label=name)
        ax.set(xscale="log", xlabel="observed", ylabel=title)
        if column != "coverage":
            ax.set_yscale("log")
            ax.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
            ax.yaxis.set_major_formatter("{x:g}")
        ax.set_xticks(SHARES, [f"{share:.0%}" for share in SHARES])
        ax.minorticks_off()
    ax.axhline(0.9, c=GREY, lw=0.8, zorder=0)
    ax.set_ylim(0, 1.02)
    ax.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False, fontsize="small")


def _draw_predictions(part: SubFigure, results: Results) -> None:
    part.suptitle(f"Predicted against true final value, with {MAIN_SHARE:.0%} observed")
    part.supxlabel("true, in units from its table's median; lower is better", size="medium")
    part.supylabel("predicted (outliers at the edge)", size="medium")
    runs = results.runs
    runs = runs[runs.observed == MAIN_SHARE]
    low, high = runs.true.quantile([0.005, 0.995]) + np.array([-0.5, 0.5])
    for name, ax in _panels(part, list(results.examples)).items():
        own = runs[runs.predictor == name]
        x, y = own[["true", "predicted"]].clip(low, high).to_numpy().T
        ax.scatter(x, y, s=7, c=COLOURS[name], alpha=0.4, lw=0, clip_on=False)
        ax.plot([low, high], [low, high], c=GREY, lw=0.8)
        ax.set(xlim=(low, high), ylim=(low, high))


def _draw_rollouts(part: SubFigure, results: Results, table: Table) -> None:
    title = (
        f"Rollouts (colour) from each dot, beside real runs (black) of {shorten(table.name, 50)}"
    )
    part.suptitle(title, parse_math=False)
    part.supxlabel("step", size="medium")
    part.supylabel(shorten(table.curves.metric or "value", 40), size="medium", parse_math=False)
    for name, ax in _panels(part, list(results.examples)).items():
        shown = []
        for (curve, forecast), colour in zip(
            results.examples[name], [BLUE, "#009E73", RED], strict=False
        ):
            prefix = prefix_of(curve, MAIN_SHARE)
            step, value = prefix.steps[-1], prefix.values[-1]
            for path in forecast.paths[:PATHS_SHOWN]:
                ax.plot([step, *forecast.steps], [value, *path], c=colour, lw=0.7, alpha=0.7)
            ax.plot(curve.steps, curve.values, c=INK, lw=1.1, zorder=3)
            ax.plot(step, value, "o", c=colour, mec=INK, ms=5, zorder=4)
            shown += [*curve.values[len(prefix) - 1 :]]
        # The real runs set the scale, so that one wild rollout flattens nothing.
        low, high = np.quantile([value for value in shown if math.isfinite(value)], [0, 0.99])
        margin = 0.25 * ((high - low) or 1.0)
        ax.set_ylim(low - margin, high + margin)


def _panels(part: SubFigure, names: Sequence[str]) -> dict[str, Axes]:
    rows = math.ceil(len(names) / COLUMNS)
    panels = {name: part.add_subplot(rows, COLUMNS, i + 1) for i, name in enumerate(names)}
    for name, ax in panels.items():
        ax.set_title(name, loc="left", size=10)
    return panels
