"""Fine-tuning for a few epochs, and cross-validation whose folds report the same steps."""

import math

import numpy as np
import optuna
import pytest
from scripted import no_unread_warnings, stopped  # noqa: F401

from lc_pruners import RolloutPruner, RolloutSampler


@pytest.mark.parametrize("epochs", [3, 4, 5])
def test_a_rate_that_stays_at_chance_gets_few_and_short_looks(epochs):
    def objective(trial):
        rate = trial.suggest_float("learning_rate", 1e-6, 1e-3, log=True)
        top = 0.92 - 0.02 * math.log10(rate / 2e-4) ** 2 - trial.suggest_float("wd", 0, 0.1) / 9
        for epoch in range(1, epochs + 1):
            learned = 1 - math.exp(-((epoch * rate / 5e-5) ** 2))
            trial.report(accuracy := 0.5 + (top - 0.5) * learned + rng.normal(0, 0.004), epoch)
            if trial.should_prune():
                raise optuna.TrialPruned
        return accuracy

    looks = []
    for seed in range(4):
        rng, sampler = np.random.default_rng(seed), RolloutSampler(seed=seed)
        study = optuna.create_study(direction="maximize", sampler=sampler, pruner=RolloutPruner())
        study.optimize(objective, n_trials=30)
        dead = [trial for trial in study.trials if trial.params["learning_rate"] < 2e-6]
        assert all(trial.last_step <= 2 for trial in dead if trial.number > 3)
        looks.append(len(dead))
    assert np.mean(looks) <= 3


@pytest.mark.filterwarnings("ignore:The reported value is ignored")
def test_folds_that_stop_early_and_repeat_their_steps_are_judged_by_the_first():
    def objective(trial):
        rate, x = trial.suggest_float("rate", 0.03, 0.3, log=True), trial.suggest_float("x", 0, 1)
        floors = 0.3 + 0.1 * x + difficulty + rng.normal(0, 0.004, 5)
        for floor in floors:
            best_round = int(rng.uniform(3, 5) / rate)
            for step in range(best_round + 11):
                rounds[trial.number] = rounds.get(trial.number, 0) + 1
                gap = math.exp(-rate * min(step, best_round)) - math.exp(-rate * best_round)
                trial.report(floor + 0.4 * gap + 1e-4 * max(0, step - best_round), step)
                if trial.should_prune():
                    raise optuna.TrialPruned
        return floors.mean()

    spent, studies = [], []
    for pruner in RolloutPruner(), optuna.pruners.NopPruner():
        rng, rounds = np.random.default_rng(0), {}
        difficulty = rng.normal(0, 0.03, 5)
        study = optuna.create_study(sampler=optuna.samplers.RandomSampler(0), pruner=pruner)
        study.optimize(objective, n_trials=40)
        spent.append(sum(rounds.values()))
        studies.append(study)
    ours, unpruned = studies
    assert spent[0] < 0.4 * spent[1] and ours.best_value < unpruned.best_value + 0.005
    summary = RolloutPruner().summary(ours)
    assert f"Stopped {len(stopped(ours))} of 40 trials" in summary and "saved" not in summary
    assert "trial.report(score, fold)" in summary


@pytest.mark.filterwarnings("ignore:The reported value is ignored")
def test_asking_at_every_batch_is_no_sign_of_folds():
    def objective(trial):
        x = trial.suggest_float("x", 0, 1)
        for epoch in range(10):
            for _ in range(8):
                trial.report(loss := x + 1 / (1 + epoch), epoch)
                if trial.should_prune():
                    raise optuna.TrialPruned
        return loss

    study = optuna.create_study(sampler=optuna.samplers.RandomSampler(0), pruner=RolloutPruner())
    study.optimize(objective, n_trials=10)
    assert study.best_params["x"] == min(trial.params["x"] for trial in study.trials)
    assert "which saved about" in study.pruner.summary(study)
