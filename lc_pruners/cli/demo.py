"""`lc-pruners demo`: a short race between two real searches."""

from __future__ import annotations

import argparse
import shlex
import sys
import time
from collections.abc import Callable, Mapping
from pathlib import Path

import numpy as np
import optuna
import pandas as pd
import sqlalchemy as sa
from matplotlib.figure import Figure
from optuna.trial import TrialState
from sklearn.datasets import make_friedman1
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPRegressor
from sklearn.preprocessing import scale
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from lc_pruners._checks import check_integer
from lc_pruners.adapters.optuna.pruner import RolloutPruner
from lc_pruners.adapters.optuna.sampler import RolloutSampler
from lc_pruners.analysis.page import Section, print_report
from lc_pruners.analysis.replay.search import quiet
from lc_pruners.cli import options
from lc_pruners.plot import BLUE, ORANGE, finish, plain_log_ticks, plot_study

# The epochs of a whole trial, and of a whole search.
EPOCHS, BUDGET = 25, 500
OURS, THEIRS = "RolloutSampler + RolloutPruner", "TPESampler + MedianPruner"
METRIC = "validation loss"

Objective = Callable[[optuna.Trial], float]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--trials",
        type=options.count,
        metavar="N",
        help=f"in each search (default: as many as fit in {BUDGET} epochs)",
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
    each = f"{args.trials} trials" if args.trials else f"{BUDGET} epochs"
    print(
        f"Tuning a neural net on Friedman's regression problem, for the lowest {METRIC}."
        f"\nTwo searches get {each} each; a whole trial takes {EPOCHS} epochs.\n",
        flush=True,
    )
    pruner, objective = RolloutPruner(max_step=EPOCHS), _objective()
    entrants = {
        OURS: (RolloutSampler(seed=args.seed), pruner),
        THEIRS: (optuna.samplers.TPESampler(seed=args.seed), optuna.pruners.MedianPruner()),
    }
    studies, rows, warnings = {}, [], list[str]()
    # Threads only slow a net this small.
    with quiet(warnings), threadpool_limits(1):
        for name, (sampler, stopper) in entrants.items():
            study = studies[name] = optuna.create_study(sampler=sampler, pruner=stopper)
            began = time.perf_counter()
            _search(study, objective, name, args.trials)
            rows.append({"search": name, **_figures(study, time.perf_counter() - began)})
        _save(studies[OURS], database)
    _picture(studies).savefig(picture, dpi=110)
    for warning in warnings:
        print(f"Warning: {warning}", file=sys.stderr)

    stopped = studies[OURS].get_trials(states=[TrialState.PRUNED])
    stop = [f"Trial {t.number}: {pruner.explain(studies[OURS], t)}" for t in stopped[-1:]]
    luck = "The second row is Optuna's default. One race is partly luck: --seed runs another."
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


def _objective() -> Objective:
    x, y = make_friedman1(1000, noise=0.3, random_state=0)
    x, x_valid, y, y_valid = train_test_split(scale(x), scale(y), test_size=0.3, random_state=0)

    def objective(trial: optuna.Trial) -> float:
        units = trial.suggest_int("units", 4, 64, log=True)
        model = MLPRegressor(
            hidden_layer_sizes=[units] * trial.suggest_int("layers", 1, 3),
            activation=trial.suggest_categorical("activation", ["relu", "tanh"]),
            learning_rate_init=trial.suggest_float("learning_rate", 1e-4, 0.3, log=True),
            alpha=trial.suggest_float("alpha", 1e-5, 10.0, log=True),
            batch_size=trial.suggest_int("batch_size", 64, 512, log=True),
            random_state=np.random.RandomState(trial.number),
        )
        for epoch in range(1, EPOCHS + 1):
            loss = float(np.mean((model.partial_fit(x, y).predict(x_valid) - y_valid) ** 2))
            trial.report(loss, epoch)
            if trial.should_prune():
                raise optuna.TrialPruned
        return loss

    return objective


def _search(study: optuna.Study, objective: Objective, name: str, trials: int | None) -> None:
    """Run this many trials, or else as long as the budget has room for a whole one."""
    total, unit = (trials, "trial") if trials else (BUDGET, "epoch")
    with tqdm(desc=name, total=total, unit=unit, leave=False, disable=None) as bar:
        spent = 0
        while spent + (1 if trials else EPOCHS) <= total:
            study.optimize(objective, n_trials=1)
            cost = 1 if trials else len(study.get_trials(deepcopy=False)[-1].intermediate_values)
            spent += cost
            bar.update(cost)


def _figures(study: optuna.Study, seconds: float) -> dict[str, str]:
    trials = study.get_trials(deepcopy=False)
    return {
        "trials": str(len(trials)),
        "stopped": str(sum(trial.state == TrialState.PRUNED for trial in trials)),
        "epochs": f"{sum(len(trial.intermediate_values) for trial in trials):,}",
        "seconds": f"{seconds:.1f}",
        "best loss": f"{study.best_value:.4f}",
    }


def _save(study: optuna.Study, database: Path) -> None:
    """Afterwards, so that the race's seconds hold none of SQLite's."""
    database.unlink(missing_ok=True)
    url = sa.URL.create("sqlite", database=str(database)).render_as_string()
    optuna.create_study(storage=url, study_name="demo").add_trials(study.trials)


def _picture(studies: Mapping[str, optuna.Study]) -> Figure:
    figure = Figure(figsize=(9, 7), layout="constrained")
    race, curves = figure.subplots(2)
    for (name, study), colour in zip(studies.items(), (BLUE, ORANGE), strict=True):
        trials = study.get_trials(deepcopy=False)
        spent = np.cumsum([len(trial.intermediate_values) for trial in trials])
        losses = [t.values[0] if t.state == TrialState.COMPLETE else np.inf for t in trials]
        race.step(spent, np.minimum.accumulate(losses), where="post", c=colour, lw=2, label=name)
    race.set_yscale("log")
    plain_log_ticks(race.yaxis)
    finish(race, "epochs spent", f"best {METRIC}")
    race.set_title("The race: lower and further left is better", loc="left", size=10)
    finish(plot_study(studies[OURS], ax=curves), "epoch", METRIC)
    curves.set_title(f"The trials of {OURS}", loc="left", size=10)
    return figure
