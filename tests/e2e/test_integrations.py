"""Each Optuna example in integrations/ really trains, and has trials stopped."""

import runpy
from pathlib import Path

import pytest
from scripted import (
    no_unread_warnings,  # noqa: F401
    stopped,
)

FOLDER = Path(__file__).parents[2] / "integrations"
# These need more than one process, and have tests of their own.
ELSEWHERE = {*FOLDER.glob("ray_*.py"), *FOLDER.glob("*_ddp.py")}
EXAMPLES = sorted(set(FOLDER.glob("*.py")) - ELSEWHERE)


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.stem)
def test_example_stops_trials_and_finds_a_model(path, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    study = runpy.run_path(str(path))["main"](n_trials=10)
    assert len(stopped(study)) >= 2
    assert all(trial.user_attrs["lc_pruners.stop"] for trial in stopped(study))
    assert f"Stopped {len(stopped(study))} of 10 trials" in capsys.readouterr().out
    sign = 1 if study.direction.name == "MINIMIZE" else -1
    first_report = next(iter(study.best_trial.intermediate_values.values()))
    assert sign * study.best_value < sign * first_report
    assert not list(tmp_path.iterdir())
