"""Workers that ask at the same moment spread as if they had asked in turn."""

import itertools
import math
import threading
from concurrent.futures import ThreadPoolExecutor

import optuna
import pytest
from scripted import no_unread_warnings  # noqa: F401

from lc_pruners import RolloutSampler

WORKERS = 4


def objective(trial):
    rate = math.log10(trial.suggest_float("rate", 1e-5, 0.1, log=True))
    return (rate + 3) ** 2 / 4 + trial.suggest_float("a", 0, 1) * trial.suggest_float("b", 0, 1)


def worker_studies(tmp_path, earlier, seeds):
    """Each has its own sampler and connection, as a process has."""
    url = f"sqlite:///{tmp_path / f'{len(list(tmp_path.iterdir()))}.db'}"
    optuna.create_study(storage=url, sampler=RolloutSampler(seed=0)).optimize(objective, earlier)
    samplers = [RolloutSampler(seed=seed) for seed in seeds]
    return [optuna.load_study(study_name=None, storage=url, sampler=one) for one in samplers]


def at_once(trials):
    barrier = threading.Barrier(len(trials))
    with ThreadPoolExecutor(len(trials)) as pool:
        list(pool.map(lambda trial: (barrier.wait(60), objective(trial)), trials))
    return [trial.params for trial in trials]


@pytest.mark.parametrize("seeds", [[0] * WORKERS, range(WORKERS)], ids=["one seed", "own seeds"])
def test_processes_get_the_very_points_that_they_would_in_turn(seeds, tmp_path):
    in_turn = [study.ask() for study in worker_studies(tmp_path, 8, seeds)]
    for trial in in_turn:
        objective(trial)
    together = at_once([study.ask() for study in worker_studies(tmp_path, 8, seeds)])
    assert together == [trial.params for trial in in_turn]


@pytest.mark.parametrize("shared", [False, True], ids=["processes", "threads"])
def test_the_first_rates_are_far_apart(shared, tmp_path):
    studies = worker_studies(tmp_path, 0, range(WORKERS))
    trials = [(studies[0] if shared else study).ask() for study in studies]
    rates = sorted(math.log10(params["rate"]) for params in at_once(trials))
    assert min(high - low for low, high in itertools.pairwise(rates)) > 0.3


def test_a_worker_that_was_killed_as_it_asked_is_waited_for_only_once(tmp_path, monkeypatch):
    killed, study = worker_studies(tmp_path, 0, [0, 0])
    killed.ask()
    sleeps = []
    monkeypatch.setattr("lc_pruners.adapters.optuna.turns.time.sleep", sleeps.append)
    study.optimize(objective, n_trials=3)
    assert 0 < sum(sleeps) < 1.1
