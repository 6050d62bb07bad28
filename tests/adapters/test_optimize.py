"""`optimize`: budgets, and what is left behind."""

import math
import os
import pickle
import subprocess
import sys
import time
import weakref
from collections import Counter
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import optuna
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from optuna.trial import TrialState
from scripted import Retry, take_warnings

from lc_pruners import RolloutPruner, RolloutSampler, optimize
from lc_pruners.adapters.optuna import loop, training
from lc_pruners.adapters.optuna.pruner import feed_of
from lc_pruners.study import budget as budgets

STEPS = 20


class Model:
    """Counts the steps made, and the models that are open or still in memory."""

    def __init__(self, fail=lambda trial, step: None):
        self.steps, self.open, self.most_open, self.fail = 0, set(), 0, fail
        self.alive = weakref.WeakSet()

    def __call__(self, trial):
        x, weights = trial.suggest_float("x", 0, 1), Model()
        self.alive.add(weights)
        self.open.add(trial.number)
        self.most_open = max(self.most_open, len(self.open))
        try:
            for step in range(1, STEPS + 1):
                self.fail(trial, step)
                self.steps += 1
                yield 0.2 + x + math.exp(-step / 4) + 0.003 * math.sin(999 * x * step)
        finally:
            self.open.remove(trial.number)


def new_study(seed=0, **arguments):
    arguments.setdefault("pruner", RolloutPruner())
    return optuna.create_study(sampler=optuna.samplers.RandomSampler(seed), **arguments)


def states(study):
    return Counter(trial.state.name for trial in study.trials)


@pytest.mark.slow
@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(STEPS, 8 * STEPS), st.booleans(), st.integers(0, 9))
def test_any_budget_of_one_run_or_more_is_kept_and_gives_a_result(budget, told, seed):
    study, model = new_study(seed), Model()
    optimize(study, model, budget_steps=budget, max_step=STEPS if told else None)
    assert budget - STEPS < model.steps <= budget
    assert study.best_trial.last_step == STEPS
    assert set(states(study)) <= {"COMPLETE", "PRUNED"} and not model.open
    assert sum(len(trial.intermediate_values) for trial in study.trials) == model.steps
    assert model.most_open == 1


def test_less_than_one_run_starts_nothing_or_overruns_by_one_step():
    study, model = new_study(), Model()
    optimize(study, model, budget_steps=5, max_step=STEPS)
    assert not study.trials
    optimize(study, model, budget_steps=5)
    assert model.steps == 6
    assert study.trials[0].user_attrs["lc_pruners.reason"] == "out_of_budget"


def test_closed_trials_are_pruned_with_reasons_that_a_new_pruner_reads():
    study = new_study()
    optimize(study, Model(), n_trials=25)
    pruned = study.get_trials(states=[TrialState.PRUNED])
    assert len(study.trials) == 25 and len(pruned) > 15
    for trial in pruned:
        decision = RolloutPruner().explain(study, trial)
        assert decision.stop and not decision.recomputed and decision.step == trial.last_step
    assert study.best_params["x"] == min(trial.params["x"] for trial in study.trials)


def test_the_last_of_the_budget_goes_to_a_trial_that_can_finish():
    study, model = new_study(), Model()
    for x in (0.5, 0.9, 0.1, 0.0):
        study.enqueue_trial({"x": x})
    optimize(study, model, budget_steps=3 * STEPS - 1)
    assert study.best_params == {"x": 0.1}
    assert study.trials[3].state == TrialState.WAITING


def test_the_objective_is_what_is_returned_or_else_the_last_or_best_yield():
    def train(trial):
        yield from (3, np.float32(1), np.array(2.0))
        return 7 if trial.number else None

    study = new_study()
    optimize(study, train, n_trials=2, max_step=3)
    assert [trial.value for trial in study.trials] == [2, 7]
    study = new_study(pruner=RolloutPruner(judge_by="best"))
    optimize(study, train, n_trials=1)
    assert study.best_value == 1


def test_max_step_ends_an_endless_generator():
    study = new_study()
    optimize(study, lambda trial: (1 / n for n in range(1, 10**9)), n_trials=1, max_step=4)
    assert study.best_value == 0.25 and study.best_trial.last_step == 4


@pytest.mark.parametrize("max_step", [4, 4.0, lambda params: 4 + 0 * params["x"]])
def test_a_longer_generator_makes_exactly_max_step_steps(max_step):
    def delegating(trial):
        yield from model(trial)

    for train in (model := Model(), delegating):
        optimize(new_study(pruner=optuna.pruners.NopPruner()), train, n_trials=3, max_step=max_step)
    assert model.steps == 2 * 3 * 4 and not model.open


def test_code_after_the_loop_runs_at_max_step_and_a_longer_loop_is_resumed_only_once():
    def train(trial):
        for step in range(1, length + 1):
            made.append(trial.number)
            yield 1 / step
        trial.set_user_attr("saved", True)

    length, made, study = 4, [], new_study(pruner=optuna.pruners.NopPruner())
    optimize(study, train, n_trials=2, max_step=4)
    length = 9
    optimize(study, train, n_trials=3, max_step=4)
    assert ["saved" in trial.user_attrs for trial in study.trials] == [True] * 2 + [False] * 3
    assert list(Counter(made).values()) == [4, 4, 5, 4, 4]
    assert {trial.value for trial in study.trials} == {0.25}


def test_max_step_may_follow_the_parameters_and_a_faulty_function_is_named():
    def train(trial):
        trial.suggest_int("epochs", 2, 9)
        yield from (1 / step for step in range(1, 99))

    study = new_study(pruner=optuna.pruners.NopPruner())
    optimize(study, train, n_trials=5, max_step=lambda params: params["epochs"])
    assert all(trial.last_step == trial.params["epochs"] for trial in study.trials)
    with pytest.raises(ValueError, match=r"the max_step function raised KeyError\('rounds"):
        optimize(study, train, n_trials=5, max_step=lambda p: p["rounds"], catch=Exception)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("steps", [range(STEPS), range(1, STEPS + 1), range(100, 2100, 100)])
def test_reports_left_in_the_generator_change_nothing(steps, caplog):
    def train(trial):
        for step, value in zip(steps, Model()(trial), strict=False):
            trial.report(value, step)
            if trial.should_prune() or trial.study.pruner.report(trial, value, step):
                raise optuna.TrialPruned
            yield value

    left, plain = new_study(), new_study()
    optimize(left, train, n_trials=6, max_step=STEPS)
    optimize(plain, Model(), n_trials=6, max_step=STEPS)
    assert outcomes(left) == outcomes(plain) and not take_warnings(caplog)


def test_a_report_of_another_value_than_the_yield_brings_one_message(caplog):
    def train(trial):
        for step, loss in enumerate(Model()(trial)):
            trial.report(1 - loss, step)
            yield loss

    optimize(study := new_study(), train, n_trials=3)
    (warning,) = take_warnings(caplog)
    assert "only what it yields" in warning and study.best_value > 0.2


def outcomes(study):
    return [(t.params, t.state, t.value, t.intermediate_values) for t in study.trials]


def ordinary(train, first_step=1, last_step=STEPS):
    def objective(trial):
        for step, value in enumerate(train(trial), first_step):
            trial.report(value, step)
            if step < last_step and trial.should_prune():
                raise optuna.TrialPruned
        return value

    return objective


@pytest.mark.parametrize(
    "pruner",
    [
        optuna.pruners.MedianPruner,
        optuna.pruners.SuccessiveHalvingPruner,
        lambda: optuna.pruners.PatientPruner(RolloutPruner(), patience=2),
        lambda: RolloutPruner(max_step=STEPS),
    ],
)
@pytest.mark.filterwarnings("ignore:PatientPruner is experimental")
def test_the_studys_own_pruner_decides_as_in_the_ordinary_loop(pruner):
    ours, plain = (new_study(pruner=pruner()) for _ in range(2))
    optimize(ours, Model(), n_trials=12, max_step=STEPS)
    plain.optimize(ordinary(Model()), n_trials=12)
    assert outcomes(ours) == outcomes(plain)


def crossing(trial):
    """A lower rate starts slowly, and wins."""
    rate = trial.suggest_float("rate", 0.03, 1, log=True)
    for step in range(1, STEPS + 1):
        yield 0.2 + 0.3 * rate + math.exp(-(0.1 + rate) * step)


@pytest.mark.parametrize("seed", range(3))
def test_a_small_budget_stops_only_what_the_ordinary_loop_stops(seed):
    ours, plain = (new_study(seed, pruner=RolloutPruner(max_step=STEPS)) for _ in range(2))
    optimize(ours, crossing, budget_steps=2e2)
    plain.optimize(ordinary(crossing), n_trials=len(ours.trials))
    assert outcomes(ours) == outcomes(plain)
    assert sum(trial.last_step for trial in ours.trials) > 200 - STEPS


@pytest.mark.slow
def test_a_small_budget_keeps_the_best_trial_in_85_percent_of_searches():
    kept = 0
    for seed in range(40):
        optimize(study := new_study(seed), crossing, budget_steps=200)
        ends = [list(crossing(optuna.trial.FixedTrial(t.params)))[-1] for t in study.trials]
        kept += study.best_value == min(ends)
    assert kept >= 34


def test_trials_that_stop_themselves_may_use_the_last_of_the_budget():
    def train(trial):
        yield from (1 / step for step in range(1, 11))

    study = new_study(pruner=optuna.pruners.NopPruner())
    optimize(study, train, max_step=50, budget_steps=60)
    assert states(study) == {"COMPLETE": 6}


def test_a_study_whose_steps_began_at_zero_keeps_that_axis():
    study = new_study()
    study.optimize(ordinary(Model(), 0, STEPS - 1), n_trials=4)
    optimize(study, Model(), n_trials=8, max_step=STEPS)
    assert all(min(trial.intermediate_values) == 0 for trial in study.trials)
    stops = [t for t in study.trials[4:] if t.state == TrialState.PRUNED]
    assert stops and all(" of 20 steps)" in t.user_attrs["lc_pruners.explanation"] for t in stops)


def test_two_calls_stop_the_same_trials_as_one():
    whole, halves = (
        optuna.create_study(sampler=RolloutSampler(seed=0), pruner=RolloutPruner())
        for _ in range(2)
    )
    for study, n_trials in [(whole, 24), (halves, 12), (halves, 12)]:
        optimize(study, crossing, n_trials=n_trials, max_step=STEPS)
    assert outcomes(whole) == outcomes(halves)


@pytest.mark.parametrize("pruner", [RolloutPruner, optuna.pruners.HyperbandPruner])
def test_the_sampler_shares_the_state_with_its_max_step_budget_and_given_values(pruner):
    def look(study, trial):
        controller = study.sampler._search.feed.controller
        assert controller is feed_of(study).controller
        seen.append((controller.settings.max_step, controller.ledger.budget.steps_left))

    def train(trial):
        trial.suggest_float("y", 0, 1)
        yield from Model()(trial)

    study, seen = optuna.create_study(sampler=RolloutSampler(seed=0), pruner=pruner()), []
    study.enqueue_trial({"x": 0.25})
    optimize(study, train, n_trials=2, max_step=10, budget_steps=99, callbacks=[look])
    assert seen[0] == (10, 89) and len(seen) == 2
    feed = feed_of(study)
    feed.sync(study)
    assert feed.controller.settings.max_step is None
    assert [run.given for run in feed.controller.ledger.runs.values()] == [{"x": 0.25}, {}]


def with_heartbeats(url):
    retry = Retry()
    storage = optuna.storages.RDBStorage(
        url, heartbeat_interval=1, grace_period=1, failed_trial_callback=retry
    )
    return new_study(storage=storage, study_name="search", load_if_exists=True)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
def test_a_killed_workers_trial_fails_and_is_retried(tmp_path):
    study = with_heartbeats(url := f"sqlite:///{tmp_path}/study.db")
    study.enqueue_trial({"x": 0.25})
    assert subprocess.run([sys.executable, __file__, url], timeout=300).returncode == 9
    time.sleep(2.1)
    optimize(study, Model(), n_trials=1)
    assert [(t.state.name, t.params["x"]) for t in study.trials] == [
        ("FAIL", 0.25),
        ("COMPLETE", 0.25),
    ]
    assert not feed_of(study).controller.ledger.runs[1].given


@pytest.mark.parametrize("error", [KeyboardInterrupt, RuntimeError])
def test_an_error_leaves_no_trial_running_and_all_reports_stored(error, tmp_path):
    def fail(trial, step):
        if trial.number == 9 and step == 2:
            raise error

    url = f"sqlite:///{tmp_path}/study.db"
    study, model = new_study(storage=url), Model(fail)
    with pytest.raises(error):
        optimize(study, model, n_trials=30)
    study = optuna.load_study(study_name=None, storage=url)
    assert states(study)["FAIL"] == 1 and not states(study)["RUNNING"] and not model.open
    assert sum(len(trial.intermediate_values) for trial in study.trials) == model.steps


def test_catch_callbacks_and_stop_work_as_in_optuna():
    def fail(trial, step):
        if trial.number in (1, 2):
            raise (ValueError if trial.number == 1 else optuna.TrialPruned)()

    study, seen = new_study(), []
    callbacks = [
        lambda _, trial: seen.append(trial.number),
        optuna.study.MaxTrialsCallback(8, None),
    ]
    optimize(study, Model(fail), catch=ValueError, callbacks=callbacks, show_progress_bar=True)
    assert sorted(seen) == list(range(len(study.trials))) and 8 <= len(seen) <= 10
    assert [trial.state.name for trial in study.trials[1:3]] == ["FAIL", "PRUNED"]


def test_trials_that_always_fail_still_use_up_the_budget():
    study = new_study()
    optimize(study, Model(lambda *_: 1 / 0), budget_steps=7, catch=[ZeroDivisionError])
    assert states(study) == {"FAIL": 7}


def test_models_are_let_go():
    most, model = [], Model()
    optimize(
        new_study(),
        model,
        n_trials=60,
        callbacks=[lambda *_: most.append(len(model.alive))],
    )
    assert max(most) <= 1 and not model.alive


@pytest.mark.parametrize(
    ("train", "error", "message"),
    [
        (lambda trial: 0.5, TypeError, "must be a generator function.*returned 0.5"),
        (lambda trial: (x for x in ["0.5"]), TypeError, "Expected a number.*'0.5'"),
        (lambda trial: (x for x in [{"loss": 1}]), TypeError, "Expected a number.*'loss'"),
        (lambda trial: (x for x in [(1, 2)]), ValueError, "1 objective.*got 2"),
        (lambda trial: (x for x in []), ValueError, "neither yielded nor returned"),
    ],
)
def test_misuse_is_named_whatever_is_caught(train, error, message):
    study = new_study()
    with pytest.raises(error, match=message):
        optimize(study, train, n_trials=3, catch=Exception)
    assert states(study) == {"FAIL": 1}


@pytest.mark.parametrize(
    "bad", [{"n_trials": -1}, {"timeout": "1h"}, {"max_step": 0}, {"catch": 3}]
)
def test_bad_arguments_are_named(bad):
    with pytest.raises((ValueError, TypeError), match=next(iter(bad))):
        optimize(new_study(), Model(), **bad)


def test_nop_pruner_and_dry_run_stop_nothing():
    for pruner in (optuna.pruners.NopPruner(), RolloutPruner(dry_run=True)):
        study = new_study(pruner=pruner)
        optimize(study, Model(), n_trials=8)
        assert states(study) == {"COMPLETE": 8}
    assert "would have stopped" in study.pruner.summary(study)


def test_a_seed_repeats_and_a_pickled_study_carries_on():
    def search():
        study = optuna.create_study(sampler=RolloutSampler(seed=1), pruner=RolloutPruner())
        optimize(study, Model(), budget_steps=100)
        study = pickle.loads(pickle.dumps(study))
        optimize(study, Model(), budget_steps=60)
        return [(trial.params, trial.last_step) for trial in study.trials]

    assert search() == search()


def test_after_a_kill_the_next_run_carries_on():
    study = new_study()
    for _ in range(3):
        trial = study.ask()
        for step in range(1, 12):
            trial.report(0.1 + math.exp(-step / 4), step)
    optimize(study, Model(), n_trials=15, max_step=STEPS)
    assert study.best_params["x"] == min(trial.params["x"] for trial in study.trials[3:])


def work(url):
    optimize(optuna.load_study(study_name=None, storage=url), Model(), n_trials=8, max_step=STEPS)


@pytest.mark.slow
def test_processes_share_one_storage(tmp_path):
    study = new_study(storage=(url := f"sqlite:///{tmp_path}/study.db"))
    with ProcessPoolExecutor(3) as pool:
        list(pool.map(work, [url] * 3))
    assert len(study.trials) == 24 and set(states(study)) == {"COMPLETE", "PRUNED"}


class Clock:
    """Stands in for the `time` module. It moves when a step says so, or a little when read."""

    def __init__(self, monkeypatch, tick=0.0):
        self.now, self.tick = 0.0, tick
        for module in (loop, training, budgets):
            monkeypatch.setattr(module, "time", self)
        # On this clock a collection takes no time, so one would follow every trial.
        monkeypatch.setattr(loop, "COLLECTING", 1e-12)

    def monotonic(self):
        self.now += self.tick
        return self.now

    perf_counter = monotonic


def test_under_a_timeout_cheap_trials_are_preferred_and_the_end_is_planned(monkeypatch):
    clock = Clock(monkeypatch, tick=1e-4)

    def train(trial):
        x, y = trial.suggest_float("x", 0, 1), trial.suggest_float("y", 0, 1)
        cost = trial.suggest_float("cost", 1, 30, log=True)
        for step in range(1, STEPS + 1):
            clock.now += cost
            yield (x - 0.2) ** 2 + (y - 0.7) ** 2 + 1 / step

    study = optuna.create_study(sampler=RolloutSampler(seed=0), pruner=RolloutPruner())
    optimize(study, train, timeout=1200)
    assert 1100 < clock.now < 1230 and not states(study)["RUNNING"]
    # At random, the median would be 5.5.
    assert np.median([trial.params["cost"] for trial in study.trials[8:]]) < 3


if __name__ == "__main__":

    def die(trial, step):
        if step == 3:
            time.sleep(1)
            os._exit(9)

    optimize(with_heartbeats(sys.argv[1]), Model(die), n_trials=1)
