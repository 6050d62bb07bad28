"""Pauses, the end of a budget, and several objectives, on a real Ray node."""

import json
import time
from pathlib import Path

import pytest

pytest.importorskip("ray.tune")

from ray import tune
from tuning import STEPS, class_trainable, function_trainable, loss_function, runs, tuner

from lc_pruners import RolloutScheduler, RolloutSearcher

pytestmark = pytest.mark.usefixtures("ray_node")


def late_trainable():
    """Slow configs trail for long and then win. It saves a checkpoint at every step."""

    def train(config):
        import math
        import tempfile

        slow, level = config["point"]
        first = 1
        if checkpoint := tune.get_checkpoint():
            first += int(Path(checkpoint.path, "step").read_text())
        for step in range(first, 21):
            loss = level + math.exp(-step / 3) + slow * (0.8 if step < 14 else -0.3)
            with tempfile.TemporaryDirectory() as folder:
                Path(folder, "step").write_text(str(step))
                tune.report({"loss": loss, "step": step}, checkpoint=tune.Checkpoint(folder))

    return train


class Statuses(tune.Callback):
    def __init__(self, interrupt=False):
        self.paused, self.most_running, self.interrupt = set(), 0, interrupt

    def on_step_end(self, iteration, trials, **info):
        self.paused |= {trial.trial_id for trial in trials if trial.status == "PAUSED"}
        self.most_running = max(self.most_running, sum(t.status == "RUNNING" for t in trials))
        if self.interrupt and len(self.paused) >= 2 and not Path(self.interrupt).exists():
            Path(self.interrupt).touch()
            raise RuntimeError("interrupted")


def steps_logged(result, key="training_iteration"):
    lines = Path(result.path, "result.json").read_text().splitlines()
    return [json.loads(line)[key] for line in lines]


def test_a_paused_trial_resumes_from_its_checkpoint_and_wins(tmp_path):
    points = [(0, 0.3), (0, 0.35), (0, 0.32), (0, 0.4), (1, 0.2), (1, 0.3), (1, 0.25), (1, 0.35)]
    scheduler = RolloutScheduler(pause=True, exempt=lambda trial: trial.config["point"] != (1, 0.2))
    space, seen = {"point": tune.grid_search(points)}, Statuses()
    results = tuner(tmp_path, late_trainable(), scheduler, space, run={"callbacks": [seen]}).fit()
    best = results.get_best_result()
    assert best.config["point"] == (1, 0.2) and seen.paused == {best.metrics["trial_id"]}
    assert steps_logged(best, "step") == list(range(1, 21))
    assert seen.most_running == 1
    assert "Resumed 1 after a pause, of which 1 finished" in scheduler.summary()


def test_paused_trials_neither_block_a_searcher_nor_outlive_the_search(tmp_path):
    scheduler, seen = RolloutScheduler(pause=True, max_t=STEPS), Statuses()
    searcher = RolloutSearcher(seed=0, points_to_evaluate=[{"x": x} for x in (0, 0.1, 0.8, 0.9, 1)])
    results = tuner(
        tmp_path,
        class_trainable(),
        scheduler,
        {"x": tune.uniform(0, 1)},
        search_alg=searcher,
        num_samples=8,
        run={"callbacks": [seen]},
    ).fit()
    assert len(results) == 8 and not results.errors and len(seen.paused) >= 3
    for result in results:
        short = result.metrics["training_iteration"] < STEPS
        assert result.metrics["lc_pruners/stopped"] == short
        assert not short or result.metrics["lc_pruners/explanation"].startswith("Stopped at")
    assert all(run.status != "running" for run in runs(scheduler))


def test_a_trial_without_a_checkpoint_is_stopped_and_never_paused(tmp_path):
    space, seen = {"x": tune.grid_search([0, 0.1, 0.8, 0.9, 1])}, Statuses()
    scheduler = RolloutScheduler(pause=True)
    results = tuner(
        tmp_path, function_trainable(), scheduler, space, run={"callbacks": [seen]}
    ).fit()
    assert not seen.paused and sum(r.metrics["lc_pruners/stopped"] for r in results) >= 2


def test_a_restore_keeps_paused_trials(tmp_path, monkeypatch):
    monkeypatch.setenv("TUNE_GLOBAL_CHECKPOINT_S", "0")
    space = {"x": tune.grid_search([0, 0.1, 0.8, 0.9, 1, 0.95, 0.85])}
    run = {"callbacks": [Statuses(interrupt=str(tmp_path / "once"))]}
    scheduler, model = RolloutScheduler(pause=True, max_t=STEPS), class_trainable()
    with pytest.raises(RuntimeError, match="interrupted"):
        tuner(tmp_path, model, scheduler, space, run=run).fit()
    paused = {run.name: len(run.steps) for run in runs(scheduler) if run.pause}
    results = tune.Tuner.restore(str(tmp_path / "search"), model).fit()
    ended = {r.metrics["trial_id"]: r.metrics for r in results}
    assert len(paused) >= 2 and len(ended) == 7
    for name, steps in list(paused.items())[:2]:
        assert steps <= ended[name]["training_iteration"] < STEPS
        assert ended[name]["lc_pruners/stopped"]


def test_no_trial_starts_that_cannot_finish_in_the_time_budget(tmp_path):
    loss = loss_function()

    def train(config):
        for step in range(1, 11):
            time.sleep(0.3)
            tune.report({"loss": loss(config["x"], step)})

    scheduler = RolloutScheduler(pause=True, max_t=10, exempt=lambda trial: True)
    space = {"x": tune.uniform(0, 1)}
    results = tuner(tmp_path, train, scheduler, space, num_samples=-1, time_budget_s=15).fit()
    for result in results:
        if 2 < result.metrics.get("training_iteration", 0) < 9:
            assert result.metrics["lc_pruners/reason"] == "out_of_budget"
    assert runs(scheduler)


def test_lists_of_metrics_stop_dominated_trials_and_spare_small_ones(tmp_path):
    loss = loss_function()

    def train(config):
        for step in range(1, STEPS + 1):
            score = -loss(config["x"], step) - 1 / config["size"]
            tune.report({"score": score, "size": config["size"]})

    aims = {"metric": ["score", "size"], "mode": ["max", "min"]}
    points = [(0, 8), (0.1, 6), (0.9, 8), (1, 7), (0.5, 1)]
    given = [{"x": x, "size": size} for x, size in points]
    results = tuner(
        tmp_path,
        train,
        scheduler := RolloutScheduler(**aims),
        {"x": tune.uniform(0, 1), "size": tune.randint(1, 9)},
        search_alg=RolloutSearcher(**aims, points_to_evaluate=given, seed=0),
        num_samples=10,
        metric=None,
        mode=None,
    ).fit()
    stops = [result.metrics["lc_pruners/stopped"] for result in results]
    assert len(results) == 10 and stops[2] and not stops[4]
    assert "dominates that with score" in results[2].metrics["lc_pruners/explanation"]
    assert "The Pareto front holds" in scheduler.summary()
