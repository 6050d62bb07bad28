"""Proposes trials from the finished ones, and from the forecasts of those that were stopped."""

import optuna
import optunahub


def objective(trial):
    x, y = trial.suggest_float("x", -5, 5), trial.suggest_float("y", -5, 5)
    for epoch in range(1, 21):
        trial.report(loss := (x - 1) ** 2 + y**2 + 10 / epoch, epoch)
        if trial.should_prune():
            raise optuna.TrialPruned
    return loss


study = optuna.create_study(
    sampler=optunahub.load_module("samplers/rollout").RolloutSampler(seed=0),
    pruner=optunahub.load_module("pruners/rollout").RolloutPruner(),
)
study.optimize(objective, n_trials=25)
print(study.best_params)
