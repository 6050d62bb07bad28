"""Tune LightGBM. Needs: pip install lightgbm optuna-integration"""

import lightgbm
import optuna
from optuna_integration import LightGBMPruningCallback
from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import train_test_split

from lc_pruners import RolloutPruner

x_train, x_valid, y_train, y_valid = train_test_split(
    *load_breast_cancer(return_X_y=True), random_state=0
)


def objective(trial):
    params = {
        "objective": "binary",
        "learning_rate": trial.suggest_float("learning_rate", 0.003, 0.5, log=True),
        "num_leaves": trial.suggest_int("num_leaves", 2, 64, log=True),
        "min_data_in_leaf": trial.suggest_int("min_data_in_leaf", 5, 150, log=True),
        "verbosity": -1,
    }
    booster = lightgbm.train(
        params,
        lightgbm.Dataset(x_train, y_train),
        num_boost_round=100,
        valid_sets=[lightgbm.Dataset(x_valid, y_valid)],
        callbacks=[LightGBMPruningCallback(trial, "binary_logloss")],
    )
    return booster.best_score["valid_0"]["binary_logloss"]


def main(n_trials=40):
    pruner = RolloutPruner()
    study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=0), pruner=pruner)
    study.optimize(objective, n_trials=n_trials)
    print(pruner.summary(study))
    print(f"Best: {study.best_value:.4f} with {study.best_params}")
    return study


if __name__ == "__main__":
    main()
