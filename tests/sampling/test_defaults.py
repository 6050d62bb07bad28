"""Everyday searches, which Optuna's own samplers get through."""

import math

import numpy as np
import optuna
import pytest
from optuna.trial import TrialState
from scripted import no_unread_warnings, take_warnings  # noqa: F401
from threadpoolctl import threadpool_info, threadpool_limits

from lc_pruners import RolloutPruner, RolloutSampler
from lc_pruners.sampling import surrogate


def wide_models_fail(failure, log=False):
    def objective(trial):
        width = trial.suggest_int("width", 16, 4096, log=log)
        rate = trial.suggest_float("rate", 1e-5, 1, log=True)
        if width > (40 if log else 700):
            if failure == "diverged":
                trial.report(math.nan, 1)
            if failure != "nan":
                raise MemoryError if failure == "error" else optuna.TrialPruned
            return math.nan
        return 10 / width + math.log10(100 * rate) ** 2

    return objective


def finished(sampler, objective, n_trials):
    study = optuna.create_study(sampler=sampler)
    study.optimize(objective, n_trials=n_trials, catch=MemoryError)
    return len(study.get_trials(states=[TrialState.COMPLETE]))


@pytest.mark.parametrize("log", [False, True])
@pytest.mark.parametrize("failure", ["error", "nan", "pruned", "diverged"])
def test_failures_push_the_search_elsewhere_from_the_first(failure, log):
    objective = wide_models_fail(failure, log)
    ours, tpe = (
        [finished(kind(seed=seed), objective, 20) for seed in range(4)]
        for kind in (RolloutSampler, optuna.samplers.TPESampler)
    )
    assert min(ours) >= 3 and sum(ours) >= sum(tpe)


@pytest.mark.parametrize(
    ("name", "log", "share"),
    [
        ("dropout", False, 0.15),
        ("optimizer.weight_decay", False, 0.15),
        ("reg_alpha", False, 0.15),
        ("Lambda", True, 0.15),
        ("colsample_bytree", False, 0.85),
        ("gae_lambda", False, 0.5),
        ("lr_decay", False, 0.5),
        ("lr_decay", True, 0.5),
        ("dropout_keep_prob", False, 0.85),
        ("region", False, 0.5),
        ("lr", True, 0.5),
    ],
)
def test_first_trial_is_in_the_middle_but_with_little_regularisation(name, log, share):
    for seed in range(5):
        trial = optuna.create_study(sampler=RolloutSampler(seed=seed)).ask()
        value = trial.suggest_float(name, 1, 10, log=log)
        assert (math.log10(value) if log else (value - 1) / 9) == pytest.approx(share, abs=0.1)
        assert 40 <= trial.suggest_int("l1", 1, 100) <= 61


def test_a_search_gets_to_the_strong_end_of_a_regulariser():
    study = optuna.create_study(sampler=RolloutSampler(seed=0))
    study.optimize(lambda trial: (trial.suggest_float("dropout", 0, 1) - 0.9) ** 2, n_trials=12)
    assert study.best_params["dropout"] == pytest.approx(0.9, abs=0.03)


def test_first_trials_of_many_workers_cover_every_range():
    study = optuna.create_study(sampler=RolloutSampler(seed=0))
    asked = [study.ask() for _ in range(32)]
    points = np.array([[trial.suggest_float(name, 0, 1) for name in "abc"] for trial in asked])
    for column in points.T:
        assert np.histogram(column, 8, (0, 1))[0].min() >= 2


@pytest.mark.parametrize("best", [0.97, 1.0])
def test_an_illegal_end_is_never_proposed(best):
    def objective(trial):
        beta = np.float32(trial.suggest_float("beta", 0.8, 1.0))
        assert 0.8 < beta < 1 and 0 <= trial.suggest_int("seed", 0, 2**63 - 1) < 2**63
        return float(beta - best) ** 2

    study = optuna.create_study(sampler=RolloutSampler(seed=0))
    study.optimize(objective, n_trials=25)
    assert study.best_params["beta"] == pytest.approx(best, abs=0.005)


def test_proposals_are_numbers_that_a_person_would_type():
    def objective(trial):
        dropout = trial.suggest_float("dropout", 0, 0.5)
        decay = trial.suggest_float("decay", 1e-5, 0.1, log=True)
        rate = trial.suggest_float("lr", 1e-5, 0.1, log=True)
        share = trial.suggest_float("share", 0.1, 0.9, step=0.1)
        return dropout + math.log10(decay) / 10 + math.log10(rate / 1.1e-3) ** 2 + share / 100

    study = optuna.create_study(sampler=RolloutSampler(seed=0))
    study.optimize(objective, n_trials=16)
    values = [value for trial in study.trials for value in trial.params.values()]
    assert all(float(f"{value:.3g}") == value for value in values)
    assert (study.best_params["dropout"], study.best_params["decay"]) == (0.0001, 1.01e-5)


def test_digits_are_added_for_a_narrow_range_and_as_the_search_closes_in():
    study = optuna.create_study(sampler=RolloutSampler(seed=0))
    study.optimize(lambda t: abs(t.suggest_float("beta", 0.999, 0.9999) - 0.99937), n_trials=12)
    assert study.best_params["beta"] == pytest.approx(0.99937, abs=2e-5)
    study = optuna.create_study(sampler=RolloutSampler(seed=0))
    study.optimize(lambda t: (t.suggest_float("x", 0, 1) - 0.123456) ** 2, n_trials=30)
    assert study.best_params["x"] == pytest.approx(0.123456, abs=3e-4)
    assert len({trial.params["x"] for trial in study.trials}) == 30


def test_proposals_use_one_thread_and_training_keeps_its_own(monkeypatch):
    def threads():
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    inside, outside, tune = [], [], surrogate.tune
    monkeypatch.setattr(surrogate, "tune", lambda *args: inside.append(threads()) or tune(*args))
    study = optuna.create_study(sampler=RolloutSampler(seed=0))
    with threadpool_limits(2):
        study.optimize(lambda t: (t.suggest_float("x", 0, 1), outside.append(threads()))[0], 8)
    assert inside and all(1 in seen for seen in inside) and outside == [{2}] * 8


@pytest.mark.parametrize("conditional", [False, True])
def test_one_message_says_that_every_point_has_been_tried(conditional, caplog):
    def objective(trial):
        if trial.suggest_categorical("kind", ["a", "b"]) == "b" and conditional:
            return 0.5
        return trial.suggest_int("depth", 1, 5 if conditional else 3)

    study = optuna.create_study(sampler=RolloutSampler(seed=0))
    study.optimize(objective, n_trials=6)
    assert not take_warnings(caplog)
    study.optimize(objective, n_trials=24)
    (message,) = take_warnings(caplog)
    assert "every point of the search space has been tried" in message


def test_long_shots_are_tried_only_where_the_pruner_makes_them_cheap():
    def objective(trial):
        floor = sum((trial.suggest_float(name, 0, 1) - 0.3) ** 2 for name in "abc")
        for step in range(1, 21):
            trial.report(loss := floor + 1 / step, step)
            if trial.should_prune():
                raise optuna.TrialPruned
        return loss

    def distances(pruner):
        study = optuna.create_study(sampler=RolloutSampler(seed=0), pruner=pruner)
        study.optimize(objective, n_trials=40)
        return [math.dist(trial.params.values(), [0.3] * 3) for trial in study.trials]

    pruned, whole = distances(RolloutPruner()), distances(optuna.pruners.NopPruner())
    assert np.median(pruned[15:]) > 2 * np.median(whole[15:])
    assert min(pruned) < 0.1
