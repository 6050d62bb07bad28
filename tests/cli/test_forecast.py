"""`lc-pruners forecast`."""

import numpy as np
import optuna
import pandas as pd
import pytest
from cli_runs import cli as cli
from matplotlib.image import imread

MIN = "--direction", "min"


def losses(level, length=40):
    """They drop by 0.3 at step 30, which the start does not show."""
    steps = np.arange(1, length + 1)
    return level + 1 / steps - 0.3 * (steps > 30)


def write_runs(path, runs, metric="loss"):
    rows = [
        {"trial": name, "step": step, metric: value}
        for name, values in runs.items()
        for step, value in enumerate(values, 1)
    ]
    pd.DataFrame(rows).to_csv(path, index=False, na_rep="nan")
    return path


def write_lightning_run(folder, values):
    folder.mkdir(parents=True)
    (folder / "hparams.yaml").write_text("{}\n")
    epochs = np.arange(len(values))
    log = pd.DataFrame({"epoch": epochs, "step": 10 * epochs + 9, "val_loss": values})
    log.to_csv(folder / "metrics.csv", index=False)


@pytest.fixture
def lone(tmp_path):
    return write_runs(tmp_path / "lone.csv", {"mine": losses(0.5, 15)})


@pytest.fixture
def search(tmp_path):
    runs = {f"old{i}": losses(level) for i, level in enumerate((0.4, 0.45, 0.55, 0.6))}
    return write_runs(tmp_path / "search.csv", runs | {"new": losses(0.5, 15)})


def test_a_lone_run_gets_a_forecast_an_interval_and_a_chance(cli, lone):
    words = "forecast", lone, *MIN, "--until", 100, "--target", 0.52
    result = cli.json(*words)
    [run] = result["runs"]
    assert (run["run"], run["step"], run["until"], run["context"]) == ("mine", 15, 100, 0)
    assert result["bounds"] == [0, None]
    assert run["interval"][0] < 0.51 < run["interval"][1]
    assert run["forecast"] == pytest.approx(0.51, abs=0.02)
    assert 0.1 < run["chance_at_end"] <= run["chance_to_reach"] < 0.9
    text = cli(*words)
    for part in (f"{run['forecast']:.4g}", f"{run['chance_to_reach']:.0%}", "own trend", "above 0"):
        assert part in text
    assert cli.stderr == ""


def test_without_an_end_it_looks_twice_as_far_and_says_so(cli, lone):
    assert cli.json("forecast", lone, *MIN)["runs"][0]["until"] == 30
    assert "twice as far" in cli("forecast", lone, *MIN)


@pytest.mark.parametrize(("max_steps", "until"), [(200, 200), (-1, 30), ("auto", 30)])
def test_a_run_that_names_its_last_step_is_forecast_to_it(cli, lone, max_steps, until):
    pd.read_csv(lone).assign(params_max_steps=max_steps).to_csv(lone, index=False)
    assert cli.json("forecast", lone, *MIN)["runs"][0]["until"] == until


def test_a_number_of_batches_is_not_taken_for_the_last_epoch(cli, tmp_path):
    path = tmp_path / "log.csv"
    path.write_text("epoch,loss,params_max_steps\n0,0.9,5000\n1,0.7,5000\n2,0.6,5000\n")
    assert cli.json("forecast", path, *MIN)["runs"][0]["until"] == 5


def test_a_target_that_was_matched_is_reached(cli, tmp_path):
    path = tmp_path / "log.csv"
    path.write_text("epoch,accuracy\n1,50\n2,80\n3,100\n4,98\n5,99\n")
    result = cli.json("forecast", path, "--direction", "max", "--target", 100)
    assert result["bounds"] == [0, 100]
    assert result["runs"][0]["chance_to_reach"] == 1 > result["runs"][0]["chance_at_end"]


def test_bounds_can_be_given(cli, lone):
    result = cli.json("forecast", lone, *MIN, "--until", 1000, "--bounds", 0.55, "none")
    assert result["bounds"] == [0.55, None]
    assert result["runs"][0]["interval"][0] > 0.55


def test_the_short_run_of_a_search_is_forecast_from_the_finished_ones(cli, search):
    [run] = cli.json("forecast", search, *MIN)["runs"]
    assert (run["run"], run["until"], run["context"]) == ("new", 40, 4)
    assert run["forecast"] == pytest.approx(0.225, abs=0.1)
    [alone] = cli.json("forecast", search, *MIN, "--alone")["runs"]
    assert (alone["until"], alone["context"]) == (40, 0)
    assert alone["forecast"] > 0.45
    [named] = cli.json("forecast", search, *MIN, "--run", "old1", "--until", 60)["runs"]
    assert (named["run"], named["step"], named["context"]) == ("old1", 40, 0)


@pytest.mark.slow
def test_in_a_study_the_running_trials_are_forecast(cli, tmp_path):
    url = f"sqlite:///{tmp_path}/study.db"
    study = optuna.create_study(storage=url)
    for level, length, state in [(0.4, 8, "COMPLETE"), (0.9, 3, "PRUNED"), (0.5, 4, None)]:
        trial = study.ask()
        for step, value in enumerate(losses(level, length)):
            trial.report(value, step)
        if state:
            study.tell(trial, value if length == 8 else None, optuna.trial.TrialState[state])
    [run] = cli.json("forecast", url)["runs"]
    assert (run["run"], run["until"], run["context"]) == ("2", 7, 1)


def test_one_runs_folder_is_read_with_those_beside_it(cli, tmp_path):
    for number, values in enumerate([losses(0.4), losses(0.6), losses(0.5, 15), losses(0.5, 40)]):
        write_lightning_run(tmp_path / f"version_{number}", values)
    (tmp_path / "broken").mkdir()
    (tmp_path / "broken" / "metrics.csv").write_text("no table")
    words = "forecast", tmp_path / "version_2", *MIN, "--metric", "val_loss"
    # The last folder is a later copy of the same run.
    [run] = cli.json(*words)["runs"]
    assert run["context"] == 2
    assert run["forecast"] < 0.4
    assert cli.json(*words, "--alone")["runs"][0]["context"] == 0


def test_a_run_that_diverged_is_named(cli, tmp_path):
    path = write_runs(tmp_path / "a.csv", {"a": [0.9, 0.7, 0.6, np.nan, np.inf]})
    assert cli.json("forecast", path, *MIN)["runs"][0]["value"] is None
    assert "latest report of a is not finite" in cli("forecast", path, *MIN)


@pytest.mark.slow
def test_the_picture_has_a_panel_for_each_run_whatever_its_name(cli, tmp_path, lone):
    runs = {"whole": losses(0.4), r"$\x$": losses(0.5, 9), "b": losses(0.6, 5)}
    heights = []
    for source in (lone, write_runs(tmp_path / "three.csv", runs)):
        cli("forecast", source, *MIN, "--target", 0.3, "--plot", tmp_path / "f.png")
        heights.append(len(imread(tmp_path / "f.png")))
    assert heights[1] > 1.5 * heights[0]


def test_bad_input_names_its_cause(cli, lone, search):
    assert "already at step 15" in cli.refusal("forecast", lone, *MIN, "--until", 15)
    assert "'old0', 'old1'" in cli.refusal("forecast", search, *MIN, "--run", "nobody")
    assert "reports run from" in cli.refusal("forecast", lone, *MIN, "--bounds", 0, 1)
    assert "must be a number" in cli.usage_error("forecast", lone, "--target", "nan")
    assert "must be a number" in cli.usage_error("forecast", lone, "--until", "soon")


@pytest.mark.parametrize("status", [True, False])
def test_a_run_gets_the_same_answer_whether_or_not_it_is_named(cli, tmp_path, status):
    runs = {f"t{i}": losses(0.35 + 0.03 * i, 33 + i) for i in range(12)} | {"cut": losses(0.5, 9)}
    table = pd.read_csv(path := write_runs(tmp_path / "runs.csv", runs))
    if status:
        table.assign(state=np.where(table.trial == "cut", "PRUNED", "COMPLETE")).to_csv(path)
    every, [named] = (
        cli.json("forecast", path)["runs"],
        cli.json("forecast", path, "--run", "cut")["runs"],
    )
    assert (every[-1], len(every), named["context"]) == (named, 1 if status else 12, 12)
    assert named["forecast"] == pytest.approx(losses(0.5, 44)[-1], abs=0.1)


def test_a_log_needs_no_option_and_the_answer_names_its_metric(cli, tmp_path):
    rows = "".join(f"{k},{9 * k},{2 / k},{1 / k},{0.6 - 0.3 / k}\n" for k in range(1, 7))
    (path := tmp_path / "results.csv").write_text(
        "epoch,time,val/box_loss,val/cls_loss,metrics/mAP50(B)\n" + rows
    )
    assert "Forecast of metrics/mAP50(B), to maximize" in cli("forecast", path)
    assert cli.json("forecast", path, "--step", "time")["runs"][0]["step"] == 54
