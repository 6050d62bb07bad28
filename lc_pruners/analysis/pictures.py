"""The pictures of a report. Each draws on the axes that it is given."""

from __future__ import annotations

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from lc_pruners.analysis.findings import Findings
from lc_pruners.curves import LARGEST, Array
from lc_pruners.plot import BLUE, GREY, INK, RED, finish, plot_study, set_value_range, shorten

MOST_FORECASTS = 20


def has_curves(found: Findings) -> bool:
    return any(np.isfinite(trial.curve.values).any() for trial in found.trials)


def curves(found: Findings, ax: Axes) -> None:
    """Every curve, with the bar, the stops, and where the stopped trials were heading."""
    trials = found.trials
    plot_study(trials.curves, direction=trials.direction, ax=ax)
    if trials.bar is not None:
        ax.axhline(trials.bar, color=INK, ls="--", lw=0.9, label=f"bar to beat: {trials.bar:.4g}")
    if stops := [stop for stop in found.stops[:MOST_FORECASTS] if stop.interval]:
        ends = [[(s.step, s.last_report), (s.horizon, s.forecast)] for s in stops]
        lines = list(np.array(ends, float).clip(-LARGEST, LARGEST))
        ax.add_collection(
            LineCollection(lines, color=GREY, ls=":", lw=0.8, label="to its forecast")
        )
    ax.autoscale_view(scaley=False)
    finish(ax, trials.unit, trials.curves.metric or "reported value")


def progress(found: Findings, ax: Axes) -> None:
    """Each result at the time that it came, and the best so far."""
    clock, end, finishes = found.progress.clock, found.progress.end, found.progress.finishes
    unit, label = 1, f"{found.trials.unit}s spent" if clock == "steps" else "trials spent"
    if clock in ("elapsed", "training"):
        unit, name = next(u for u in UNITS if end >= 3 * u[0] or u[0] == 1)
        label = name if clock == "elapsed" else f"{name} of training"
    times = np.array([finish.at for finish in finishes]) / unit
    values = np.array([finish.value for finish in finishes]).clip(-LARGEST, LARGEST)
    records = np.flatnonzero([finish.record for finish in finishes])
    low, high = fit_to_best(ax, found.trials.sign * values, found.trials.sign)
    inside = (low <= values) & (values <= high)
    ax.scatter(times[inside], values[inside], 14, BLUE, alpha=0.6, lw=0, label="finished trial")
    if not inside.all():
        edge, marker = values[~inside].clip(low, high), "^" if found.trials.sign > 0 else "v"
        style = {"marker": marker, "lw": 0, "clip_on": False, "label": "off the scale"}
        ax.scatter(times[~inside], edge, 18, GREY, **style)  # type: ignore[arg-type]
    steps = np.r_[times[records], end / unit], values[np.r_[records, records[-1]]]
    ax.step(*steps, where="post", color=INK, lw=1.6, label="best so far")
    best = records[-1]
    name = f"best trial: {shorten(finishes[best].trial)}"
    ax.plot(times[best], values[best], "o", color=RED, ms=7, label=name)
    ax.set_xlim(left=0)
    finish(ax, label, found.trials.curves.metric or "value")


def fit_to_best(ax: Axes, losses: Array, sign: float) -> tuple[float, float]:
    """Set the value axis, and give its limits. The worst results would flatten the rest."""
    best, middle = losses.min(), np.sort(losses)[len(losses) // 2]
    shown = losses[losses <= middle + 4 * (middle - best)] if middle > best else losses
    return set_value_range(ax, shown, sign)


UNITS = [(86400, "days"), (3600, "hours"), (60, "minutes"), (1, "seconds")]
