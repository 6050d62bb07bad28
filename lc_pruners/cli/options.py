"""Options that several commands take."""

from __future__ import annotations

import argparse
import sys

from lc_pruners.bench.tables import Table, load_tables
from lc_pruners.curves import SIGNS


def count(text: str) -> int:
    """An argument type: a whole number from 1."""
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"must be a whole number, at least 1; got {text!r}")
    return int(text)


def add_reading_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--metric", help="which reported metric to use, if there are several")
    parser.add_argument("--direction", choices=list(SIGNS), help="which way the reports improve")
    parser.add_argument("--study", help="which study to read, if a storage holds several")


def add_table_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "tables",
        nargs="*",
        metavar="TABLE",
        help="a curve table, a saved search, or a folder of tables with an index.json "
        "(default: the bundled tables)",
    )
    parser.add_argument("--only", default="", metavar="TEXT", help="tables with this in their name")
    add_reading_arguments(parser)


def read_tables(args: argparse.Namespace) -> list[Table]:
    """The tables that `add_table_arguments` chose. What was skipped is told on stderr."""
    tables = load_tables(
        args.tables, only=args.only, metric=args.metric, direction=args.direction, study=args.study
    )
    for table in tables:
        for line in table.curves.skipped:
            print(f"Skipped in {table.name}: {line}", file=sys.stderr)
    return tables
