"""Stops the trials whose forecast is unlikely to beat the best so far."""

import math

import optuna
import optunahub


def objective(trial):
    rate = trial.suggest_float("rate", 1e-3, 1.0, log=True)
    for epoch in range(1, 31):
        loss = rate + math.exp(-5 * rate * epoch)
        trial.report(loss, epoch)
        if trial.should_prune():
            raise optuna.TrialPruned
    return loss


pruner = optunahub.load_module("pruners/rollout").RolloutPruner()
study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=0), pruner=pruner)
study.optimize(objective, n_trials=20)
print(pruner.summary(study))
