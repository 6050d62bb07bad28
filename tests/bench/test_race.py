"""The race's jobs, its loop, its peers and its scores."""

import math
import time
from itertools import product

import numpy as np
import optuna
import pytest
from optuna.trial import FixedTrial, TrialState

from lc_pruners.bench.race.conditions import CONDITIONS, Condition
from lc_pruners.bench.race.entrants import ENTRANTS
from lc_pruners.bench.race.flat_space import FlatSpace
from lc_pruners.bench.race.job import Benchmark, Job
from lc_pruners.bench.race.jobs import JOBS
from lc_pruners.bench.race.ordinary_loop import OrdinaryLoop
from lc_pruners.bench.race.pausing import PausingSearcher, Request
from lc_pruners.bench.race.scores import geometric_mean, regret
from lc_pruners.bench.race.search import Search


def random_search(job, condition, pruner=None, **options):
    """The outcome, and the study."""
    search, sampler = Search(job, condition, 0), optuna.samplers.RandomSampler(0)
    loop = OrdinaryLoop(search, sampler, pruner or optuna.pruners.NopPruner(), **options)
    return search.run(loop), loop.study


def random_curves(name, count):
    study = optuna.create_study(sampler=optuna.samplers.RandomSampler(0))
    return np.fmin([list(JOBS[name](study.ask(), 0)) for _ in range(count)], np.inf), study


class Branching(Job):
    steps = 6

    def __init__(self):
        self.trials = []

    def __call__(self, trial, seed):
        self.trials.append(trial)
        level = trial.suggest_float("x", 0, 1, step=0.05)
        if trial.suggest_categorical("branch", [None, "deep"]):
            level += trial.suggest_int("depth", 1, 7, step=2)
        for step in range(1, self.steps + 1):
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


@pytest.mark.parametrize(("workers", "budget"), list(product([1, 4, 50], [1, 7.9, 60])))
def test_a_search_fills_its_budget_and_counts_only_whole_runs(workers, budget):
    job, halving = Branching(), optuna.pruners.SuccessiveHalvingPruner(1, 3)
    outcome, study = random_search(job, Condition(budget, workers), halving)
    # Each worker may be cut short in the middle of a step.
    assert budget - workers / job.steps <= outcome.spent <= budget + 1e-9
    reports = sum(len(trial.intermediate_values) for trial in study.trials)
    assert 0.85 * reports <= outcome.spent * job.steps <= reports + 1e-9
    assert outcome.trials == len(study.trials)
    assert len(study.get_trials(states=[TrialState.RUNNING])) <= workers
    whole = [t.value for t in study.trials if t.last_step == job.steps and t.value < math.inf]
    assert sorted(loss for _, loss in outcome.finishes) == sorted(whole)


def test_a_result_counts_from_its_last_step_and_a_stopped_trial_keeps_its_ending():
    job = Scripted([5, 4, 3], [9, 1, 0.5], [5, 4, math.nan], [2, 2], [1, 1, 0.1])
    outcome, _ = random_search(job, Condition(11 / 3), optuna.pruners.ThresholdPruner(upper=8))
    assert outcome.finishes == [(pytest.approx(1), 3), (pytest.approx(3), 2)]
    assert [outcome.best(budget) for budget in (0.9, 1, 2.9, 3)] == [math.inf, 3, 3, 2]
    assert outcome.best_stopped == 0.5


def test_a_limit_of_trials_leaves_what_stops_saved_unspent():
    job = Scripted([5, 4, 3], [9, 1, 1], [9, 1, 1], [1, 1, 1])
    stopping = optuna.pruners.ThresholdPruner(upper=8)
    outcome, _ = random_search(job, Condition(3, trials=3), stopping)
    assert (outcome.trials, outcome.spent, outcome.best()) == (3, pytest.approx(5 / 3), 3)


def test_fewer_reports_are_spread_over_the_run_and_cost_as_much_in_all():
    job = Scripted(range(1, 26), range(1, 9))
    job.steps = 25
    outcome, study = random_search(job, Condition(2, trials=2, reports=4))
    whole, short = (trial.intermediate_values for trial in study.trials)
    assert (whole, short) == ({1: 6, 2: 12, 3: 19, 4: 25}, {1: 6, 2: 8})
    assert outcome.finishes == [(1, 25), (1.5, 8)]


def test_each_trial_pays_for_its_set_up():
    outcome, _ = random_search(Branching(), Condition(5, setup=0.25))
    assert (outcome.trials, outcome.spent) == (4, pytest.approx(5))


def test_nameless_parameters_keep_their_values():
    named, nameless = (random_search(Branching(), CONDITIONS[x])[1] for x in ("small", "nameless"))
    hidden = {"x": "x0", "branch": "x1", "depth": "x2"}
    for one, other in zip(named.trials, nameless.trials, strict=True):
        assert {hidden[name]: value for name, value in one.params.items()} == other.params


def test_a_search_sees_an_hour_a_run_and_the_job_sees_the_real_time():
    asked, trained = [], []

    class Timing(optuna.pruners.BasePruner):
        def prune(self, study, trial):
            asked.append([time.time(), time.monotonic(), time.perf_counter()])
            return False

    class Timed(Scripted):
        def __call__(self, trial, seed):
            for loss in (3, 2, 1):
                trained.append(time.time())
                yield loss

    began = time.time()
    _, study = random_search(Timed(), Condition(3, setup=0.5), Timing())
    assert began <= min(trained) <= max(trained) <= time.time()
    minutes = (np.array(asked) - study.trials[0].datetime_start.timestamp()) / 60
    assert minutes.round().tolist() == [[n] * 3 for n in (50, 70, 140, 160)]
    assert [round(trial.duration.total_seconds() / 60) for trial in study.trials] == [90, 90]


def test_a_peer_that_models_the_loss_gets_its_log_with_divergence_as_the_worst_so_far():
    job = Scripted([5, 4, 3], [7, math.inf, math.nan], [9, 1, 0.5])
    outcome, study = random_search(job, Condition(3), log_loss=True)
    assert np.exp([trial.value for trial in study.trials]) == pytest.approx([3, 7, 0.5])
    assert [loss for _, loss in outcome.finishes] == [3, 0.5]


def test_a_flat_space_has_every_branch_and_costs_no_budget():
    search = Search(Branching(), Condition(1), 0)
    space = FlatSpace(search)
    assert space.ranges == {
        "branch": optuna.distributions.CategoricalDistribution(["0", "1"]),
        "depth": optuna.distributions.IntDistribution(0, 3),
        "x": optuna.distributions.IntDistribution(0, 20),
    }
    trial = space.trial({"branch": "1", "depth": 2, "x": 20})
    assert next(search.losses(trial)) == 7
    assert trial.params == {"x": 1, "branch": "deep", "depth": 5}
    assert 0 <= trial.suggest_float("never_seen", 0, 1) <= 1
    assert search.run(ENTRANTS["defaults"].build(search)).trials == 1


class Asking(PausingSearcher):
    """Asks for each place of `x` up to a report, and then for the last of them again and again."""

    def __init__(self, search, requests):
        super().__init__(search)
        self.requests, self.told = requests, []

    def ask(self):
        place, report = self.requests[min(len(self.told), len(self.requests) - 1)]
        return Request({"x": place}, report, None)

    def tell(self, request, log_loss):
        self.told.append(math.exp(log_loss))


class Levels(Scripted):
    def __call__(self, trial, seed):
        yield from self.curves[trial.suggest_int("x", 0, len(self.curves) - 1)]


def test_a_paused_run_pays_only_for_new_reports_and_one_never_resumed_was_stopped():
    search = Search(Levels([5, 4, 3], [9, 2, 1]), Condition(10, setup=1), 0)
    peer = Asking(search, [(0, 1), (1, 1), (0, 3), (0, 2)])
    outcome = search.run(peer)
    assert peer.told[:4] == pytest.approx([5, 9, 3, 4])
    assert (outcome.trials, outcome.spent) == (2, pytest.approx(2 + 4 / 3))
    assert (outcome.best(), outcome.best_stopped) == (3, 1)


@pytest.mark.slow
@pytest.mark.parametrize("workers", [1, 3])
@pytest.mark.parametrize("name", ["bohb", "priorband", "smac"])
def test_another_librarys_peer_searches_a_conditional_space_and_repeats_itself(name, workers):
    if missing := ENTRANTS[name].missing():
        pytest.skip(f"needs {missing}")
    outcomes = []
    for job in (Branching(), Branching()):
        search = Search(job, Condition(50 if name == "bohb" else 12, workers), 0)
        outcomes.append(search.run(ENTRANTS[name].build(search)))
    assert outcomes[0].finishes == outcomes[1].finishes
    assert len(outcomes[0].finishes) < outcomes[0].trials
    # Every run of the deep branch ends above 1.
    assert outcomes[0].best() < 1
    assert {trial.params.get("depth") for trial in job.trials} == {None, 1, 3, 5, 7}
    if name == "bohb":
        assert np.mean([trial.params["branch"] is None for trial in job.trials[-50:]]) > 0.7


def test_regret_runs_from_the_best_to_the_median_between_a_floor_and_a_cap():
    assert regret(np.array([1, 2, 4, 6, 99]), 2, 6) == pytest.approx([0.01, 0.01, 0.51, 1.01, 3.01])


def test_intervals_cover_the_truth_nine_times_in_ten_even_on_four_seeds():
    _, low, high = geometric_mean(np.random.default_rng(0).normal(size=(4, 4000)))
    assert ((low < 1) & (high > 1)).mean() == pytest.approx(0.9, abs=0.015)
