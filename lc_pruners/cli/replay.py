"""`lc-pruners replay`: what pruning would have done to one saved search."""

from __future__ import annotations

import argparse

from lc_pruners.analysis.page import write_report
from lc_pruners.analysis.replay.pruners import DEFAULT_RISK, Contender
from lc_pruners.analysis.replay.replayed import Replayed
from lc_pruners.analysis.sources import read_source, source_name
from lc_pruners.cli import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_source_arguments(parser)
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
        type=options.gain,
        default=0.0,
        metavar="GAIN",
        help="the least gain worth finishing a trial for, in the metric's units (default: 0)",
    )
    options.add_output_arguments(parser)


def run(args: argparse.Namespace) -> None:
    curves, direction = read_source(args.source, options.wanted(args))
    ours = Contender("pretrained", args.risk, args.direction, args.top_k, args.min_delta)
    result = Replayed(curves, direction, ours)
    # A terminal shows the end of a long output, and a page its beginning.
    options.show(args, [*result.tables(), result.summary()], result.fields())
    if args.report:
        title = f"Replay of {args.study or source_name(args.source)}"
        write_report(args.report, title, result.page())
