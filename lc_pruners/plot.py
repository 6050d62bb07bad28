"""Pictures of a study and of a forecast."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.collections import LineCollection
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator, NullFormatter

from lc_pruners._checks import as_number
from lc_pruners.curves import LARGEST, SIGNS, Array, Curve, Direction, as_trace
from lc_pruners.forecast import Forecast
from lc_pruners.readers.choices import Wanted
from lc_pruners.readers.sources import read_trials
from lc_pruners.study.records import Record
from lc_pruners.study.saved import scored_by
from lc_pruners.study.scoring import objective_losses

__all__ = ["plot_forecast", "plot_study"]

# Told apart with any kind of colour vision (Okabe and Ito).
BLUE, ORANGE, RED, PINK = "#0072B2", "#E69F00", "#D55E00", "#CC79A7"
GREY, INK = "#8c8c8c", "#1a1a1a"
# More points on a line, or more rollouts, add nothing that can be seen.
MOST_POINTS = 400
MOST_PATHS = 30


def plot_study(
    source: Any,
    *,
    metric: str | None = None,
    direction: Direction | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw every curve of a search, where each was stopped, and the best trial.

    The value axis leaves out what diverged; a stop beyond it is marked at its edge.

    Args:
        source: An Optuna study, a Ray `ResultGrid`, anything else that `read_curves` takes, or
            a list of `Curve`s. For a search in a dry run, the marks are the recorded stops.
        metric: Which reported metric to draw, if there are several.
        direction: Which way the reports improve, if the source does not say. For a plain list of
            curves it is "minimize".
        ax: Where to draw; by default, in a new figure.
    """
    found = read_trials(source, Wanted(metric, direction))
    curves = [curve for curve in found if np.isfinite(curve.values).any()]
    if not curves:
        raise ValueError("There is nothing to draw: no trial has a finite report.")
    way = found.direction or "minimize"
    ax = ax or _new_axes()
    _fit_value_axis(ax, curves, SIGNS[way])

    styles = {"running": ORANGE, "failed": PINK, "stopped": GREY, "finished": BLUE}
    for status, colour in styles.items():
        if lines := [line_of(curve) for curve in curves if curve.status == status]:
            label = f"{status} ({len(lines):,})"
            alpha = float(np.clip(4 / math.sqrt(len(lines)), 0.08, 0.7))
            ax.add_collection(LineCollection(lines, color=colour, alpha=alpha, lw=0.9, label=label))

    stops = [_point_at(curve, curve.steps[-1]) for curve in curves if curve.status == "stopped"]
    _mark_stops(ax, stops, "stop")
    dry = [(curve, stop) for curve in curves if (stop := Record.of(curve).stop) and stop.dry_run]
    _mark_stops(
        ax, [_point_at(curve, stop.step or 0.0) for curve, stop in dry], "stop in a dry run"
    )

    losses = objective_losses(curves, way)
    if losses.min() < math.inf:
        best = curves[losses.argmin()]
        name = "" if best.name is None else f": {shorten(best.name)}"
        ax.plot(*line_of(best).T, color=INK, lw=2.2, zorder=4, label=f"best trial{name}")
        at = np.nanargmin(SIGNS[way] * best.values) if scored_by(curves, way) == "best" else -1
        ax.plot(best.steps[at], best.values[at], "o", color=INK, ms=5, zorder=4)
    ax.autoscale_view(scaley=False)
    return finish(ax, "step", found.metric or "reported value")


def plot_forecast(
    curve: Curve, forecast: Forecast, *, bar: float | None = None, ax: Axes | None = None
) -> Axes:
    """Draw the start of a curve, its rollouts, their 90% band and the bar to beat.

    Args:
        curve: The reports that the forecast was made from.
        forecast: What a predictor's `forecast` returned.
        bar: The score to beat, such as a `Decision`'s `bar`.
        ax: Where to draw; by default, in a new figure.
    """
    if not len(as_trace(curve, "minimize").steps):
        raise ValueError("There is nothing to draw: the curve has no finite report.")
    if not isinstance(forecast, Forecast):
        raise TypeError(f"Expected a Forecast; got a {type(forecast).__name__}.")
    if bar is not None and not math.isfinite(as_number(bar)):
        raise ValueError(f"bar must be a finite number or None; got {bar!r}.")
    ax = ax or _new_axes()
    seen = np.isfinite(curve.values) & (curve.steps < forecast.steps[0])
    # The rollouts set out from the last report before them.
    start = np.flatnonzero(seen)[-1:]
    steps = np.r_[curve.steps[start], forecast.steps]
    low, median, high = (
        np.r_[curve.values[start], forecast.quantile(q)] for q in (0.05, 0.5, 0.95)
    )
    paths = [np.c_[steps, np.r_[curve.values[start], path]] for path in forecast.paths[:MOST_PATHS]]

    ax.plot(
        *line_of(curve).T, ".-" if len(curve) < 50 else "-", color=INK, zorder=4, label="reported"
    )
    ax.add_collection(LineCollection(paths, color=BLUE, alpha=0.25, lw=0.7, label="rollouts"))
    ax.fill_between(steps, low, high, color=BLUE, alpha=0.15, lw=0, label="90% band")
    ax.plot(steps, median, color=BLUE, lw=2, label="median")
    if bar is not None:
        ax.axhline(bar, color=RED, ls="--", lw=1.3, label="bar to beat")

    # A spike in the reports, or a band that explodes, must not flatten the rest.
    reports = curve.values[np.isfinite(curve.values)].clip(-LARGEST, LARGEST)
    typical = np.quantile(reports, 0.5, method="nearest")
    core = np.r_[typical, median[-1], [] if bar is None else [bar]]
    reach = 20 * max(np.ptp(core), np.median(high - low))
    values = np.r_[reports, low, high]
    shown = np.r_[core, values[(core.min() - reach <= values) & (values <= core.max() + reach)]]
    ax.set_ylim(*_padded(shown.min(), shown.max()))
    return finish(ax, "step", "reported value")


def finish(ax: Axes, x_label: str, y_label: str) -> Axes:
    """Label the axes and add a legend. Users' names are drawn as they are, never as TeX."""
    ax.set_xlabel(x_label, parse_math=False)
    ax.set_ylabel(shorten(y_label, 60), parse_math=False)
    ax.spines[["top", "right"]].set_visible(False)
    legend = ax.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False, fontsize="small")
    for text, handle in zip(legend.get_texts(), legend.legend_handles, strict=True):
        text.set_parse_math(False)
        if isinstance(handle, Line2D):
            handle.set_alpha(1.0)  # One line would be too faint at the shade that suits a thousand.
    return ax


def _mark_stops(ax: Axes, points: Sequence[tuple[float, float]], label: str) -> None:
    if points:
        x, y = np.transpose(points)
        size, alpha = (24, 1.0) if len(points) < 200 else (7, 0.5)
        style: dict[str, Any] = {"lw": 0.9, "zorder": 3, "clip_on": False, "label": label}
        ax.scatter(x, y.clip(*ax.get_ylim()), size, RED, marker="x", alpha=alpha, **style)


def plain_log_ticks(axis: Axis) -> None:
    axis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axis.set_major_formatter("{x:g}")
    axis.set_minor_formatter(NullFormatter())


def shorten(text: object, length: int = 24) -> str:
    """Names of runs often differ only at their ends, so the middle goes."""
    text, head = " ".join(str(text).split()), length // 3
    return text if len(text) <= length else f"{text[:head]}…{text[head + 1 - length :]}"


def _new_axes() -> Axes:
    # pyplot picks a window system, which a caller with axes of their own may not want.
    import matplotlib.pyplot as plt

    return plt.subplots(figsize=(8, 4.2), layout="constrained")[1]


def line_of(curve: Curve) -> Array:
    """The curve's points, thinned. It has gaps where the reports are not finite."""
    kept = np.unique(np.linspace(0, len(curve) - 1, MOST_POINTS).round().astype(int))
    values = np.where(np.isfinite(curve.values), curve.values, np.nan).clip(-LARGEST, LARGEST)
    return np.c_[curve.steps[kept], values[kept]]


def _point_at(curve: Curve, step: float) -> tuple[float, float]:
    """At the height of the latest finite report by then, or else of the first."""
    finite = np.isfinite(curve.values)
    return step, curve.values[finite][max(0, int(np.sum(curve.steps[finite] <= step)) - 1)]


def _fit_value_axis(ax: Axes, curves: Sequence[Curve], sign: float) -> None:
    """Show from the best losses to somewhat beyond where a typical run starts or ends."""
    losses = [(sign * c.values[np.isfinite(c.values)]).clip(-LARGEST, LARGEST) for c in curves]
    firsts, lasts = np.transpose([(run[0], run[-1]) for run in losses])
    top = max(np.quantile(firsts, 0.5, method="lower"), np.quantile(lasts, 0.25, method="lower"))
    every = np.concatenate(losses)
    if top > lasts.min():
        # A lone spike may also point the good way.
        every = every[every >= lasts.min() - 20 * (top - lasts.min())]
    if top > every.min():
        every = every[every <= top + (top - every.min())]
    set_value_range(ax, every, sign)


def set_value_range(ax: Axes, losses: Array, sign: float, axis: str = "y") -> tuple[float, float]:
    """Span these losses, on a log scale if they need one, and give the axis's limits."""
    low, high = sorted([sign * losses.min(), sign * losses.max()])
    set_limits = ax.set_ylim if axis == "y" else ax.set_xlim
    if sign > 0 and 0 < 10 * low < high:
        ax.set(**{f"{axis}scale": "log"})
        if high < 1000 * low:
            plain_log_ticks(ax.yaxis if axis == "y" else ax.xaxis)
        return set_limits(low / 1.15, high * 1.15)
    return set_limits(*_padded(low, high))


def _padded(low: float, high: float) -> tuple[float, float]:
    margin = 0.05 * ((high - low) or abs(high) or 1.0)
    return low - margin, high + margin
