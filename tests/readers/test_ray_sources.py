import math
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from sources import read_untouched, refusal, reports

from lc_pruners import read_curves

tune = pytest.importorskip("ray.tune")


@pytest.fixture(scope="module")
def grid(ray_node, tmp_path_factory):
    def train(config):
        fate = config["fate"]
        level = {"stopped": 9, "short": -1}.get(fate, 0)
        for epoch in range(3 if fate == "short" else 5):
            if (fate, epoch) in (("crash", 2), ("silent", 0)):
                raise RuntimeError("out of memory")
            acc = np.float32(math.nan if epoch else 0.5)
            tune.report({"eval": {"loss": level + 5 - epoch}, "acc": acc, "epoch": epoch})

    fates = ["whole", "stopped", "short", "crash", "silent"]
    return tune.Tuner(
        train,
        param_space={"fate": tune.grid_search(fates), "opt": {"lr": 0.1, "f": train, "kind": int}},
        tune_config=tune.TuneConfig(
            metric="eval/loss",
            mode="min",
            scheduler=tune.schedulers.ASHAScheduler(max_t=5, grace_period=2, reduction_factor=2),
            max_concurrent_trials=1,
            reuse_actors=True,
        ),
        run_config=tune.RunConfig(
            name="search", storage_path=str(tmp_path_factory.mktemp("ray")), verbose=0
        ),
    ).fit()


@pytest.fixture
def folder(grid, tmp_path):
    return Path(shutil.copytree(grid.experiment_path, tmp_path / "search"))


def log_of(folder, fate):
    (log,) = folder.glob(f"*fate={fate}*/result.json")
    return log


def fates(curves):
    return [(curve.params["fate"], curve.status, len(curve)) for curve in curves]


FATES = [
    ("whole", "finished", 5),
    ("stopped", "stopped", 2),
    ("short", "finished", 3),
    ("crash", "failed", 2),
]


def test_a_grid_gives_its_metric_direction_and_trials(grid):
    curves = read_untouched(Path(grid.experiment_path), grid)
    assert (curves.metric, curves.direction) == ("eval/loss", "minimize")
    assert fates(curves) == FATES
    assert reports(curves)[0] == (grid[0].metrics["trial_id"], [1, 2, 3, 4, 5], [5, 4, 3, 2, 1])
    assert curves[0].params == {"fate": "whole", "opt/lr": 0.1, "opt/f": "train", "opt/kind": "int"}
    assert curves[0].seconds == grid[0].metrics["time_total_s"]
    (line,) = curves.skipped
    assert "silent" in line


def test_another_metric_does_not_take_the_grids_direction(grid):
    curves = read_curves(grid, metric="acc")
    assert curves.direction == "maximize"
    np.testing.assert_equal(curves[1].values, [0.5, math.nan])
    assert read_curves(grid, step="epoch")[0].steps.tolist() == [0, 1, 2, 3, 4]
    assert "choices are 'eval/loss', 'acc'." in refusal(grid, metric="loss")


def test_a_folder_is_read_without_ray_or_its_pickles(folder):
    for pickled in folder.rglob("*.pkl"):
        pickled.write_bytes(b"no pickle")
    assert fates(read_untouched(folder, folder)) == FATES
    code = "import sys, lc_pruners as p; p.read_curves(sys.argv[1]); sys.exit('ray' in sys.modules)"
    subprocess.run([sys.executable, "-c", code, folder], check=True)


def test_logs_suffice_where_the_state_is_damaged(folder):
    for state in folder.glob("experiment_state*"):
        state.write_bytes(state.read_bytes()[:100])
    curves = read_curves(folder)
    assert (curves.metric, fates(curves)) == ("eval/loss", FATES)
    assert "experiment_state" in curves.skipped[0]


def test_a_half_written_line_is_skipped(folder):
    log = log_of(folder, "whole")
    log.write_bytes(log.read_bytes()[:-30])
    curves = read_curves(folder)
    assert fates(curves)[0] == ("whole", "running", 4)
    assert curves.skipped[0].endswith("line 5: cut short or damaged")


def test_a_retry_replaces_the_reports_that_it_repeats(folder):
    log = log_of(folder, "whole")
    lines = log.read_text().splitlines(keepends=True)
    lost = [line.replace('"loss": ', '"loss": 9') for line in lines[2:4]]
    log.write_text("".join(lines[:2] + lost + lines[2:]))
    assert read_curves(folder)[0].values.tolist() == [5, 4, 3, 2, 1]


def test_experiments_in_one_folder_are_chosen_by_name(folder, tmp_path):
    assert len(read_curves(tmp_path)) == 4
    shutil.copytree(folder, tmp_path / "other")
    assert refusal(tmp_path).endswith("'other', 'search'.")
    assert fates(read_curves(tmp_path, study="other")) == FATES
    assert "2 Ray Tune experiments; give the folder of one, such as" in refusal(tmp_path)


def test_one_trial_opens_from_its_folder_or_its_log(folder):
    log = log_of(folder, "stopped")
    for source in (log, log.parent):
        curves = read_curves(source)
        assert (fates(curves), curves.skipped) == ([("stopped", "stopped", 2)], [])


@pytest.mark.parametrize(
    ("stop", "scheduled", "expected"),
    [
        ("plateau", False, [("finished", 6), ("finished", 3), ("finished", 3)]),
        ("plateau", True, [("finished", 6), ("finished", 3), ("stopped", 2)]),
        ({"acc": 9}, True, [("finished", 6), ("finished", 2), ("stopped", 2)]),
    ],
)
def test_a_trial_that_a_stopper_ended_is_finished(stop, scheduled, expected, ray_node, tmp_path):
    def train(config):
        for value in config["curve"]:
            tune.report({"acc": value})

    curves = [[1, 2, 3, 4, 5, 6], [5, 9, 9, 9, 9, 9], [0, 1, 1, 1, 1, 1]]
    plateau = tune.stopper.TrialPlateauStopper("acc", num_results=2, grace_period=2)
    asha = tune.schedulers.ASHAScheduler(max_t=6, grace_period=2, reduction_factor=4)
    tune.Tuner(
        train,
        param_space={"curve": tune.grid_search(curves)},
        tune_config=tune.TuneConfig(
            metric="acc",
            mode="max",
            scheduler=asha if scheduled else None,
            max_concurrent_trials=1,
            reuse_actors=True,
        ),
        run_config=tune.RunConfig(
            storage_path=str(tmp_path), stop=plateau if stop == "plateau" else stop, verbose=0
        ),
    ).fit()
    assert [(curve.status, len(curve)) for curve in read_curves(tmp_path)] == expected


def test_a_reused_name_gives_the_latest_search_with_our_stops(folder, ray_node):
    from lc_pruners import RolloutScheduler

    def train(config):
        for _ in range(6):
            tune.report({"score": config["score"]})

    tune.Tuner(
        train,
        param_space={"score": tune.grid_search([1.0, math.nan])},
        tune_config=tune.TuneConfig(
            metric="score",
            mode="max",
            scheduler=RolloutScheduler(predictor="forest", max_t=5),
            max_concurrent_trials=1,
            reuse_actors=True,
        ),
        run_config=tune.RunConfig(name=folder.name, storage_path=str(folder.parent), verbose=0),
    ).fit()
    curves = read_curves(folder)
    assert [(curve.status, len(curve)) for curve in curves] == [("finished", 5), ("stopped", 3)]
    assert ["earlier search" in line for line in curves.skipped] == [True] * 5
