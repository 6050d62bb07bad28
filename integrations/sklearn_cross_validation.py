"""Cross-validation with the folds in turn: report each fold's score, and return their mean."""

import numpy as np
import optuna
from sklearn.datasets import make_friedman1
from sklearn.ensemble import GradientBoostingRegressor
from sklearn.metrics import mean_squared_error
from sklearn.model_selection import KFold

from lc_pruners import RolloutPruner

x, y = make_friedman1(400, noise=1.0, random_state=0)
folds = list(KFold(5).split(x))


def objective(trial):
    params = {
        "learning_rate": trial.suggest_float("learning_rate", 0.005, 0.8, log=True),
        "max_depth": trial.suggest_int("max_depth", 1, 5),
        "max_features": trial.suggest_float("max_features", 0.1, 1),
    }
    model, errors = GradientBoostingRegressor(**params, n_estimators=50, random_state=0), []
    for fold, (train, valid) in enumerate(folds):
        model.fit(x[train], y[train])
        errors.append(mean_squared_error(y[valid], model.predict(x[valid])))
        trial.report(errors[-1], fold)
        if trial.should_prune():
            raise optuna.TrialPruned
    return np.mean(errors)


def main(n_trials=40):
    pruner = RolloutPruner()
    study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=0), pruner=pruner)
    study.optimize(objective, n_trials=n_trials)
    print(pruner.summary(study))
    print(f"Best: {study.best_value:.4f} with {study.best_params}")
    return study


if __name__ == "__main__":
    main()
