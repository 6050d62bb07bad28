"""The options of `lc-pruners tune`."""

from __future__ import annotations

from argparse import REMAINDER, ArgumentParser, Namespace
from dataclasses import fields
from pathlib import Path

from lc_pruners.cli import options
from lc_pruners.readers.tune_folder import JOURNAL
from lc_pruners.tune.settings import Options
from lc_pruners.tune.sweep import is_sweep_file


def add_arguments(parser: ArgumentParser) -> None:
    parser.usage = "%(prog)s [SWEEP.yaml] [options] [-- COMMAND ...]"
    parser.add_argument(
        "words", nargs=REMAINDER, metavar="COMMAND", help="after --, the script's command"
    )
    _add_space_arguments(parser)
    _add_report_arguments(parser)
    _add_search_arguments(parser)
    _add_machine_arguments(parser)
    parser.set_defaults(parser=parser)


def options_of(args: Namespace) -> Options:
    args.sweep = None
    if args.words and is_sweep_file(args.words[0]):
        # More options may follow a sweep file, and then a command.
        args.sweep = Path(args.words[0])
        args.parser.parse_args(args.words[1:], args)
    if args.words[:1] == ["--"]:
        args.words = args.words[1:]
    return Options(**{field.name: getattr(args, field.name) for field in fields(Options)})


def _add_space_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("what to search").add_argument
    add(
        "--param",
        action="append",
        default=[],
        help="lr=1e-5..1e-1:log, depth=1..4, opt=adam,sgd; a name alone for a flag with no value; "
        "'momentum=0..0.9 if opt=sgd'",
    )
    add("--config", type=Path, metavar="FILE", help="a YAML or JSON file, copied to {config}")
    add("--hydra", action="store_true", help="append the values as Hydra's overrides")
    add("--guess", action="append", default=[], help="a trial to run first: lr=3e-4,opt=adam")
    add("--history", action="append", default=[], metavar="SOURCE", help="an earlier search")


def _add_report_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("what to read").add_argument
    add("--metric", help="its name, as the script prints or logs it")
    options.add_direction_argument(parser)
    add("--pattern", type=options.regex, help="finds a report in a line; its group is the number")
    add("--logs", type=Path, metavar="FOLDER", help="where the script logs, if not in {dir}")
    add("--judge-by", choices=["last", "best"], default="last", help="which report is the score")
    add("--max-step", type=options.count, metavar="N", help="how many reports a whole run makes")


def _add_search_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("how long to search").add_argument
    add("--timeout", type=options.duration, metavar="TIME", help="90s, 30m, 8h or 2d")
    add("--trials", type=options.count, metavar="N", help="how many the study is to have in all")
    add(
        "--confirm",
        type=options.count,
        metavar="N",
        help="at the end, spend N more runs on the best configurations, with new values of {seed}",
    )
    add("--trial-timeout", type=options.duration, metavar="TIME", help="the longest for one trial")
    add("--risk", type=options.risk, default=0.1, help="how often the best trial may be stopped")
    add("--seed", type=int, default=0, help="for the sampler")


def _add_machine_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("where to run").add_argument
    add("--workers", type=options.count, metavar="N", help="trials at once (default: one a GPU)")
    add("--gpus", default="", metavar="0,1", help="which of this job's GPUs to share out, or all")
    add("--out", type=Path, default=Options.out, help="the study's folder")
    add("--keep", type=options.count, metavar="N", help="delete large files of all but the best N")
    add("--storage", help=f"a journal file or a database's URL (default: {JOURNAL} in --out)")
    add("--grace", type=options.duration, default=10, help="from SIGTERM to SIGKILL (10s)")
