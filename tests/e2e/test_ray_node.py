"""RolloutScheduler in real experiments, on a real Ray node."""

import json
import os
import runpy
import tempfile
import time
from pathlib import Path

import pytest

pytest.importorskip("ray.tune")

from ray import tune
from ray.tune.search.optuna import OptunaSearch
from tuning import (
    STEPS,
    XS,
    class_trainable,
    function_trainable,
    loss_function,
    runs,
    spent,
    tuner,
)

from lc_pruners import RolloutScheduler

pytestmark = pytest.mark.usefixtures("ray_node")
FEW = [0.3, 0.9, 0.0, 0.7, 1.0, 0.8]


def best_of(results):
    return min(results, key=lambda result: result.config["x"])


def grid(xs):
    return {"x": tune.grid_search(xs)}


@pytest.fixture(scope="module")
def experiment(ray_node, tmp_path_factory):
    scheduler = RolloutScheduler()
    folder = tmp_path_factory.mktemp("experiment")
    return scheduler, tuner(folder, function_trainable(), scheduler, workers=2).fit()


def test_well_separated_curves_spend_at_most_45_percent_and_the_best_finishes(experiment):
    _, results = experiment
    assert len(results) == 24 and not results.errors
    assert spent(results) <= 0.45
    assert best_of(results).metrics["training_iteration"] == STEPS


def test_our_stops_are_told_from_natural_ends(experiment):
    scheduler, results = experiment
    known = {run.name: run for run in runs(scheduler)}
    for result in results:
        run = known[result.metrics["trial_id"]]
        assert run.values == pytest.approx(result.metrics_dataframe["loss"].tolist())
        assert run.status == ("finished" if len(run.steps) == STEPS else "stopped")
        assert result.metrics["lc_pruners/stopped"] is (run.status == "stopped")


def test_reasons_reach_metrics_dataframes_and_logs(experiment):
    _, results = experiment
    frame = results.get_dataframe().set_index("trial_id")
    assert frame["lc_pruners/stopped"].dtype == bool
    stopped = [result for result in results if result.metrics["lc_pruners/stopped"]]
    assert len(stopped) == frame["lc_pruners/stopped"].sum() > 12
    for result in stopped:
        metrics = result.metrics
        assert metrics["lc_pruners/reason"] == "unlikely"
        assert metrics["lc_pruners/step"] == metrics["training_iteration"]
        assert metrics["lc_pruners/chance"] < metrics["lc_pruners/threshold"]
        assert not frame.loc[metrics["lc_pruners/bar_trial"], "lc_pruners/stopped"]
        sentence = metrics["lc_pruners/explanation"]
        assert sentence.startswith(f"Stopped at step {metrics['training_iteration']} (runs like it")
        assert frame.loc[metrics["trial_id"], "lc_pruners/explanation"] == sentence
        last_line = Path(result.path, "result.json").read_text().splitlines()[-1]
        assert json.loads(last_line)["lc_pruners/explanation"] == sentence


def test_debug_string_counts_stops_and_saved_steps(experiment):
    scheduler, results = experiment
    lengths = [result.metrics["training_iteration"] for result in results]
    assert f"Stopped {sum(n < STEPS for n in lengths)} of 24 trials" in scheduler.debug_string()
    assert f"saved about {720 - sum(lengths)} of 720 steps" in scheduler.debug_string()


@pytest.mark.parametrize("ending", ["max_t", "stop", "done"])
def test_a_class_trainable_finishes_with_its_last_report_however_it_ends(tmp_path, ending):
    scheduler = RolloutScheduler(
        metric="loss", mode="min", max_t=STEPS if ending == "max_t" else None
    )
    trainable = class_trainable(done_at=STEPS if ending == "done" else None)
    run = {"stop": {"training_iteration": STEPS}} if ending == "stop" else {}
    results = tuner(
        tmp_path, trainable, scheduler, grid(FEW), run=run, metric=None, mode=None
    ).fit()
    best = runs(scheduler)[FEW.index(0.0)]
    assert (best.status, best.steps) == ("finished", list(range(1, STEPS + 1)))
    assert best_of(results).metrics["lc_pruners/stopped"] is False
    assert spent(results) <= 0.6


def test_errors_retries_silence_and_returned_values(tmp_path):
    loss, marker = loss_function(), tmp_path / "failed once"

    def train(config):
        if config["kind"] == "silent":
            return None
        checkpoint = tune.get_checkpoint()
        for step in range(3 if checkpoint else 1, 6):
            if step == 3 and config["kind"] == "broken":
                raise RuntimeError("broken")
            if step == 5 and config["kind"] == "retried" and not marker.exists():
                marker.touch()
                raise RuntimeError("unlucky")
            with tempfile.TemporaryDirectory() as folder:
                saved = tune.Checkpoint.from_directory(folder) if step == 2 else None
                tune.report({"loss": loss(0.5, step) - bool(checkpoint)}, checkpoint=saved)
        return {"loss": 0.125} if config["kind"] == "returns" else None

    scheduler = RolloutScheduler(time_attr="time_total_s", grace_period=1e6)
    space = {"kind": tune.grid_search(["retried", "broken", "silent", "returns"])}
    run = {"failure_config": tune.FailureConfig(max_failures=1)}
    results = tuner(tmp_path, train, scheduler, space, run=run).fit()

    log = next(r for r in results if r.config["kind"] == "retried").metrics_dataframe
    assert log["training_iteration"].tolist() == [1, 2, 3, 4, 3, 4, 5]
    known = {run.params["kind"]: run for run in runs(scheduler)}
    assert {kind: run.status for kind, run in known.items()} == {
        "retried": "finished",
        "broken": "failed",
        "returns": "finished",
    }
    assert known["retried"].values == [loss(0.5, step) - (step > 2) for step in range(1, 6)]
    assert known["returns"].values[4:] == [loss(0.5, 5), 0.125]
    assert len(results.errors) == 1


def test_a_sparse_nested_metric_and_a_config_of_objects(tmp_path, monkeypatch):
    monkeypatch.setenv("TUNE_DISABLE_STRICT_METRIC_CHECKING", "1")
    loss = loss_function()

    class Relu:
        pass

    def train(config):
        for step in range(1, 41):
            evaluation = {"eval": {"loss": loss(config["model"]["x"], step)}}
            tune.report({"train_loss": 1 / step} | (evaluation if step % 5 == 0 else {}))

    space = {
        "model": {"x": tune.grid_search(XS[:12]), "layers": [8, tune.choice([16])]},
        "activation": tune.choice([Relu()]),
        "optimiser": os.getcwd,
        "data": list(range(1000)),
    }
    scheduler = RolloutScheduler()
    results = tuner(tmp_path, train, scheduler, space, metric="eval/loss").fit()
    assert spent(results, 40) <= 0.6
    best = results.get_best_result()
    assert (best.config["model"]["x"], best.metrics["training_iteration"]) == (0.0, 40)
    first = runs(scheduler)[0]
    assert first.steps == list(range(5, 41, 5))
    assert first.params == {
        "model/x": XS[0],
        "model/layers/0": 8,
        "model/layers/1": 16,
        "activation": Relu.__qualname__,
        "optimiser": "getcwd",
        "data": "list",
    }


def test_parallel_trials_are_stopped_before_any_has_finished(tmp_path):
    loss = loss_function()

    def wait_for(pattern, count):
        deadline = time.monotonic() + 180
        while len(list(tmp_path.glob(pattern))) < count:
            if time.monotonic() > deadline:
                raise TimeoutError(f"no {count} files like {pattern!r}")
            time.sleep(0.05)

    class Staged(class_trainable()):
        """The good trials wait half way, show that they are alive, and wait for the bad one."""

        def step(self):
            x, done = self.config["x"], self.iteration
            (tmp_path / f"{x} did {done}").touch()
            if x == 1.0:
                wait_for(f"0.? did {STEPS // 2 + min(done, 1)}", 2)
            elif done >= STEPS // 2:
                wait_for("1.0 did 1" if done == STEPS // 2 else "ended", 1)
            return {"loss": loss(x, done + 1)}

        def cleanup(self):
            (tmp_path / "ended").touch()

    scheduler = RolloutScheduler(max_t=STEPS)
    space = grid([0.1, 0.0, 1.0])
    results = tuner(tmp_path, Staged, scheduler, space, workers=3, reuse_actors=False).fit()
    best, runner_up, worst = sorted(runs(scheduler), key=lambda run: run.params["x"])
    assert (best.status, worst.status) == ("finished", "stopped") and not results.errors
    assert worst.ended_at < min(best.ended_at, runner_up.ended_at)
    assert worst.stop.bar_trial == runner_up.name


def test_optuna_search_maximises_and_is_told_forecasts(tmp_path):
    loss = loss_function()

    def train(config):
        for step in range(1, STEPS + 1):
            tune.report({"score": -loss(config["x"], step)})

    searcher = OptunaSearch(seed=1)
    config = {"metric": "score", "mode": "max", "num_samples": 12, "search_alg": searcher}
    results = tuner(tmp_path, train, RolloutScheduler(), {"x": tune.uniform(0, 1)}, **config).fit()
    assert best_of(results).metrics["training_iteration"] == STEPS
    assert spent(results) <= 0.7
    told = [
        result.metrics.get("lc_pruners/forecast", result.metrics["score"]) for result in results
    ]
    assert [trial.value for trial in searcher._ot_study.trials] == told


def test_the_best_result_is_never_a_trial_stopped_on_a_lucky_report(tmp_path):
    loss = loss_function()

    def train(config):
        for step in range(1, STEPS + 1):
            tune.report({"loss": 0.19 if config["x"] == 0.5 else loss(config["x"], step)})

    scheduler = RolloutScheduler(max_t=STEPS, min_delta=100)
    results = tuner(tmp_path, train, scheduler, grid([0.0, 0.5, 0.9])).fit()
    lucky = min(results, key=lambda result: result.metrics["loss"])
    assert lucky.metrics["loss"] == 0.19 and lucky.metrics["lc_pruners/stopped"]
    saved = tune.Tuner.restore(str(tmp_path / "search"), train).get_results()
    for found in (results, saved):
        assert found.get_best_result("loss", "min").config == {"x": 0.0}


def test_the_example_trains_and_stops_trials_of_a_random_search(capsys):
    example = Path(__file__).parents[2] / "integrations" / "ray_tune.py"
    results = runpy.run_path(str(example))["main"](n_trials=10)
    n_stopped = sum(result.metrics["lc_pruners/stopped"] for result in results)
    assert n_stopped >= 2 and not results.errors
    assert f"Stopped {n_stopped} of 10 trials" in capsys.readouterr().out
    assert results.get_best_result().metrics["loss"] < 0.5
