"""`lc-pruners replay`: what pruning would have done to one saved search."""

from __future__ import annotations

import argparse
import math

from lc_pruners.analysis.page import write_report
from lc_pruners.analysis.replay.front_replayed import FrontReplayed
from lc_pruners.analysis.replay.pruners import DEFAULT_RISK
from lc_pruners.analysis.replay.replayed import Replayed
from lc_pruners.analysis.sources import read_source, source_name
from lc_pruners.cli import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "source",
        metavar="SOURCE",
        help="a saved search: an Optuna storage, a folder of logs or a table; it is never changed",
    )
    options.add_reading_arguments(parser)
    parser.add_argument(
        "--risk",
        type=options.risk,
        default=DEFAULT_RISK,
        help="how often the best trial, or one on the Pareto front, may be stopped "
        f"(default: {DEFAULT_RISK})",
    )
    parser.add_argument(
        "--top-k",
        type=options.count,
        default=1,
        metavar="K",
        help="keep the trials that may reach the best K (default: 1)",
    )
    parser.add_argument(
        "--min-delta",
        type=gain,
        default=0.0,
        metavar="GAIN",
        help="the least gain worth finishing a trial for, in the metric's units (default: 0)",
    )
    options.add_output_arguments(parser)


def gain(text: str) -> float:
    """An argument type: a number from 0."""
    if not 0 <= float(text) < math.inf:
        raise argparse.ArgumentTypeError(f"must be a number, at least 0; got {text!r}")
    return float(text)


def run(args: argparse.Namespace) -> None:
    curves, direction = read_source(args.source, args.metric, args.direction, args.study)
    result = (FrontReplayed if curves.objectives else Replayed)(
        curves, direction, args.risk, args.direction, top_k=args.top_k, min_delta=args.min_delta
    )
    # A terminal shows the end of a long output, and a page its beginning.
    options.show(args, [*result.tables(), result.summary()], result.fields())
    if args.report:
        title = f"Replay of {args.study or source_name(args.source)}"
        write_report(args.report, title, result.page())
