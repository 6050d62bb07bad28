"""The `lc-pruners` command. Each subcommand is a module with `add_arguments` and `run`."""

from __future__ import annotations

import argparse
import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module

from lc_pruners import __version__

COMMANDS = {
    "demo": "race a real search against Optuna's defaults",
    "tune": "search the flags of any training script, unchanged",
    "replay": "show what pruning would have done to a saved search",
    "forecast": "say where a run will end",
    "report": "write one page about a saved search",
    "race": "compare whole searches, on live jobs or public benchmarks",
    "bench": "compare pruners on tables of recorded runs",
    "bench-forecast": "compare the predictors' forecasts on tables of recorded runs",
}


def main(argv: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Windows pipes take a legacy encoding, which a parameter named in Greek does not fit.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        try:
            _run(sys.argv[1:] if argv is None else list(argv))
        finally:
            sys.stdout.flush()
    except BrokenPipeError:
        # The reader, such as `head`, has had enough. Python flushes once more as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (ValueError, OSError, ImportError) as error:
        print("lc-pruners:", *str(error).split(), file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0


def _run(argv: list[str]) -> None:
    parser = argparse.ArgumentParser(
        prog="lc-pruners",
        description="Stop hopeless trials by forecasting their learning curves.",
    )
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(required=True, dest="command", metavar="COMMAND")
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary.capitalize() + ".")
        # Only the chosen command is imported, so that `--help` answers at once.
        if argv[:1] == [name]:
            module = import_module(f"{__name__}.{name.replace('-', '_')}")
            module.add_arguments(command)
    args = parser.parse_args(argv or ["--help"])
    module.run(args)
