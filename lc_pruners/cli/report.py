"""`lc-pruners report`: one page about a saved search."""

from __future__ import annotations

import argparse
import sys
from pathlib import Path

from lc_pruners.analysis import analyze
from lc_pruners.cli import options

DEFAULT_PAGE = Path("report.html")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_source_arguments(parser)
    options.add_json_argument(parser)
    parser.add_argument(
        "-o",
        "--output",
        "--report",
        type=options.output_file(".html", ".htm"),
        metavar="FILE.html",
        help=f"where to write the page (default: {DEFAULT_PAGE}; with --json, nowhere)",
    )


def run(args: argparse.Namespace) -> None:
    found = analyze(args.source, **options.wanted(args)._asdict())
    options.show(args, found.sections(), found.to_dict())
    if args.output or not args.json:
        found.write_html(path := args.output or DEFAULT_PAGE)
        print(f"\nThe page is {path}", file=sys.stderr)
