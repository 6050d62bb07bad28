"""`lc-pruners report`: one page about a search."""

from __future__ import annotations

import argparse
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from lc_pruners.analysis import Analysis, analyze
from lc_pruners.analysis.watch import Watcher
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
    parser.add_argument(
        "--watch", action="store_true", help="keep the page up to date until the search ends"
    )


def run(args: argparse.Namespace) -> None:
    page = args.output or DEFAULT_PAGE
    if args.watch:
        _watch(args, page)
        return
    found = analyze(args.source, **options.wanted(args)._asdict())
    _print(args, found)
    if args.output or not args.json:
        found.write_html(page)
        _say(f"\nThe page is {page}")


def _watch(args: argparse.Namespace, page: Path) -> None:
    watcher = Watcher(args.source, options.wanted(args), page, _say)
    was_interrupted = False
    with _ending_as_by_ctrl_c(), watcher.frozen_on_error():
        try:
            watcher.refresh(time.time())
            _say(f"Watching. The page is {page}, and it reloads itself. Ctrl-C ends this.")
            watcher.run()
        except KeyboardInterrupt:
            was_interrupted = True
            _say("Writing the last page.")
        found = watcher.finish()
    if found:
        _print(args, found)
        _say(f"\nThe page is {page}")
    if was_interrupted:
        raise KeyboardInterrupt


@contextmanager
def _ending_as_by_ctrl_c() -> Iterator[None]:
    """For `kill`, and for a closed terminal. A signal that is ignored, as by `nohup`, stays so."""
    numbers = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
    numbers = [number for number in numbers if signal.getsignal(number) == signal.SIG_DFL]
    for number in numbers:
        signal.signal(number, signal.default_int_handler)
    try:
        yield
    finally:
        for number in numbers:
            signal.signal(number, signal.SIG_DFL)


def _print(args: argparse.Namespace, found: Analysis) -> None:
    # The facts include a backtest, which takes time and is not in the text.
    options.show(args, found.sections(), found.to_dict() if args.json else {})


def _say(line: str) -> None:
    with suppress(OSError):
        print(line, file=sys.stderr)
