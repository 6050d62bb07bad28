"""Options that several commands take."""

from __future__ import annotations

import argparse
import json
import math
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from lc_pruners.analysis.page import Section, print_report, skipped_line
from lc_pruners.analysis.sources import direction_warning
from lc_pruners.bench.tables import Table, load_tables
from lc_pruners.curves import SIGNS
from lc_pruners.readers.choices import Wanted

# The version of what `--json` prints.
JSON_FORMAT = 1
T = TypeVar("T")


def number(kind: Callable[[str], T], fits: Callable[[T], bool], what: str) -> Callable[[str], T]:
    """An argument type, whose error says what the number must be."""

    def check(text: str) -> T:
        with suppress(ValueError):
            if fits(value := kind(text)):
                return value
        raise argparse.ArgumentTypeError(f"must be {what}; got {text!r}")

    return check


count = number(int, lambda n: n >= 1, "a whole number, at least 1")
finite = number(float, math.isfinite, "a number")
gain = number(float, lambda x: 0 <= x < math.inf, "a number, at least 0")
risk = number(float, lambda x: 0 < x < 1, "above 0 and below 1")


def _seconds(text: str) -> float:
    unit = {"s": 1, "m": 60, "h": 3600, "d": 86400}.get(text[-1:])
    return float(text[:-1]) * unit if unit else float(text)


duration = number(_seconds, lambda x: 0 < x < math.inf, "a time, such as 90s, 30m or 8h")


def regex(text: str) -> str:
    try:
        return re.compile(text).pattern
    except re.error as error:
        raise argparse.ArgumentTypeError(f"must be a regular expression: {error}") from None


def add_source_arguments(parser: argparse.ArgumentParser) -> None:
    text = "an Optuna storage, a folder of logs, a table or one run's log; it is never changed"
    parser.add_argument("source", metavar="SOURCE", help=text)
    add_reading_arguments(parser)


def add_reading_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--metric", help="which reported metric to use, if there are several")
    add_direction_argument(parser)
    parser.add_argument("--study", help="which study to read, if a storage holds several")
    parser.add_argument("--step", metavar="NAME", help="which column or series counts the steps")


def add_direction_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--direction",
        type=lambda text: {"min": "minimize", "max": "maximize"}.get(text, text),
        choices=list(SIGNS),
        metavar="{min,max}",
        help="which way the reports improve; also spelled minimize and maximize",
    )


def wanted(args: argparse.Namespace) -> Wanted:
    """What `add_reading_arguments` chose."""
    return Wanted(*(getattr(args, name) for name in Wanted._fields))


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
    tables = load_tables(args.tables, only=args.only, **wanted(args)._asdict())
    for table in tables:
        if table.curves.skipped:
            print(f"{table.name}: {skipped_line(table.curves.skipped)}", file=sys.stderr)
        if warning := direction_warning(table.curves, table.direction):
            print(f"Warning: {table.name}: {warning}", file=sys.stderr)
    return tables


def output_file(*suffixes: str) -> Callable[[str], Path]:
    """An argument type, so that a bad path is refused before the work and not after it.

    No source of curves has such a suffix, so none can be overwritten by a slip.
    """

    def check(text: str) -> Path:
        path = Path(text)
        if path.suffix.lower() not in suffixes:
            raise argparse.ArgumentTypeError(f"must end in {' or '.join(suffixes)}; got {text!r}")
        if path.is_dir() or not path.parent.is_dir():
            raise argparse.ArgumentTypeError(f"must be a file in an existing folder; got {text!r}")
        return path

    return check


def add_json_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print one JSON object and no text")


def add_output_arguments(parser: argparse.ArgumentParser) -> None:
    add_json_argument(parser)
    parser.add_argument(
        "--report",
        type=output_file(".html", ".htm"),
        metavar="FILE.html",
        help="also write a self-contained page with the tables and pictures",
    )


def add_plot_argument(parser: argparse.ArgumentParser, subject: str) -> None:
    picture = output_file(".png", ".svg", ".pdf")
    parser.add_argument("--plot", type=picture, metavar="FILE.png", help=f"also draw {subject}")


def show(args: argparse.Namespace, sections: list[Section], fields: dict[str, Any]) -> None:
    # A reader that has left, as `head` does, must not cost the files that are still to be written.
    with suppress(BrokenPipeError):
        if args.json:
            print(json.dumps({"format": JSON_FORMAT, **fields}, indent=1, allow_nan=False))
        else:
            print_report(sections)
