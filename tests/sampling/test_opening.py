"""The first trials of a search with no history and no guess."""

import math

import numpy as np
import optuna
import pytest
from scripted import no_unread_warnings  # noqa: F401

from lc_pruners import Curve, RolloutPruner, RolloutSampler, analyze
from lc_pruners.sampling.roles import PENALTY, PLAIN, RATE, SHARE, role_of
from lc_pruners.sampling.space import Dimension


def new_study(seed=0):
    return optuna.create_study(sampler=RolloutSampler(seed=seed), pruner=RolloutPruner())


def suggest(trial, rate="lr"):
    return {
        rate: trial.suggest_float(rate, 1e-5, 1e-1, log=True),
        "width": trial.suggest_int("width", 16, 512),
        "kind": trial.suggest_categorical("kind", ["a", "b", "c"]),
        "x": trial.suggest_float("x", 0, 1),
    }


def others(trial):
    return trial.params["width"], trial.params["kind"], trial.params["x"]


@pytest.mark.parametrize(
    ("name", "role"),
    [
        *[(name, RATE) for name in ("lr", "lr0", "optim.learningRate", "max_lr", "eta", "rate")],
        *[(name, PLAIN) for name in ("lr_decay", "min_lr", "lr_warmup_steps", "beta1", "color")],
        *[(name, PENALTY) for name in ("dropout_rate", "weightDecay", "adam_eps", "reg_lambda")],
        ("bagging_fraction", SHARE),
    ],
)
def test_role_by_name(name, role):
    assert role_of(Dimension(name, 1e-4, 1.0, log=True)) is role


@pytest.mark.parametrize("rate", ["lr", "optimizer.learning_rate"])
@pytest.mark.parametrize("seed", range(3))
def test_the_second_and_third_trials_vary_only_the_learning_rate(rate, seed):
    study = new_study(seed)
    study.optimize(lambda trial: suggest(trial, rate)["x"], n_trials=4)
    first, second, third, fourth = study.trials
    assert others(first) == others(second) == others(third) != others(fourth)
    assert (
        third.params[rate] < first.params[rate] / 2 < 2 * first.params[rate] < second.params[rate]
    )


def test_a_first_wave_sweeps_five_rates_and_then_spreads_out():
    study = new_study()
    trials = [study.ask() for _ in range(8)]
    for trial in trials:
        suggest(trial)
    assert len({others(trial) for trial in trials[:5]}) == 1
    assert np.diff(sorted(math.log10(trial.params["lr"]) for trial in trials[:5])).min() > 0.4
    assert len({others(trial) for trial in trials}) == 4


def test_an_index_of_rates_is_swept_too_and_no_point_is_repeated():
    for highest in (1, 2, 8):
        study = new_study()
        for _ in range(4):
            trial = study.ask()
            trial.suggest_int("lr", 0, highest)
            study.tell(trial, trial.suggest_float("x", 0, 1))
        assert len({tuple(trial.params.values()) for trial in study.trials}) == 4
    assert [trial.params["lr"] for trial in study.trials[1:3]] == [6, 2]


def test_a_first_trial_that_failed_is_not_copied():
    study = new_study()
    first = study.ask()
    suggest(first)
    study.tell(first, state=optuna.trial.TrialState.FAIL)
    second = study.ask()
    suggest(second)
    assert abs(second.params["width"] - first.params["width"]) > 50


def test_data_overrules_a_name_that_misleads():
    def objective(trial):
        return (suggest(trial)["x"] - 0.9) ** 2

    for seed in range(5):
        study = new_study(seed)
        study.optimize(objective, n_trials=30)
        assert study.best_params["x"] == pytest.approx(0.9, abs=0.03)


def test_a_name_that_is_no_string_has_no_role():
    runs = [Curve([1.0, 0.5 + x], {0: x, 1: x * x}) for x in (0.3, 0.1, 0.4, 0.2, 0.5)]
    assert analyze(runs, direction="minimize").recommendation.params[0] == 0.1
