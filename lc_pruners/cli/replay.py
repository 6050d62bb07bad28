"""`lc-pruners replay`: what pruning would have done to one saved search."""

from __future__ import annotations

import argparse

import numpy as np

from lc_pruners.analysis import Replayed
from lc_pruners.bench.pruners import DEFAULT_RISK
from lc_pruners.bench.tables import read_source, source_name
from lc_pruners.cli import options
from lc_pruners.cli.pictures import replayed_study
from lc_pruners.report import Section, write_report


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "source",
        metavar="SOURCE",
        help="an Optuna database, storage URL or journal, a Ray Tune or Lightning folder, or a CSV "
        "table; it is never changed",
    )
    options.add_reading_arguments(parser)
    parser.add_argument(
        "--risk",
        type=options.risk,
        default=DEFAULT_RISK,
        help=f"how often the best trial may be stopped (default: {DEFAULT_RISK})",
    )
    options.add_output_arguments(parser)


def run(args: argparse.Namespace) -> None:
    curves, direction = read_source(args.source, args.metric, args.direction, args.study)
    result = Replayed(curves, direction, args.risk, args.direction)
    # A terminal shows the end of a long output, and a page its beginning.
    sections = [result.stops(), result.trade_off(), result.summary()]
    options.show(args, sections, result.fields())
    if args.report:
        sections.reverse()
        if any(np.isfinite(curve.values).any() for curve in curves):
            figure = replayed_study(curves, result.chosen)
            sections.insert(1, Section("The search as it would have run", figure=figure))
        write_report(args.report, f"Replay of {args.study or source_name(args.source)}", sections)
