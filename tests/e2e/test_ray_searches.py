"""The end of a budget, and several objectives, on a real Ray node."""

import subprocess
import sys
import time

import pytest

pytest.importorskip("ray.tune")

from ray import tune
from tuning import STEPS, loss_function, tuner

from lc_pruners import RolloutScheduler, RolloutSearcher, RolloutTerminator, recommend

pytestmark = pytest.mark.usefixtures("ray_node")


def test_no_trial_starts_that_cannot_finish_in_the_time_budget(tmp_path):
    loss = loss_function()

    def train(config):
        for step in range(1, 11):
            time.sleep(0.3)
            tune.report({"loss": loss(config["x"], step)})

    scheduler = RolloutScheduler(max_t=10, exempt=lambda trial: True)
    space = {"x": tune.uniform(0, 1)}
    # A busy machine may take most of a short budget to start a worker.
    for seconds in (15, 45, 135):
        folder = tmp_path / str(seconds)
        results = tuner(folder, train, scheduler, space, num_samples=-1, time_budget_s=seconds)
        lengths = [(r.metrics.get("training_iteration", 0), r.metrics) for r in results.fit()]
        if sum(length == 10 for length, _ in lengths) >= 2:
            break
    else:
        pytest.fail("Fewer than two trials finished, so the end of the budget was not planned.")
    for length, metrics in lengths:
        assert length <= 2 or length >= 9 or metrics["lc_pruners/reason"] == "out_of_budget"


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


def test_the_terminator_ends_a_search_whose_answer_is_then_recommended(tmp_path):
    def train(config):
        for step in range(1, 4):
            tune.report({"loss": config["x"] ** 2 + 1 / step})

    scheduler, run = RolloutScheduler(max_t=3), {"stop": RolloutTerminator(min_gain=0.2)}
    space, searcher = {"x": tune.uniform(-1, 1)}, RolloutSearcher(seed=0)
    results = tuner(
        tmp_path, train, scheduler, space, run=run, search_alg=searcher, num_samples=60
    ).fit()
    assert 10 <= len(results) < 40 and not results.errors
    answer = recommend(results)
    assert answer.params == results.get_best_result().config
    assert scheduler.summary().startswith(f"Use trial {answer.name}")


def test_a_terminator_made_before_ray_was_imported_is_a_stopper():
    program = (
        "import lc_pruners; terminator = lc_pruners.RolloutTerminator(); from ray import tune; "
        "lc_pruners.RolloutScheduler(); assert isinstance(terminator, tune.Stopper)"
    )
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0
