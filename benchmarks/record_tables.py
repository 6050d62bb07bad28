"""Record the tables of real training runs that the package ships.

    python benchmarks/record_tables.py lc_pruners/bench/bundled

Each table is a random search, unpruned, on data that comes with scikit-learn. It takes about four
minutes on one core.
"""

import argparse
import json
import math
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import sklearn
from sklearn.datasets import load_digits, make_classification, make_friedman1
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import SGDClassifier
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.preprocessing import PolynomialFeatures, scale
from tqdm import trange

RUNS = 160


def log_uniform(rng, low, high):
    return float(f"{math.exp(rng.uniform(math.log(low), math.log(high))):.3g}")


def split(x, y, share):
    return train_test_split(x, y, test_size=share, random_state=0)


def mlp_digits():
    x, y = load_digits(return_X_y=True)
    x, x_valid, y, y_valid = split(x / 16, y, 0.5)

    def train(rng):
        params = {
            "learning_rate": log_uniform(rng, 1e-4, 1e-1),
            "alpha": log_uniform(rng, 1e-6, 1.0),
            "batch_size": int(log_uniform(rng, 32, 256)),
            "units": int(log_uniform(rng, 8, 128)),
            "activation": str(rng.choice(["relu", "tanh", "logistic"])),
        }
        model = MLPClassifier(
            (params["units"],),
            params["activation"],
            alpha=params["alpha"],
            batch_size=params["batch_size"],
            learning_rate_init=params["learning_rate"],
            random_state=np.random.RandomState(rng.integers(2**31)),
        )
        values = []
        for _ in range(40):
            model.partial_fit(x, y, classes=range(10))
            chances = model.predict_proba(x_valid)[np.arange(len(y_valid)), y_valid]
            values.append(-np.log(np.maximum(chances, 1e-15)).mean())
        return params, values

    return train


def mlp_friedman():
    x, y = make_friedman1(1600, noise=1.0, random_state=0)
    x, x_valid, y, y_valid = split(scale(x), scale(y), 0.5)

    def train(rng):
        params = {
            "learning_rate": log_uniform(rng, 3e-4, 0.3),
            "momentum": round(rng.uniform(0.0, 0.98), 3),
            "alpha": log_uniform(rng, 1e-5, 1.0),
            "batch_size": int(log_uniform(rng, 32, 256)),
            "units": int(log_uniform(rng, 8, 64)),
            "layers": int(rng.integers(1, 4)),
        }
        model = MLPRegressor(
            hidden_layer_sizes=(params["units"],) * params["layers"],
            solver="sgd",
            momentum=params["momentum"],
            alpha=params["alpha"],
            batch_size=params["batch_size"],
            learning_rate_init=params["learning_rate"],
            random_state=np.random.RandomState(rng.integers(2**31)),
        )
        values = [math.nan] * 50
        for epoch in range(50):
            try:
                model.partial_fit(x, y)
            except ValueError:  # The weights are no longer finite.
                break
            values[epoch] = np.mean((model.predict(x_valid) - y_valid) ** 2)
        return params, values

    return train


def boosting_clusters():
    x, y = make_classification(
        3000, 16, n_informative=8, n_clusters_per_class=4, flip_y=0.05, random_state=0
    )
    x, x_valid, y, y_valid = split(x, y, 0.5)

    def train(rng):
        params = {
            "learning_rate": log_uniform(rng, 0.01, 1.0),
            "max_leaf_nodes": int(log_uniform(rng, 3, 48)),
            "min_samples_leaf": int(log_uniform(rng, 2, 100)),
            "l2_regularization": log_uniform(rng, 1e-3, 100),
            "max_features": round(rng.uniform(0.2, 1.0), 2),
        }
        model = HistGradientBoostingClassifier(
            max_iter=80, max_bins=63, random_state=rng.integers(2**31), **params
        ).fit(x, y)
        margins = model.staged_decision_function(x_valid)
        return params, [np.logaddexp(0, (1 - 2 * y_valid) * m).mean() for m in margins]

    return train


def sgd_clusters():
    x, y = make_classification(
        4000, 12, n_informative=8, n_classes=3, n_clusters_per_class=3, random_state=1
    )
    x = scale(PolynomialFeatures(include_bias=False).fit_transform(x))
    x, x_valid, y, y_valid = split(x, y, 0.75)

    def train(rng):
        params = {
            "loss": str(rng.choice(["hinge", "log_loss", "modified_huber"])),
            "eta0": log_uniform(rng, 1e-5, 1.0),
            "power_t": round(rng.uniform(0.0, 0.5), 2),
            "alpha": log_uniform(rng, 1e-6, 0.1),
        }
        state = np.random.RandomState(rng.integers(2**31))
        model = SGDClassifier(learning_rate="invscaling", random_state=state, **params)
        values = []
        for _ in range(30):
            model.partial_fit(x, y, classes=range(3))
            values.append(np.mean(model.predict(x_valid) == y_valid))
        return params, values

    return train


DIGITS = "scikit-learn's copy of the UCI handwritten digits (E. Alpaydin and C. Kaynak)"
GENERATED = "data generated by scikit-learn"
TASKS = [
    (mlp_digits, "validation log loss", "minimize", "last", DIGITS),
    (mlp_friedman, "validation squared error", "minimize", "last", GENERATED),
    (boosting_clusters, "validation log loss", "minimize", "best", GENERATED),
    (sgd_clusters, "validation accuracy", "maximize", "last", GENERATED),
]


def record(task):
    train, runs = task(), []
    for trial in trange(RUNS, desc=task.__name__, disable=None):
        params, values = train(np.random.default_rng(trial))
        columns = {"trial": trial, "step": range(1, len(values) + 1), "value": values}
        runs.append(pd.DataFrame(columns | {f"params_{k}": v for k, v in params.items()}))
    return pd.concat(runs)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    folder.mkdir(parents=True, exist_ok=True)
    warnings.simplefilter("ignore", RuntimeWarning)  # Some runs overflow, as in any wide search.
    index = []
    for task, metric, direction, objective, credit in TASKS:
        file = f"{task.__name__}.csv.gz"
        record(task).to_csv(
            folder / file,
            index=False,
            float_format="%.5g",
            na_rep="nan",
            compression={"method": "gzip", "mtime": 0},
        )
        index.append(
            {
                "file": file,
                "direction": direction,
                "objective": objective,
                "metric": metric,
                "source": f"benchmarks/record_tables.py, scikit-learn {sklearn.__version__}",
                "credit": credit,
            }
        )
    (folder / "index.json").write_text(json.dumps(index, indent=1) + "\n")


if __name__ == "__main__":
    main()
