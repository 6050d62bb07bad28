"""`lc-pruners demo`."""

import re
import shlex

import optuna
import pytest
from cli_runs import cli as cli
from matplotlib.image import imread

from lc_pruners.cli import demo

pytestmark = pytest.mark.slow


def rows_of(text):
    return [cells.split() for cells in re.findall(r"\w+ \+ .+?  +(\d.*)", text)]


def test_the_race_leaves_a_study_a_picture_and_a_command_that_works(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(demo, "BUDGET", 150)
    text = cli("demo", "--out", "my demo")
    assert (len(text.splitlines()) < 25, cli.stderr) == (True, "")
    ours, theirs = rows_of(text)
    assert ours[2] == theirs[2] == "150"

    study = optuna.load_study(study_name=None, storage="sqlite:///my demo/demo.db")
    stopped = study.get_trials(states=[optuna.trial.TrialState.PRUNED])
    # The trial that the budget cut short is not saved.
    unsaved = 150 - sum(len(trial.intermediate_values) for trial in study.trials)
    assert 0 <= unsaved < demo.JOB.steps
    assert ours[:2] == [str(len(study.trials) + (unsaved > 0)), str(len(stopped))]
    assert ours[-1] == f"{study.best_value:.4f}"
    assert stopped[-1].user_attrs["lc_pruners.explanation"] in " ".join(text.split())
    assert imread("my demo/demo.png").std() > 0
    program, *words = shlex.split(text.splitlines()[-1])
    assert program == "lc-pruners"
    assert cli(*words)


def test_a_second_demo_replaces_the_first(cli, tmp_path):
    for trials in (2, 1):
        rows = rows_of(cli("demo", "--trials", trials, "--out", tmp_path))
        assert [row[0] for row in rows] == [str(trials)] * 2
    assert (
        len(optuna.load_study(study_name=None, storage=f"sqlite:///{tmp_path}/demo.db").trials) == 1
    )


def test_a_folder_that_cannot_be_made_is_refused_before_the_race(cli, tmp_path):
    (tmp_path / "file").touch()
    assert "file" in cli.refusal("demo", "--out", tmp_path / "file")
