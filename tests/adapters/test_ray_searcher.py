"""RolloutSearcher: its hooks as Tune calls them, and on a real node."""

import json
import math
import os
import pickle
import signal
import subprocess
import sys
from pathlib import Path

import pytest

pytest.importorskip("ray.tune")

from ray import tune
from ray.tune.schedulers import ASHAScheduler
from ray.tune.search import ConcurrencyLimiter, Repeater
from scripted import no_unread_warnings, take_warnings  # noqa: F401
from tuning import STEPS, runs, tuner

from lc_pruners import Curve, RolloutScheduler, RolloutSearcher

SAVED = Path(__file__).parents[1] / "compat" / "searcher-1.json"


def new_searcher(space=None, **arguments):
    searcher = RolloutSearcher(seed=0, **arguments)
    searcher.set_search_properties("loss", "min", space or {"x": tune.uniform(0, 1)})
    return searcher


def play(searcher, name, steps=12):
    """One trial, which Tune ends after so many steps."""
    x = searcher.suggest(name)["x"]
    for step in range(1, steps + 1):
        result = {"training_iteration": step, "loss": (x - 0.7) ** 2 + 3 * math.exp(-step / 4)}
        (searcher.on_trial_result if step < steps else searcher.on_trial_complete)(name, result)
    return x


def test_every_bounded_domain_gives_only_its_own_values():
    space = {
        "opt": {
            "lr": tune.loguniform(1e-5, 1),
            "beta": tune.quniform(0.5, 1, 0.25),
            "name": "adam",
        },
        "sizes": [tune.randint(1, 4), 7, tune.qrandint(3, 20, 5)],
        "log": (tune.lograndint(1, 3), tune.qloguniform(0.1, 0.3, 0.1)),
        "act": tune.choice([{"kind": "relu"}, None, [1, 2]]),
    }
    searcher = new_searcher(space)
    configs = [searcher.suggest(str(n)) for n in range(40)]
    assert all(1e-5 <= c["opt"]["lr"] <= 1 and c["opt"]["name"] == "adam" for c in configs)
    assert {c["opt"]["beta"] for c in configs} == {0.5, 0.75, 1.0}
    assert [{c["sizes"][i] for c in configs} for i in range(3)] == [{1, 2, 3}, {7}, {5, 10, 15, 20}]
    assert {c["log"][0] for c in configs} == {1, 2}
    assert {round(c["log"][1], 9) for c in configs} <= {0.1, 0.2, 0.3}
    assert {str(c["act"]) for c in configs} == {"{'kind': 'relu'}", "None", "[1, 2]"}


@pytest.mark.parametrize(
    ("domain", "advice"),
    [
        (tune.grid_search([1, 2]), "tune.choice"),
        (tune.randn(0, 1), "needs bounds"),
        (tune.choice([{"lr": tune.uniform(0, 1)}]), "inside the choices"),
    ],
)
def test_other_domains_are_refused_by_name(domain, advice):
    with pytest.raises(ValueError, match=advice) as refusal:
        new_searcher({"model": {"odd": domain}})
    assert "'model/odd'" in str(refusal.value)


def test_points_to_evaluate_come_first_and_may_be_partial():
    space = {"opt": {"lr": tune.uniform(0, 1)}, "kind": tune.choice(["a", "b"])}
    searcher = new_searcher(
        space, points_to_evaluate=[{"opt": {"lr": 0.9}, "kind": "b"}, {"opt/lr": 2}]
    )
    assert searcher.suggest("0") == {"opt": {"lr": 0.9}, "kind": "b"}
    assert searcher.suggest("1")["opt"] == {"lr": 2.0}
    for point in ({"kind": "c"}, {"lr": 0.1}):
        with pytest.raises(ValueError, match="points_to_evaluate"):
            new_searcher(space, points_to_evaluate=[point])


def test_trial_that_another_scheduler_stopped_is_not_taken_at_its_early_value():
    xs = [0.6, 0.02, 0.06, 0.1, 0.3, 0.45, 0.75, 0.9, 1.0]
    searcher = new_searcher(points_to_evaluate=[{"x": x} for x in xs])
    for x in xs:
        play(searcher, str(x), steps=12 if x < 0.15 else 5)
    # The forecasts are wide, so the first proposal may try the far edge.
    assert play(searcher, "first") > 0.55
    assert searcher.suggest("second")["x"] == pytest.approx(0.7, abs=0.1)
    assert [run.status for run in runs(searcher)[:5]] == ["stopped", *["finished"] * 3, "stopped"]


def test_errors_and_strange_results_break_nothing():
    searcher = new_searcher()
    for n, ending in enumerate([{"error": True}, {}, {"result": {"other": 1}}] * 2):
        searcher.suggest(f"odd {n}")
        searcher.on_trial_complete(f"odd {n}", **ending)
    searcher.on_trial_complete("unknown", {"loss": 1.0, "training_iteration": 1})
    xs = [play(searcher, str(n)) for n in range(15)]
    assert min(abs(x - 0.7) for x in xs) < 0.05


def test_saved_or_pickled_searcher_carries_on_unchanged(tmp_path):
    searcher, restored = new_searcher(), new_searcher()
    for n in range(9):
        play(searcher, str(n), steps=4 if n % 3 else 12)
    searcher.save(str(tmp_path / "state"))
    restored.restore(str(tmp_path / "state"))
    copies = [restored, pickle.loads(pickle.dumps(searcher)), searcher]
    assert len({(play(one, "a"), play(one, "b")) for one in copies}) == 1


def test_state_of_format_1_is_read_and_a_later_one_refused(tmp_path):
    searcher = new_searcher()
    searcher.restore(str(SAVED))
    assert [run.status for run in runs(searcher)] == ["finished", "stopped", "running"]
    (tmp_path / "state").write_text(json.dumps({"format": 99}))
    with pytest.raises(ValueError, match="format 99; upgrade"):
        searcher.restore(str(tmp_path / "state"))


def test_choices_that_format_1_knew_by_index_are_read(tmp_path):
    state = json.loads(SAVED.read_text())
    for index, record in enumerate(state["trials"]):
        record["params"] = {"size": f"#{index}"}
    (tmp_path / "state").write_text(json.dumps(state))
    searcher = new_searcher({"size": tune.choice([8, 16, [4, 4], 64])})
    searcher.restore(str(tmp_path / "state"))
    assert [run.params["size"] for run in runs(searcher)] == [8, 16, "#2"]
    assert searcher.suggest("next") == {"size": 64}


def test_a_searcher_restored_before_a_new_experiment_carries_on(tmp_path):
    points = [{"x": 0.1}, {"x": 0.2}]
    searcher = new_searcher(points_to_evaluate=points)
    for n in range(9):
        play(searcher, str(n))
    searcher.save_to_dir(str(tmp_path))
    warm = RolloutSearcher(points_to_evaluate=[*points, {"x": 0.33}])
    warm.restore_from_dir(str(tmp_path))
    warm.set_search_properties("loss", "min", {"x": tune.uniform(0, 1)})
    assert play(warm, "0") == 0.33
    assert play(warm, "1") not in [run.params["x"] for run in runs(searcher)]
    assert [run.given for run in runs(warm) if run.given] == [*points, {"x": 0.33}]
    assert [run.status for run in runs(warm)] == ["finished"] * 11


def test_inside_a_repeater_it_learns_from_the_means(tmp_path):
    repeater, xs = Repeater(searcher := new_searcher(), repeat=2), []
    for n in range(30):
        xs.append(repeater.suggest(str(n))["x"])
        repeater.on_trial_complete(str(n), {"loss": (xs[-1] - 0.7) ** 2 + n % 2})
    means = [(x - 0.7) ** 2 + 0.5 for x in xs[::2]]
    assert min(abs(x - 0.7) for x in xs) < 0.02
    for one in (searcher, pickle.loads(pickle.dumps(searcher))):
        assert [run.objective for run in runs(one)] == pytest.approx(means)


def test_a_misspelt_time_attr_is_named_and_it_still_learns(caplog):
    searcher = new_searcher(time_attr="epohc")
    xs = [play(searcher, str(n)) for n in range(15)]
    (message,) = take_warnings(caplog)
    assert "time_attr='epohc'" in message and min(abs(x - 0.7) for x in xs) < 0.05
    assert all(run.status == "finished" for run in runs(searcher))


def test_a_reversed_range_is_searched_as_the_same_range():
    ranges = [(1e-1, 1e-5), (1e-5, 1e-1)]
    searchers = [new_searcher({"x": tune.loguniform(*ends)}) for ends in ranges]
    backward, forward = ([s.suggest(str(n))["x"] for n in range(4)] for s in searchers)
    assert backward == forward and len(set(forward)) == 4


def test_an_old_best_config_may_hold_constants():
    space = {"opt": {"lr": tune.uniform(0, 1), "name": "adam"}, "data": {"sizes": [1, 2]}}
    old = {"opt": {"lr": 0.9, "name": "adam"}, "data": {"sizes": [1, 2]}}
    searcher = new_searcher(space, points_to_evaluate=[old, {"opt/lr": 0.8, "data/sizes/0": 1}])
    assert [searcher.suggest(name)["opt"]["lr"] for name in "ab"] == [0.9, 0.8]


def test_missing_mode_or_space_is_named():
    with pytest.raises(ValueError, match="needs a metric and a mode"):
        RolloutSearcher().suggest("0")
    with pytest.raises(ValueError, match="mode='max', but TuneConfig has 'loss' and 'min'"):
        new_searcher(mode="max")


def trainable():
    def train(config):
        assert config["twice"] == 2 * config["opt"]["x"] and config["act"](0) in (0, 1)
        for step in range(1, STEPS + 1):
            loss = 4 * (config["opt"]["x"] - 0.8) ** 2 + config["act"](0) / 2 + math.exp(-step / 6)
            tune.report({"loss": loss})

    return train


def space():
    return {
        "opt": {"x": tune.uniform(0, 1)},
        "act": tune.choice([math.sin, math.cos]),
        "twice": tune.sample_from(lambda config: 2 * config["opt"]["x"]),
    }


@pytest.mark.parametrize("kind", [RolloutScheduler, ASHAScheduler])
def test_real_search_reads_stops_as_stops(kind, ray_node, tmp_path):
    limited, scheduler = ConcurrencyLimiter(RolloutSearcher(seed=0), 2), kind(max_t=STEPS)
    search = tuner(
        tmp_path,
        trainable(),
        scheduler,
        space(),
        workers=None,
        search_alg=limited,
        num_samples=18,
    )
    results = search.fit()
    assert results.get_best_result().config["opt"]["x"] == pytest.approx(0.8, abs=0.08)
    known = runs(limited.searcher)
    assert kind is ASHAScheduler or known == runs(scheduler)
    assert [run.status == "finished" for run in known] == [len(run.steps) == STEPS for run in known]
    assert sum(len(run.steps) for run in known) == sum(
        r.metrics["training_iteration"] for r in results
    )
    short = [run for run in known if len(run.steps) < STEPS]
    assert short and all(bool(run.stop) == (kind is RolloutScheduler) for run in short)


@pytest.mark.parametrize("holder", ["searcher", "scheduler"])
def test_history_given_to_either_of_the_pair_serves_both(holder, ray_node, tmp_path):
    xs = [n / 10 for n in range(11)]
    old = [Curve([abs(x - 0.9) + 1 / step for step in range(1, 9)], {"x": x}) for x in xs]
    given = {holder: {"history": old}}
    searcher = pickle.loads(pickle.dumps(RolloutSearcher(seed=0, **given.get("searcher", {}))))
    scheduler = RolloutScheduler(max_t=8, **given.get("scheduler", {}))

    def train(config):
        for step in range(1, 9):
            tune.report({"loss": abs(config["x"] - 0.85) + 1 / step})

    space = {"x": tune.uniform(0, 1)}
    tuner(tmp_path, train, scheduler, space, search_alg=searcher, num_samples=5).fit()
    # Tune asks for the first trial before the scheduler can meet the searcher.
    assert runs(scheduler)[holder == "scheduler"].params["x"] == pytest.approx(0.9)
    assert len(scheduler._controller.settings.history) == 11
    assert "Weight of earlier studies in proposals: earlier study 1" in scheduler.summary()


def test_an_earlier_experiment_gives_its_best_choice_of_lists_or_dicts(ray_node, tmp_path):
    def train(config):
        tune.report({"loss": abs(sum(config["layers"]) - 96) + config["optimiser"]["decay"]})

    choices = {
        "layers": [[64], [64, 32], [64, 64], [8, 8, 8]],
        "optimiser": [{"name": "sgd", "decay": 0.1}, {"name": "adam", "decay": 0.0}],
    }
    grid = {name: tune.grid_search(own) for name, own in choices.items()}
    old = tuner(tmp_path, train, None, grid).fit()
    for seed in range(4):
        searcher = RolloutSearcher(seed=seed, history=old)
        searcher.set_search_properties(
            "loss", "min", {n: tune.choice(c) for n, c in choices.items()}
        )
        assert searcher.suggest("first") == old.get_best_result().config


def interrupted_experiment(folder):
    class Interrupt(tune.Callback):
        def on_trial_result(self, iteration, trials, trial, result, **info):
            if "INTERRUPT" in os.environ and len(trials) == 8:
                del os.environ["INTERRUPT"]
                signal.raise_signal(signal.SIGINT)

    os.environ["INTERRUPT"] = "1"
    more = {
        "search_alg": RolloutSearcher(seed=0),
        "num_samples": 14,
        "run": {"callbacks": [Interrupt()]},
    }
    tuner(folder, trainable(), RolloutScheduler(), space(), **more).fit()


def test_restore_in_a_new_process_remembers_every_trial(ray_node, tmp_path):
    environment = os.environ | {"RAY_ADDRESS": ray_node}
    subprocess.run([sys.executable, __file__, tmp_path], env=environment, check=True, timeout=600)
    restored = tune.Tuner.restore(str(tmp_path / "search"), trainable(), param_space=space())
    results = restored.fit()
    known = runs(restored._local_tuner._tune_config.search_alg)
    assert {run.name: len(run.steps) for run in known} == {
        r.metrics["trial_id"]: r.metrics["training_iteration"] for r in results
    }
    assert known == runs(restored._local_tuner._tune_config.scheduler)
    assert len(known) == 14 and all(run.status != "running" for run in known)


if __name__ == "__main__":
    interrupted_experiment(sys.argv[1])
