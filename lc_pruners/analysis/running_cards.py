"""A small card for each running trial.

Its sketch is a few SVG paths. A Matplotlib figure for each would cost more than all the rest.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from lc_pruners.analysis.running import Outlook, Running
from lc_pruners.analysis.running_frame import Frame, frame_of
from lc_pruners.analysis.running_picture import SLATE, chance_label
from lc_pruners.analysis.words import amount, setting
from lc_pruners.curves import Array
from lc_pruners.decision import digits_for
from lc_pruners.plot import line_of, shorten

MOST_CARDS, MOST_PARAMS = 48, 4


@dataclass
class Sketch:
    """SVG paths in a square of 100."""

    curve: str
    latest: str
    best: str = ""
    bar: str = ""
    outer: str = ""
    inner: str = ""
    median: str = ""


@dataclass(frozen=True)
class Card:
    title: str
    chance: str
    colour: str
    sketch: Sketch | None
    lines: list[str]
    params: str


def cards_of(running: Running, names: list[str], colours: Mapping[str, str]) -> list[Card]:
    """`names` are the parameters that may be shown, the most important first."""
    outlooks = running.outlooks[:MOST_CARDS]
    # A lone trial has the large picture to itself.
    frame = frame_of(running, outlooks) if len(outlooks) > 1 else None
    cards = []
    for outlook in outlooks:
        trial = outlook.trial
        own = [name for name in names if name in trial.curve.params][:MOST_PARAMS]
        params = [shorten(f"{name}={setting(trial.curve.params[name], 3)}", 40) for name in own]
        cards.append(
            Card(
                title=f"Trial {shorten(trial.name)}",
                chance=chance_label(outlook),
                colour=colours.get(trial.name, SLATE),
                sketch=_sketch(running, outlook, frame) if frame and len(trial.curve) else None,
                lines=_lines(outlook, running.trials.unit),
                params=", ".join(params),
            )
        )
    return cards


def _lines(outlook: Outlook, unit: str) -> list[str]:
    trial, decision, fan = outlook.trial, outlook.decision, outlook.fan
    if not len(trial.curve):
        return ["No report yet."]
    step = f"{unit} {amount(trial.last_step)}"
    if outlook.horizon is not None:
        step += f" of {amount(outlook.horizon)}"
    if trial.place:
        step = f"{trial.place} ({step})"
    lines = [f"{setting(float(trial.curve.values[-1]))} at {step}."]
    if fan:
        kind = "Its trend gives" if fan.is_trend else "Forecast"
        where = f" at {unit} {amount(fan.steps[-1])}" if outlook.horizon is None else ""
        lines.append(f"{kind} {_ending(fan.median, fan.interval)}{where}.")
    elif decision.forecast is not None and decision.interval is not None:
        lines.append(f"Forecast {_ending(decision.forecast, decision.interval)}.")
    if trial.record.stop and decision.step is not None:
        lines.append(f"The dry run would have stopped it at step {amount(decision.step)}.")
    elif trial.record.audit and decision.step is not None:
        lines.append(f"Kept at {unit} {amount(decision.step)} as an audit, with the chance shown.")
    return lines


def _ending(median: float, interval: tuple[float, float]) -> str:
    digits = digits_for(median, *interval) - 1
    low, high = (setting(end, digits) for end in interval)
    if low == high:
        return setting(median, digits)
    return f"{setting(median, digits)} [{low},\N{NO-BREAK SPACE}{high}]"


def _sketch(running: Running, outlook: Outlook, frame: Frame) -> Sketch:
    steps, values = line_of(outlook.trial.curve).T
    # A trial that is off the scale keeps a dot at the edge.
    latest = np.clip(values[-1:], frame.low, frame.high).repeat(2)
    sketch = Sketch(_path(frame, steps, values), _path(frame, steps[-1:].repeat(2), latest))
    if running.incumbent and running.bar is not None:
        sketch.best = _path(frame, *line_of(running.incumbent.curve).T)
        ends = np.array([frame.first_step, frame.last_step])
        sketch.bar = _path(frame, ends, np.full(2, running.bar))
    if outlook.fan:
        low, lower, median, upper, high = outlook.fan.quantiles
        there_and_back = np.r_[outlook.fan.steps, outlook.fan.steps[::-1]]
        sketch.outer = _path(frame, there_and_back, np.r_[low, high[::-1]])
        sketch.inner = _path(frame, there_and_back, np.r_[lower, upper[::-1]])
        sketch.median = _path(frame, outlook.fan.steps, median)
    return sketch


def _path(frame: Frame, steps: Array, values: Array) -> str:
    finite = np.isfinite(values)
    if not finite.any():
        return ""
    points = zip(
        100 * frame.across(steps[finite]), 100 - 100 * frame.up(values[finite]), strict=True
    )
    return "M" + " ".join(f"{x:.1f},{y:.1f}" for x, y in points)
