"""`lc-pruners demo`: one real search, run under three pruners."""

from __future__ import annotations

import argparse
import sys
import time
from collections.abc import Callable

import numpy as np
import optuna
import pandas as pd
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier
from tqdm import tqdm

from lc_pruners.adapters.optuna_pruner import RolloutPruner
from lc_pruners.bench.search import quiet
from lc_pruners.cli import options
from lc_pruners.report import Section, print_report

EPOCHS = 40


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--trials", type=options.count, default=60, metavar="N", help="in each search (default: 60)"
    )
    parser.add_argument("--seed", type=int, default=0, help="picks the trials (default: 0)")


def run(args: argparse.Namespace) -> None:
    objective = _digits_objective()
    pruners = {
        "RolloutPruner": RolloutPruner(),
        "MedianPruner": optuna.pruners.MedianPruner(),
        "no pruning": optuna.pruners.NopPruner(),
    }
    print(
        f"Tuning a neural net on scikit-learn's digits: {args.trials} trials of {EPOCHS} epochs,"
        "\nfor the lowest validation log loss. The same trials run under each of three pruners.\n"
    )
    rows, warnings = [], list[str]()
    with quiet(warnings):
        for name, pruner in pruners.items():
            sampler = optuna.samplers.RandomSampler(seed=args.seed)
            study = optuna.create_study(sampler=sampler, pruner=pruner)
            began = time.perf_counter()
            for _ in tqdm(range(args.trials), name, leave=False, unit="trial", mininterval=0.5):
                study.optimize(objective, n_trials=1)
                if isinstance(pruner, RolloutPruner):
                    _tell_of_stop(pruner, study)
            rows.append({"pruner": name, **_figures(study, time.perf_counter() - began)})
    for warning in warnings:
        print(f"Warning: {warning}", file=sys.stderr)
    print()
    usage = "In your own search: optuna.create_study(pruner=lc_pruners.RolloutPruner())"
    print_report([Section("Results", usage, pd.DataFrame(rows))])


def _digits_objective() -> Callable[[optuna.Trial], float]:
    images, labels = load_digits(return_X_y=True)
    x, x_valid, y, y_valid = train_test_split(images / 16, labels, test_size=0.3, random_state=0)

    def objective(trial: optuna.Trial) -> float:
        model = MLPClassifier(
            hidden_layer_sizes=[trial.suggest_int("units", 8, 128, log=True)],
            learning_rate_init=trial.suggest_float("learning_rate", 1e-4, 1e-1, log=True),
            alpha=trial.suggest_float("alpha", 1e-6, 1.0, log=True),
            batch_size=trial.suggest_int("batch_size", 32, 256, log=True),
            random_state=np.random.RandomState(trial.number),
        )
        for epoch in range(1, EPOCHS + 1):
            model.partial_fit(x, y, classes=range(10))
            chances = model.predict_proba(x_valid)[np.arange(len(y_valid)), y_valid]
            loss = float(-np.log(chances.clip(1e-15)).mean())
            trial.report(loss, epoch)
            if trial.should_prune():
                raise optuna.TrialPruned
        return loss

    return objective


def _tell_of_stop(pruner: RolloutPruner, study: optuna.Study) -> None:
    trial = study.get_trials(deepcopy=False)[-1]
    if trial.state == optuna.trial.TrialState.PRUNED:
        tqdm.write(f"Trial {trial.number}: {pruner.explain(study, trial)}")


def _figures(study: optuna.Study, seconds: float) -> dict[str, str]:
    trials = study.get_trials(deepcopy=False)
    return {
        "stopped": str(sum(trial.state == optuna.trial.TrialState.PRUNED for trial in trials)),
        "epochs": f"{sum(len(trial.intermediate_values) for trial in trials):,}",
        "seconds": f"{seconds:.1f}",
        "best loss": f"{study.best_value:.4f}",
        "best trial": str(study.best_trial.number),
    }
