"""Tune XGBoost, with early stopping. Needs: pip install xgboost optuna-integration

Runs end at different rounds and score their best one. The pruner works out both.
"""

import optuna
import xgboost
from optuna_integration import XGBoostPruningCallback
from sklearn.datasets import make_friedman1
from sklearn.model_selection import train_test_split

from lc_pruners import RolloutPruner

x_train, x_valid, y_train, y_valid = train_test_split(
    *make_friedman1(1000, noise=1.0, random_state=0), random_state=0
)


def objective(trial):
    params = {
        "eta": trial.suggest_float("eta", 0.02, 0.7, log=True),
        "max_depth": trial.suggest_int("max_depth", 1, 6),
        "subsample": trial.suggest_float("subsample", 0.3, 1),
    }
    booster = xgboost.train(
        params,
        xgboost.DMatrix(x_train, y_train),
        num_boost_round=150,
        evals=[(xgboost.DMatrix(x_valid, y_valid), "valid")],
        early_stopping_rounds=15,
        callbacks=[XGBoostPruningCallback(trial, "valid-rmse")],
        verbose_eval=False,
    )
    return booster.best_score


def main(n_trials=40):
    pruner = RolloutPruner()
    study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=0), pruner=pruner)
    study.optimize(objective, n_trials=n_trials)
    print(pruner.summary(study))
    print(f"Best: {study.best_value:.4f} with {study.best_params}")
    return study


if __name__ == "__main__":
    main()
