"""RolloutScheduler's hooks, called as Tune calls them but without a node."""

import enum
import json
import logging
import math
import pickle
import subprocess
import sys
from dataclasses import dataclass
from pathlib import PurePosixPath

import numpy as np
import pytest

pytest.importorskip("ray.tune")

from optuna.trial import TrialState
from scripted import easy, new_study
from tuning import STEPS, XS, feed, loss_function, new_trial, report, runs

from lc_pruners import RolloutScheduler
from lc_pruners.decision import to_fields
from lc_pruners.predictors.base import Predictor
from lc_pruners.readers.nested_params import flat_params

loss = loss_function()


def new_scheduler(**arguments):
    return RolloutScheduler(**{"metric": "loss", "mode": "min"} | arguments)


def lengths(scheduler, xs):
    return [feed(scheduler, new_trial(x)).last_result["training_iteration"] for x in xs]


def warnings(caplog):
    return [record.getMessage() for record in caplog.records if record.name == "lc_pruners"]


@pytest.mark.parametrize(
    ("workers", "max_t", "shared"),
    [
        (1, None, {}),
        (1, 30, {"judge_by": "best", "risk": 0.3, "min_delta": 0.01}),
        (8, 30, {"top_k": 2}),
        (8, None, {"n_startup_trials": 2}),
        (3, 30, {"predictor": "forest", "seed": 3}),
    ],
)
@pytest.mark.filterwarnings("ignore:The value nan")
def test_pruner_and_scheduler_decide_alike(workers, max_t, shared):
    shared = {"judge_by": "last"} | shared
    waiting = [script.values for script in easy(n=20, winner=9)]
    waiting[3][4:] = math.nan
    study = new_study(max_step=max_t, n_warmup_steps=2, **shared)
    scheduler = new_scheduler(max_t=max_t, grace_period=2, **shared)
    running = []
    while running or waiting:
        while waiting and len(running) < workers:
            asked, trial = study.ask(), new_trial(0.0)
            trial.trial_id, trial.config = str(asked.number), {}
            running.append((asked, trial, enumerate(waiting.pop(0).tolist(), 1)))
        for entry in list(running):
            asked, trial, reports = entry
            step, value = next(reports)
            asked.report(value, step)
            pruned = asked.should_prune()
            if not report(scheduler, trial, step, value, last=step == STEPS):
                running.remove(entry)
                if shared["judge_by"] == "best":
                    value = min(runs(scheduler)[asked.number].values)
                study.tell(asked, *([None, TrialState.PRUNED] if pruned else [value]))
            assert pruned == bool(runs(scheduler)[asked.number].stop)

    stops = [run.stop for run in runs(scheduler)]
    assert sum(map(bool, stops)) >= 5
    for frozen, stop in zip(study.trials, stops, strict=True):
        if stop:
            assert str(study.pruner.explain(study, frozen)) == str(stop)
            assert frozen.user_attrs["lc_pruners.chance"] == to_fields(stop, "")["chance"]


def first_wave(scheduler, n_steps):
    """32 trials that begin together and take turns; gives those still running."""
    running = [new_trial(n * 13 % 32 / 32) for n in range(1, 33)]
    for step in range(1, n_steps + 1):
        running = [t for t in running if report(scheduler, t, step, loss(t.config["x"], step))]
    return [trial.config["x"] for trial in running]


def test_32_workers_are_judged_against_one_another_given_max_t(caplog):
    survivors = first_wave(new_scheduler(max_t=STEPS), STEPS // 2)
    assert 0.0 in survivors and len(survivors) <= 12
    assert not warnings(caplog)


def test_32_workers_are_judged_against_one_another_without_max_t(caplog):
    survivors = first_wave(new_scheduler(), STEPS // 2)
    assert 0.0 in survivors and len(survivors) <= 12
    assert not warnings(caplog)


def test_max_t_ends_a_trial_even_in_a_dry_run_and_counts_as_finished():
    scheduler = new_scheduler(max_t=20, dry_run=True)
    assert lengths(scheduler, [0.0, 0.9, 1.0]) == [20, 20, 20]
    assert [run.status for run in runs(scheduler)] == ["finished"] * 3
    assert "would have stopped 2 of 3 trials" in scheduler.debug_string()
    fields = scheduler._fields(runs(scheduler)[1].name)
    assert fields["lc_pruners/stop"] and not fields["lc_pruners/stopped"]
    assert fields["lc_pruners/step"] < 15


def test_each_stop_is_logged_once_at_rays_default_level(caplog):
    logging.getLogger("ray.tune").addHandler(caplog.handler)
    try:
        scheduler = new_scheduler(max_t=20, dry_run=True)
        lengths(scheduler, [0.0, 0.9, 1.0])
    finally:
        logging.getLogger("ray.tune").removeHandler(caplog.handler)
    expected = [f"Trial {run.name}: {run.stop}" for run in runs(scheduler)[1:]]
    assert [record.getMessage() for record in dict.fromkeys(caplog.records)] == expected


def test_max_t_may_be_a_function_of_the_nested_config():
    scheduler = new_scheduler(max_t=lambda config: config["fit"]["epochs"], grace_period=100)
    for epochs in (7, 12):
        trial = new_trial(0.5)
        trial.config["fit"] = {"epochs": epochs}
        assert feed(scheduler, trial).last_result["training_iteration"] == epochs


def test_a_max_t_far_beyond_the_trials_own_end_still_saves_steps():
    spent = lengths(new_scheduler(max_t=100), XS)
    assert spent[XS.index(0.0)] == STEPS and sum(spent) <= 0.6 * 24 * STEPS


def test_grace_period_and_exempt_hold_stops_back():
    scheduler = new_scheduler(grace_period=12, exempt=lambda trial: trial.config["x"] == 0.9)
    assert lengths(scheduler, [0.0, 0.9, 1.0, 0.8]) == [STEPS, STEPS, 12, 12]


def test_seconds_as_the_step_stop_bad_trials():
    scheduler, rng = new_scheduler(time_attr="time_total_s"), np.random.default_rng(0)
    for x in XS:
        trial, clock = new_trial(x), rng.uniform(0.095, 0.105, STEPS).cumsum()
        for step, seconds in enumerate(clock, 1):
            if not report(
                scheduler, trial, step, loss(x, step), step == STEPS, time_total_s=seconds
            ):
                break
    assert runs(scheduler)[XS.index(0.0)].status == "finished"
    assert sum(len(run.steps) for run in runs(scheduler)) <= 0.6 * 24 * STEPS


def test_a_step_that_is_repeated_without_a_retry_keeps_its_first_value():
    scheduler, trial = new_scheduler(time_attr="epoch"), new_trial(0.0)
    for iteration, epoch in enumerate([0, 0, 1, 1, 2], 1):
        report(scheduler, trial, iteration, 1 / iteration, epoch=epoch)
    (run,) = runs(scheduler)
    assert (run.steps, run.values) == ([0, 1, 2], [1, 1 / 3, 1 / 5])


class Broken(Predictor):
    def learn(self, data):
        raise RuntimeError("out of order")

    def roll(self, trace, until):
        raise AssertionError


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"predictor": Broken()}, "out of order"),
        ({"exempt": lambda trial: trial.config["absent"]}, "absent"),
        ({"max_t": lambda config: "ten"}, "got 'ten'"),
        ({"metric": "los"}, "'los'"),
        ({"time_attr": "epoch"}, "'epoch'"),
    ],
)
def test_a_failure_warns_once_and_lets_trials_finish(caplog, arguments, cause):
    assert lengths(new_scheduler(**arguments), [0.0, 0.9, 1.0]) == [STEPS] * 3
    (message,) = warnings(caplog)
    assert cause in message


def test_reports_that_are_not_numbers_are_passed_over(caplog):
    scheduler = new_scheduler(max_t=6)
    trial = feed(scheduler, new_trial(0.0), [np.float32(1), None, "high", [1, 2], 0.5, "low", 0.1])
    assert trial.last_result["training_iteration"] == 6
    (run,) = runs(scheduler)
    assert (run.steps, run.values, run.status) == ([1, 5], [1.0, 0.5], "finished")
    assert len(warnings(caplog)) == 1


def test_a_retry_keeps_the_reports_before_its_checkpoint():
    scheduler, trial = new_scheduler(), new_trial(0.0)
    for step in (1, 2, 3, 4):
        report(scheduler, trial, step, 1 / step)
    scheduler.on_trial_error(None, trial)
    scheduler.on_trial_add(None, trial)
    report(scheduler, trial, 3, 0.3, last=True)
    (run,) = runs(scheduler)
    assert (run.values, run.status) == ([1, 0.5, 0.3], "finished")


def test_a_trial_removed_while_paused_sets_no_bar():
    scheduler, trial = new_scheduler(), new_trial(0.0)
    report(scheduler, trial, 1, 0.0)
    scheduler.on_trial_remove(None, trial)
    assert lengths(scheduler, [1.0]) == [STEPS]
    assert [run.status for run in runs(scheduler)] == ["stopped", "finished"]


def test_a_second_experiment_and_a_pickled_copy_start_afresh():
    scheduler = RolloutScheduler(grace_period=2)
    assert scheduler.set_search_properties("loss", "min")
    first = lengths(scheduler, [0.9, 0.0, 1.0])
    for again in (pickle.loads(pickle.dumps(scheduler)), scheduler):
        assert again.set_search_properties("loss", "min")
        assert lengths(again, [0.9, 0.0, 1.0]) == first


def test_metric_and_mode_must_be_given_and_must_not_conflict():
    assert not new_scheduler().set_search_properties("accuracy", None)
    assert not new_scheduler().set_search_properties(None, "max")
    with pytest.raises(ValueError, match="needs a metric and a mode"):
        RolloutScheduler(metric="loss").on_trial_add(None, new_trial(0.0))


@pytest.mark.parametrize(
    "arguments",
    [
        {"metric": ["a", "b"]},
        {"mode": "minimize"},
        {"time_attr": None},
        {"max_t": 0},
        {"max_t": "10"},
        {"grace_period": -1},
        {"grace_period": 11, "max_t": 10},
        {"judge_by": "auto"},
        {"risk": 1},
    ],
    ids=str,
)
def test_a_bad_argument_is_named_in_rays_words(arguments):
    with pytest.raises(ValueError, match=f"^{next(iter(arguments))}"):
        RolloutScheduler(**arguments)


def test_any_config_becomes_plain_parameters():
    @dataclass
    class Optimiser:
        lr: float

    loop = {}
    loop["again"] = loop
    config = {
        "opt": Optimiser(np.float32(0.5)),
        "sizes": (np.int64(3), None),
        "act": math.tanh,
        "kind": enum.Enum("Kind", "WIDE").WIDE,
        "file": PurePosixPath("a/b"),
        "weights": np.zeros(3),
        "thing": object(),
        1: True,
        "loop": loop,
    }
    assert json.loads(json.dumps(flat_params(config))) == {
        "opt/lr": 0.5,
        "sizes/0": 3,
        "sizes/1": None,
        "act": "tanh",
        "kind": "WIDE",
        "file": "a/b",
        "weights": "ndarray",
        "thing": "object",
        "1": True,
        "loop" + "/again" * 5: "dict",
    }


def test_without_ray_the_name_imports_and_using_it_names_the_extra():
    code = (
        "import sys; sys.modules['ray'] = None\n"
        "from lc_pruners import RolloutScheduler\n"
        "print('imported'); RolloutScheduler()"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.stdout == "imported\n"
    last_line = done.stderr.splitlines()[-1]
    assert last_line.startswith("ImportError") and "lc-pruners[ray]" in last_line
