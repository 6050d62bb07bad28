"""`lc-pruners demo`: a short race between two real searches."""

from __future__ import annotations

import argparse
import shlex
import sys
from collections.abc import Mapping
from pathlib import Path

import optuna
import pandas as pd
import sqlalchemy as sa
from matplotlib.figure import Figure
from optuna.trial import TrialState

from lc_pruners._checks import check_integer
from lc_pruners.analysis.page import Section, print_report
from lc_pruners.analysis.replay.search import quiet
from lc_pruners.bench.race.conditions import Condition
from lc_pruners.bench.race.entrants import DEFAULTS, ENTRANTS, OURS, defaults, rollout
from lc_pruners.bench.race.jobs import JOBS
from lc_pruners.bench.race.search import Outcome, Search
from lc_pruners.cli import options
from lc_pruners.plot import BLUE, ORANGE, finish, plain_log_ticks, plot_study
from lc_pruners.readers.optuna_endings import PREFIX

JOB, METRIC = JOBS["off_centre"], "validation loss"
# The steps of a whole search.
BUDGET = 500


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--trials",
        type=options.count,
        metavar="N",
        help=f"in each search (default: as many as fit in {BUDGET} steps)",
    )
    parser.add_argument("--seed", type=int, default=0, help="picks the trials (default: 0)")
    parser.add_argument(
        "--out",
        type=Path,
        default=Path("lc-pruners-demo"),
        metavar="FOLDER",
        help="where demo.db and demo.png are written, or replaced (default: %(default)s)",
    )


def run(args: argparse.Namespace) -> None:
    check_integer("--seed", args.seed, 0)
    args.out.mkdir(parents=True, exist_ok=True)
    database, picture = args.out / "demo.db", args.out / "demo.png"
    each = f"{args.trials} trials" if args.trials else f"{BUDGET} steps"
    print(
        f"Tuning a neural net on Friedman's regression problem, for the lowest {METRIC}."
        f"\nTwo searches get {each} each; a whole trial takes {JOB.steps} steps.\n",
        flush=True,
    )
    condition = Condition(budget=args.trials or BUDGET / JOB.steps, trials=args.trials)
    studies, outcomes, warnings = {}, {}, list[str]()
    with quiet(warnings):
        for name, build in ((OURS, rollout), (DEFAULTS, defaults)):
            # The study is saved, so its trials must have their true times.
            search = Search(JOB, condition, args.seed, real_time=True)
            loop = build(search)
            studies[name], outcomes[name] = loop.study, search.run(loop)
        _save(studies[OURS], database)
    _picture(outcomes, studies[OURS]).savefig(picture, dpi=110)
    for warning in warnings:
        print(f"Warning: {warning}", file=sys.stderr)

    stopped = studies[OURS].get_trials(states=[TrialState.PRUNED])
    stop = [f"Trial {t.number}: {t.user_attrs[PREFIX + 'explanation']}" for t in stopped[-1:]]
    rows = [_figures(name, studies[name], outcomes[name]) for name in studies]
    luck = "One race is partly luck: --seed runs another, and `lc-pruners race` runs many."
    print_report(
        [
            Section("Results", luck, pd.DataFrame(rows)),
            Section("Every stop has a reason", "".join(stop)),
        ]
    )
    print(
        f"\nSaved the first search as {database}, and a picture as {picture}."
        "\nIn your own code:"
        "\n  optuna.create_study(sampler=RolloutSampler(), pruner=RolloutPruner())"
        f"\nTry next:\n  lc-pruners report {shlex.quote(str(database))}"
    )


def _figures(name: str, study: optuna.Study, outcome: Outcome) -> dict[str, str]:
    return {
        "search": ENTRANTS[name].label,
        "trials": str(outcome.trials),
        "stopped": str(len(study.get_trials(deepcopy=False, states=[TrialState.PRUNED]))),
        "steps": f"{_steps(outcome):,}",
        "seconds": f"{outcome.seconds:.1f}",
        "best loss": f"{outcome.best():.4f}",
    }


def _steps(outcome: Outcome) -> int:
    return round(outcome.spent * JOB.steps)


def _save(study: optuna.Study, database: Path) -> None:
    """Afterwards, so that the race's seconds hold none of SQLite's."""
    database.unlink(missing_ok=True)
    url = sa.URL.create("sqlite", database=str(database)).render_as_string()
    ended = [trial for trial in study.trials if trial.state.is_finished()]
    optuna.create_study(storage=url, study_name="demo").add_trials(ended)


def _picture(outcomes: Mapping[str, Outcome], study: optuna.Study) -> Figure:
    figure = Figure(figsize=(9, 7), layout="constrained")
    race, curves = figure.subplots(2)
    for (name, outcome), colour in zip(outcomes.items(), (BLUE, ORANGE), strict=True):
        losses = [outcome.best(step / JOB.steps) for step in range(_steps(outcome) + 1)]
        race.plot(losses, drawstyle="steps-post", c=colour, lw=2, label=ENTRANTS[name].label)
    race.set_yscale("log")
    plain_log_ticks(race.yaxis)
    finish(race, "steps spent", f"best {METRIC}")
    race.set_title("The race: lower and further left is better", loc="left", size=10)
    finish(plot_study(study, ax=curves), "step", METRIC)
    curves.set_title(f"The trials of {ENTRANTS[OURS].label}", loc="left", size=10)
    return figure
