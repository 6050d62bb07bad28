"""`lc-pruners forecast`: where a run will end."""

from __future__ import annotations

import argparse
import math
import sys
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from lc_pruners.analysis.page import Section, skipped_line
from lc_pruners.analysis.run_choice import chosen_runs, default_until, named, runs_beside
from lc_pruners.analysis.sources import direction_warning, read_source
from lc_pruners.cli import options
from lc_pruners.curves import SIGNS, Curve, CurveSet, Direction, as_trace
from lc_pruners.decision import digits_for
from lc_pruners.forecast import Forecast
from lc_pruners.plot import finish, plot_forecast, shorten
from lc_pruners.predictors.bounds import UNBOUNDED, Bounds, bounds_for
from lc_pruners.predictors.one_run import forecast_run, guides

# Of the latest runs, this many are drawn.
MOST_DRAWN = 6


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_source_arguments(parser)
    parser.add_argument(
        "--run", metavar="NAME", help="which run to forecast (default: those that are unfinished)"
    )
    parser.add_argument(
        "--until",
        type=options.finite,
        metavar="STEP",
        help="the step to forecast to (default: the run's max_steps, or the end of the longest "
        "finished run, or twice as far as the run has come)",
    )
    parser.add_argument(
        "--target",
        type=options.finite,
        metavar="VALUE",
        help="also give the chance of reaching this value",
    )
    parser.add_argument(
        "--bounds",
        nargs=2,
        type=_bound,
        metavar=("LOW", "HIGH"),
        help="the values that the metric can take; either may be 'none' (default: inferred)",
    )
    parser.add_argument("--alone", action="store_true", help="use no other run as context")
    options.add_json_argument(parser)
    options.add_plot_argument(parser, "the run and its forecast")


def _bound(text: str) -> float | None:
    return None if text.lower() in ("none", "inf") else options.finite(text)


def run(args: argparse.Namespace) -> None:
    curves, direction = read_source(args.source, options.wanted(args))
    if warning := direction_warning(curves, direction):
        print(f"Warning: {warning}", file=sys.stderr)
    every = named(curves)
    runs = chosen_runs(every, args.run, args.until)
    if len(every) == 1 and not args.alone:
        every += runs_beside(args.source, every[0], curves.metric, args.step)
    known = [as_trace(curve, direction) for curve in every]
    # A table with one column of values is one run, named after that column.
    metric = curves.metric or (every[0].name if len(every) == 1 else None)
    bounds = bounds_for(known, direction, args.bounds, metric)

    rows, drawn = [], list[tuple[Curve, Forecast]]()
    for curve in runs:
        until = default_until(curve, every)[0] if args.until is None else args.until
        if until <= curve.steps[-1]:
            raise ValueError(
                f"Run {curve.name} is already at step {curve.steps[-1]:.12g}; "
                "--until must come after that."
            )
        others = [] if args.alone else [other for other in every if other is not curve]
        forecast = forecast_run(curve, until, others=others, direction=direction, bounds=bounds)
        context = 0 if args.alone else len(guides(known, as_trace(curve, direction), until))
        rows.append(_fields(curve, forecast, args.target, direction) | {"context": context})
        drawn = [*drawn, (curve, forecast)][-MOST_DRAWN:]

    notes = _notes(rows, bounds, args)
    if args.until is None:
        ways = sorted({default_until(curve, every)[1] for curve in runs})
        notes.append(f"This looks {', or '.join(ways)}; --until changes that.")
    if curves.first_line:
        notes.append(f"Reports read: {len(curves[0]):,}. The first is from: {curves.first_line}")
    notes += [skipped_line(curves.skipped)] if curves.skipped else []
    heading = f"Forecast of {curves.metric or 'the reports'}, to {direction}"
    fields = {
        "metric": curves.metric,
        "direction": direction,
        "bounds": [bound if math.isfinite(bound) else None for bound in bounds],
        "target": args.target,
        "runs": rows,
        "skipped": curves.skipped,
    }
    table = pd.DataFrame([_cells(row, args.target) for row in rows])
    options.show(args, [Section(heading, "\n".join(notes), table)], fields)
    if args.plot:
        _picture(drawn, curves, args.target).savefig(args.plot, dpi=110)


def _fields(
    curve: Curve, forecast: Forecast, target: float | None, direction: Direction
) -> dict[str, Any]:
    low, median, high = forecast.score()
    at_end = by_then = None
    if target is not None:
        # Matching the target reaches it.
        bar = math.nextafter(target, SIGNS[direction] * math.inf)
        at_end = forecast.chance_to_beat(bar)
        by_then = max(at_end, forecast.chance_to_beat(bar, "best"))
    return {
        "run": curve.name,
        "step": float(curve.steps[-1]),
        "value": float(curve.values[-1]) if math.isfinite(curve.values[-1]) else None,
        "until": float(forecast.steps[-1]),
        "forecast": median,
        "interval": [low, high],
        "chance_to_reach": by_then,
        "chance_at_end": at_end,
    }


def _cells(row: dict[str, Any], target: float | None) -> dict[str, str]:
    form = f".{digits_for(row['forecast'], *row['interval'])}g"
    cells = {
        "run": shorten(row["run"], 40),
        "step": f"{row['step']:.12g}",
        "value": "not finite" if row["value"] is None else format(row["value"], form),
        "until": f"{row['until']:.12g}",
        "forecast": format(row["forecast"], form),
        "90% interval": " to ".join(format(end, form) for end in row["interval"]),
    }
    if target is not None:
        cells[f"reaches {target:g}"] = _percent(row["chance_to_reach"])
        cells["ends there"] = _percent(row["chance_at_end"])
    return cells


def _percent(chance: float) -> str:
    return "<1%" if 0 < chance < 0.01 else ">99%" if 0.99 < chance < 1 else f"{chance:.0%}"


def _notes(rows: list[dict[str, Any]], bounds: Bounds, args: argparse.Namespace) -> list[str]:
    """What the figures rest on, and the flag that changes each."""
    notes = []
    if args.target is not None:
        notes.append(
            "reaches: the chance of any report that good by then. ends there: of the last one."
        )
    if context := max(row["context"] for row in rows):
        notes.append(f"Finished runs used as context: {context:,}. --alone leaves them out.")
    else:
        notes.append(
            "With no finished run to show the way, this carries on the run's own trend. It cannot "
            "foresee a drop in the learning rate, or overfitting."
        )
    if args.bounds is None and bounds != UNBOUNDED:
        low, high = bounds
        within = f"between {low:g} and {high:g}" if high < math.inf else f"above {low:g}"
        notes.append(f"Values are taken to stay {within}; --bounds changes that.")
    if broken := [row["run"] for row in rows if row["value"] is None]:
        notes.append(
            f"The latest report of {shorten(', '.join(broken), 80)} is not finite. "
            "The forecast holds only if the run recovers."
        )
    return notes


def _picture(
    answers: list[tuple[Curve, Forecast]], curves: CurveSet, target: float | None
) -> Figure:
    figure = Figure(figsize=(8, 1.4 + 2.8 * len(answers)), layout="constrained")
    for row, (curve, forecast) in enumerate(answers, 1):
        plot_forecast(
            curve, forecast, bar=target, ax=(ax := figure.add_subplot(len(answers), 1, row))
        )
        if target is not None:
            ax.lines[-1].set_label("target")
        finish(ax, "step", curves.metric or "reported value")
        ax.set_title(shorten(curve.name, 70), loc="left", size=10, parse_math=False)
    return figure
