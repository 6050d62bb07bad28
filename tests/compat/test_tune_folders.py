"""Folders that the release's `lc-pruners tune` wrote open whole, and their commands carry on."""

import stat
import tarfile
from pathlib import Path

import pytest
from cli_runs import cli as cli
from record_tune_folders import COMMANDS
from tune_runs import curve_of, expected_curve, states, study_in, trials
from tune_runs import own_folder as own_folder

from lc_pruners import read_curves
from lc_pruners.tune import liveness


@pytest.fixture(autouse=True)
def _recorded(own_folder, monkeypatch):
    monkeypatch.setattr(liveness, "BEAT", 0.05)
    monkeypatch.setattr(liveness, "STALE", 0.5)
    with tarfile.open(Path(__file__).with_name("tune-folders-1.tar.gz")) as archive:
        for member in archive:
            Path(member.name).parent.mkdir(parents=True, exist_ok=True)
            Path(member.name).write_bytes(archive.extractfile(member).read())


def resume(cli, name, count, out=None):
    return cli("tune", f"--out={out or name}", f"--trials={count}", *COMMANDS[name].split())


@pytest.mark.parametrize("name", COMMANDS)
def test_a_folder_is_a_source_as_it_is(name):
    assert [list(curve.values) for curve in read_curves(name)] == list(map(curve_of, trials(name)))


def test_a_study_resumes_with_its_interrupted_and_its_killed_trial(cli):
    Path("plain").rename("moved")
    before = trials("moved")
    assert states("moved")[2:] == ["FAIL", "RUNNING"]
    out = resume(cli, "plain", 4, out="moved")
    after = trials("moved")
    assert after[:3] == before[:3] and "earlier version" not in out
    assert [trial.params for trial in after[4:]] == [trial.params for trial in before[2:]]
    assert [Path(trial.user_attrs["dir"]).name for trial in after[4:]] == ["trial-2", "trial-3"]
    for trial in after[4:]:
        assert curve_of(trial) == expected_curve(trial.params["x"], len(curve_of(trial)))
    assert study_in("moved").user_attrs["tune"]["format"] == 2
    for private in ("study.journal", "trial-0/command.sh"):
        assert stat.S_IMODE(Path("moved", private).stat().st_mode) == 0o600


def test_a_study_that_followed_the_training_loss_is_read_again(cli):
    assert study_in("boosted").best_params == {"x": 0.9}
    out = resume(cli, "boosted", 2)
    assert "The output of 2 of the study's trials has been read again" in out
    assert "sh boosted.sh 0.1\n" in out
    assert [list(curve.values) for curve in read_curves("boosted")] == [
        expected_curve(0.1, 6),
        expected_curve(0.9, 6),
    ]
    assert "read again" not in resume(cli, "boosted", 3)
    assert len(read_curves("boosted")) == 3


def test_a_sweep_resumes_on_the_scale_that_it_began_with(cli):
    before = trials("sweep")
    for count in (3, 4):
        resume(cli, "sweep", count)
    assert trials("sweep")[:2] == before and len(trials("sweep")) == 4
    assert trials("sweep")[3].distributions == before[0].distributions


def test_another_command_is_still_refused(cli):
    words = ["tune", "--out=plain", *COMMANDS["plain"].split(), "--epochs=9"]
    assert "command is another" in cli.refusal(*words)
