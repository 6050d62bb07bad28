"""Boosting with early stopping, where a run's length depends on its parameters.

python benchmarks/early_stopping.py FOLDER

It trains LightGBM and XGBoost by the usual recipe: up to 3,000 rounds, a patience of 30, and the
best value returned. The curves are kept in FOLDER, as tables that `lc-pruners bench` replays.
"""

import argparse
import json
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
import xgboost
from sklearn import datasets
from sklearn.model_selection import train_test_split

ROUNDS, PATIENCE = 3000, 30
DATA = {
    "friedman": lambda: datasets.make_friedman1(1600, 8, noise=1.0, random_state=0),
    "clusters": lambda: datasets.make_classification(1600, 12, n_informative=7, random_state=1),
    "hastie": lambda: datasets.make_hastie_10_2(1200, random_state=2),
    "diabetes": lambda: datasets.load_diabetes(return_X_y=True),
}
TASKS = [
    ("lightgbm", "friedman", "rmse"),
    ("lightgbm", "clusters", "binary_logloss"),
    ("lightgbm", "hastie", "auc"),
    ("xgboost", "friedman", "rmse"),
    ("xgboost", "clusters", "logloss"),
    ("xgboost", "diabetes", "rmse"),
]


def draw_params(rng):
    def log_uniform(low, high):
        return float(np.exp(rng.uniform(np.log(low), np.log(high))))

    return {
        "learning_rate": log_uniform(0.005, 0.3),
        "max_depth": int(rng.integers(2, 8)),
        "min_child_weight": log_uniform(0.1, 10),
        "subsample": rng.uniform(0.5, 1),
        "colsample_bytree": rng.uniform(0.5, 1),
        "reg_lambda": log_uniform(1e-3, 10),
    }


def train(library, data, metric, params):
    """The validation metric after each round."""
    x, y = data
    x, x_valid, y, y_valid = train_test_split(x, y if metric == "rmse" else y > 0, random_state=0)
    params, log = params | {"max_bin": 31, "nthread": 1}, {}
    if library == "xgboost":
        objective = "reg:squarederror" if metric == "rmse" else "binary:logistic"
        xgboost.train(
            params | {"objective": objective, "eval_metric": metric},
            xgboost.DMatrix(x, y),
            ROUNDS,
            evals=[(xgboost.DMatrix(x_valid, y_valid), "valid_0")],
            early_stopping_rounds=PATIENCE,
            evals_result=log,
            verbose_eval=False,
        )
    else:
        objective = "regression" if metric == "rmse" else "binary"
        lightgbm.train(
            params | {"objective": objective, "metric": metric, "subsample_freq": 1, "verbose": -1},
            lightgbm.Dataset(x, y),
            ROUNDS,
            [lightgbm.Dataset(x_valid, y_valid)],
            callbacks=[
                lightgbm.early_stopping(PATIENCE, verbose=False),
                lightgbm.record_evaluation(log),
            ],
        )
    return log["valid_0"][metric]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--runs", type=int, default=100, help="for each table")
    args = parser.parse_args()
    folder, index = args.folder, []
    folder.mkdir(exist_ok=True)
    for seed, (library, name, metric) in enumerate(TASKS):
        rng, data, runs = np.random.default_rng(seed), DATA[name](), []
        for trial in range(args.runs):
            params = draw_params(rng)
            values = train(library, data, metric, params)
            run = {"trial": trial, "step": np.arange(1, len(values) + 1), "value": values}
            runs.append(pd.DataFrame(run | {f"params_{k}": v for k, v in params.items()}))
        file = f"{library}__{name}_{metric}.csv.gz"
        pd.concat(runs).to_csv(folder / file, index=False)
        direction = "maximize" if metric == "auc" else "minimize"
        about = {"family": f"{library}_{name}", "direction": direction, "objective": "best"}
        index.append({"file": file, "tpe": True} | about)
        (folder / "index.json").write_text(json.dumps(index, indent=1))


if __name__ == "__main__":
    main()
