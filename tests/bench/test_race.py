"""The race's jobs, its loop, its peers and its scores."""

import math
from itertools import product

import numpy as np
import optuna
import pytest
from optuna.trial import FixedTrial, TrialState

from lc_pruners.bench.race.entrants import ENTRANTS
from lc_pruners.bench.race.job import Benchmark, Job
from lc_pruners.bench.race.jobs import JOBS
from lc_pruners.bench.race.scores import geometric_mean
from lc_pruners.bench.race.search import search


def random_study(pruner=None):
    sampler = optuna.samplers.RandomSampler(0)
    return optuna.create_study(sampler=sampler, pruner=pruner or optuna.pruners.NopPruner())


def random_curves(name, count):
    study = random_study()
    return np.fmin([list(JOBS[name](study.ask(), 0)) for _ in range(count)], np.inf), study


class Branching(Job):
    steps, taken = 6, 0

    def __call__(self, trial, seed):
        level = trial.suggest_float("x", 0, 1, step=0.05)
        if trial.suggest_categorical("branch", [None, "deep"]):
            level += trial.suggest_int("depth", 1, 7, step=2)
        for step in range(1, self.steps + 1):
            self.taken += 1
            yield math.nan if level > 7 else level + 1 / step


class Scripted(Benchmark):
    steps = 3

    def __init__(self, *curves):
        self.curves = curves

    def __call__(self, trial, seed):
        yield from self.curves[trial.number]

    def reference(self, task):
        return 0, 1


@pytest.mark.parametrize("name", JOBS)
def test_a_live_job_depends_on_its_parameters_and_seed_alone(name):
    curves, study = random_curves(name, 4)
    assert curves.shape == (4, JOBS[name].steps)
    assert (curves > 0).all()
    best = curves[:, -1].argmin()
    again = [list(JOBS[name](FixedTrial(study.trials[best].params), seed)) for seed in (0, 1)]
    assert again[0] == curves[best].tolist() != again[1]


def test_most_of_dead_zones_never_learns():
    endings = random_curves("dead_zones", 40)[0][:, -1]
    assert (endings > 0.8).mean() > 0.75
    assert endings.min() < 0.5


def test_late_winners_trail_at_half_time():
    def mean_curve(rate):
        params = {"units": 36, "activation": "abs", "gain": 0.4, "batch": 88, "momentum": 0.7}
        trial = FixedTrial(params | {"decay": 0.05, "rate": rate})
        return np.mean([list(JOBS["late_winners"](trial, seed)) for seed in range(8)], axis=0)

    bold, careful = mean_curve(0.03), mean_curve(0.008)
    assert bold[8:16].mean() > careful[8:16].mean()
    assert bold[-1] < careful[-1]


def test_the_pipeline_has_many_categories_and_conditions():
    trials = random_curves("pipeline", 12)[1].trials
    space = {name: one for trial in trials for name, one in trial.distributions.items()}
    assert sum(len(getattr(one, "choices", ())) for one in space.values()) == 38
    assert len({frozenset(trial.params) for trial in trials}) > 4


@pytest.mark.parametrize(("workers", "budget"), list(product([1, 4, 50], [1, 6, 47])))
def test_a_search_takes_exactly_its_budget_and_counts_only_whole_runs(workers, budget):
    job, study = Branching(), random_study(optuna.pruners.SuccessiveHalvingPruner(1, 3))
    outcome = search(study, job, budget, workers=workers)
    reports = sum(len(trial.intermediate_values) for trial in study.trials)
    assert job.taken == outcome.spent == reports == budget
    assert outcome.trials == len(study.trials)
    assert len(study.get_trials(states=[TrialState.RUNNING])) <= workers
    whole = [t.value for t in study.trials if t.last_step == job.steps and t.value < math.inf]
    assert sorted(loss for _, loss in outcome.finishes) == sorted(whole)


def test_a_result_counts_from_its_last_step_and_a_stopped_trial_keeps_its_ending():
    job = Scripted([5, 4, 3], [9, 1, 0.5], [5, 4, math.nan], [2, 2], [1, 1, 0.1])
    outcome = search(random_study(optuna.pruners.ThresholdPruner(upper=8)), job, 11)
    assert outcome.finishes == [(3, 3), (9, 2)]
    assert [outcome.best(spent) for spent in (2, 3, 8, 11)] == [math.inf, 3, 3, 2]
    assert outcome.best_stopped == 0.5


@pytest.mark.slow
@pytest.mark.parametrize("workers", [1, 3])
def test_bohb_learns_a_conditional_space_and_repeats_itself(workers):
    pytest.importorskip("syne_tune")
    studies = [ENTRANTS["bohb"].study(0, Branching.steps) for _ in range(2)]
    first, second = (search(study, Branching(), 300, workers=workers) for study in studies)
    assert first.finishes == second.finishes
    trials = studies[0].trials
    assert {trial.params.get("depth") for trial in trials} <= {None, 1, 3, 5, 7}
    assert {trial.last_step for trial in trials if trial.state == TrialState.PRUNED} == {1, 3}
    assert np.mean([trial.params["branch"] is None for trial in trials[-50:]]) > 0.7


def test_intervals_cover_the_truth_nine_times_in_ten_even_on_four_seeds():
    _, low, high = geometric_mean(np.random.default_rng(0).normal(size=(4, 4000)))
    assert ((low < 1) & (high > 1)).mean() == pytest.approx(0.9, abs=0.015)
