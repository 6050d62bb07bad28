"""What all the commands share."""

import os
import subprocess
import sys
from functools import partial

import numpy as np
import pandas as pd
import pytest
from cli_runs import cli as cli
from tqdm import tqdm

import lc_pruners
from lc_pruners.analysis.replay import jobs
from lc_pruners.cli import main

QUICK = {
    "forecast": [],
    "bench": ["--pruners", "median", "--seeds", 1, "--jobs", 1],
    "bench-forecast": ["--predictors", "last-value"],
}


@pytest.fixture
def falling(tmp_path):
    rows = [(i, step, i / 10 + 1 / step) for i in range(6) for step in range(1, 9)]
    pd.DataFrame(rows, columns=["trial", "step", "loss"]).to_csv(tmp_path / "t.csv", index=False)
    return tmp_path / "t.csv"


def test_version_is_the_packages(capsys):
    with pytest.raises(SystemExit, match="0"):
        main(["--version"])
    assert capsys.readouterr().out == f"{lc_pruners.__version__}\n"


@pytest.mark.parametrize("command", QUICK)
def test_maximising_a_falling_loss_gets_one_warning(cli, falling, command):
    cli(command, falling, "--direction", "max", *QUICK[command])
    [warning] = cli.stderr.splitlines()
    assert "loss falls in 6 of 6 runs" in warning
    assert "--direction minimize" in warning
    cli(command, falling, "--direction", "min", *QUICK[command])
    assert cli.stderr == ""


def test_a_run_that_overfits_gets_no_warning(cli, tmp_path):
    loss = [1.0, 0.6, 0.5, 0.7, 0.9, 1.1]
    pd.DataFrame({"trial": 0, "step": np.arange(6), "loss": loss}).to_csv(
        tmp_path / "t.csv", index=False
    )
    cli("forecast", tmp_path / "t.csv", "--direction", "minimize")
    assert cli.stderr == ""


def test_no_progress_bar_is_written_to_a_file(monkeypatch, capsys):
    at_once = partial(tqdm, delay=0)
    monkeypatch.setattr(jobs, "tqdm", lambda *a, delay, **k: at_once(*a, **k))
    assert jobs.run_all(abs, [(-1,), (-2,)], 1) == [1, 2]
    assert capsys.readouterr().err == ""


@pytest.mark.slow
@pytest.mark.parametrize("unbuffered", ["", "1"])
def test_a_closed_pipe_is_no_error_and_files_are_still_written(falling, tmp_path, unbuffered):
    reader, writer = os.pipe()
    os.close(reader)
    words = ["forecast", falling, "--direction", "min", "--plot", tmp_path / "f.png"]
    done = subprocess.run(
        [sys.executable, "-m", "lc_pruners.cli", *words],
        stdout=writer,
        stderr=subprocess.PIPE,
        env={**os.environ, "PYTHONUNBUFFERED": unbuffered},
    )
    os.close(writer)
    assert (done.returncode, done.stderr) == (0, b"")
    assert (tmp_path / "f.png").exists()
