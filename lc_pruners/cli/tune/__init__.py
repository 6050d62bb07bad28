"""`lc-pruners tune`: search the flags of any training script, unchanged."""

import logging
import re
import shlex
import signal
import sys
import warnings
from argparse import ArgumentParser, Namespace
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from pathlib import Path

import optuna
from tqdm import tqdm

from lc_pruners.adapters.answer import recommend
from lc_pruners.analysis import analyze
from lc_pruners.cli import options
from lc_pruners.cli.tune.search import JOURNAL, Search, counted
from lc_pruners.cli.tune.space import parse_guess, parse_param, write_command
from lc_pruners.cli.tune.sweep import read_sweep
from lc_pruners.readers.metric_names import direction_of


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("command", nargs="+", help="after --, the script's command; or a W&B sweep file")
    add("--param", action="append", default=[], help="lr=1e-5..1e-1:log, depth=1..4, opt=adam,sgd")
    add("--metric", help="its name, as the script prints or logs it")
    options.add_direction_argument(parser)
    add("--pattern", type=options.regex, help="finds a report in a line; its group is the number")
    add("--logs", type=Path, metavar="FOLDER", help="where the script logs, if not in {dir}")
    add("--judge-by", choices=["last", "best"], default="last", help="which report is the score")
    add("--timeout", type=options.duration, help="how long to search: 90s, 30m, 8h or 2d")
    add("--trials", type=options.count, metavar="N", help="how many the study is to have in all")
    add("--max-step", type=options.count, metavar="N", help="how many reports a whole run makes")
    add("--risk", type=options.risk, default=0.1, help="how often the best trial may be stopped")
    add("--guess", action="append", default=[], help="a trial to run first: lr=3e-4,opt=adam")
    add("--history", action="append", default=[], metavar="SOURCE", help="an earlier search")
    add("--workers", type=options.count, metavar="N", help="trials at once (default: one a GPU)")
    add("--gpus", default="", metavar="0,1", help="the GPUs to deal out to the workers")
    add("--out", type=Path, default=Path("lc-pruners-tune"), help="the study's folder and name")
    add("--storage", help=f"a journal file or a database's URL (default: {JOURNAL} in --out)")
    add("--grace", type=options.duration, default=10, help="from SIGTERM to SIGKILL (10s)")
    add("--seed", type=int, default=0, help="for the sampler")


def _settle(args: Namespace) -> None:
    """Add `space` and each worker's `envs`, and fill in what the options leave open."""
    args.space, args.out = {}, args.out.resolve()
    if args.command[-1].lower().endswith((".yaml", ".yml")) and len(args.command) == 1:
        args.command, args.space, metric, goal, cap = read_sweep(Path(args.command[0]))
        args.metric, args.trials = args.metric or metric, args.trials or cap
        args.direction = args.direction or (goal if args.metric == metric else None)
    args.space |= dict(map(parse_param, args.param))
    if not (args.space and args.metric):
        raise ValueError("Give --metric and a --param, as in --metric val_loss --param depth=1..4.")
    if not (direction := args.direction or direction_of(args.metric)):
        raise ValueError(f"Say which way {args.metric} improves, with --direction min or max.")
    args.direction, args.guess = direction, [parse_guess(text, args.space) for text in args.guess]
    args.history = [Path(s, JOURNAL) if Path(s, JOURNAL).is_file() else s for s in args.history]
    gpus = [{"CUDA_VISIBLE_DEVICES": gpu} for gpu in re.findall(r"[^,\s]+", args.gpus)] or [{}]
    args.envs = [gpus[worker % len(gpus)] for worker in range(args.workers or len(gpus))]
    if args.logs and len(args.envs) > 1:
        raise ValueError("Workers cannot share --logs; let the script log into {dir}.")


def run(args: Namespace) -> None:
    _settle(args)
    optuna.logging.set_verbosity(logging.WARNING)
    logging.getLogger("optuna.study._optimize").setLevel(logging.ERROR)  # We print each failure.
    warnings.simplefilter("ignore", optuna.exceptions.ExperimentalWarning)
    search = Search(args)
    print(f"Searching in {args.out}. Ctrl-C ends it, and the same command carries on.", flush=True)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        _watch(search)
        if not {"COMPLETE", "RUNNING"} & {trial.state.name for trial in counted(search.study)}:
            raise ValueError("No trial has finished.")
    except ValueError:
        print(search.last_failure, end="", file=sys.stderr)
        raise
    finally:
        if any(trial.state.name == "COMPLETE" for trial in counted(search.study)):
            _conclude(search.study, args)


def _watch(search: Search) -> None:
    args, shape = search.args, "{percentage:3.0f}%|{bar:20}| {elapsed} {desc}"
    bar = tqdm(total=1, bar_format=shape, disable=None, leave=False)
    with ThreadPoolExecutor(len(args.envs)) as pool, bar:
        try:
            workers = {pool.submit(search.work, env) for env in args.envs}
            while workers:
                done, workers = wait(workers, timeout=1, return_when="FIRST_EXCEPTION")
                for worker in done:
                    worker.result()
                running = search.study.get_trials(False, [optuna.trial.TrialState.RUNNING])
                ended, best = len(counted(search.study)) - len(running), ""
                bar.n = min(1, max(search.time_spent(), ended / (args.trials or float("inf"))))
                with suppress(ValueError):  # No trial has finished.
                    best = f", best {args.metric} {search.study.best_value:.5g}"
                now = "".join(f"; trial {t.number} at step {t.last_step or 0}" for t in running)
                bar.set_description_str(f"{ended} ended{best}{now}")
        finally:
            search.halt.set()


def _conclude(study: optuna.Study, args: Namespace) -> None:
    answer = recommend(study)
    trial = answer.trial
    # In another folder, so that running it overwrites none of the trial's files.
    words = write_command(args.command, trial.params, args.out / "rerun", trial.number)
    print(f"\nUse trial {trial.number}, with {args.metric} {trial.value:.5g}. Its files are in")
    print(f"{trial.user_attrs['dir']}. To train it again:\n\n{shlex.join(words)}\n", flush=True)
    if answer.noise:
        low, high = answer.interval
        print(
            f"With new seeds, expect {answer.expected:.4g} (90% interval {low:.4g} to {high:.4g})."
        )
    analyze(study).write_html(page := args.out / "report.html")
    print(f"The page is {page}")
