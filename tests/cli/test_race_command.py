"""`lc-pruners race`."""

import json
import shutil
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import psutil
import pytest
from cli_runs import cli as cli
from joblib.externals.loky import get_reusable_executor
from matplotlib.image import imread
from optuna.trial import FixedTrial

from lc_pruners.bench.race import entrants
from lc_pruners.bench.race.sources import find_jobs
from lc_pruners.cli import main

SMALL = ("--budget", 3, "--seeds", 3, "--processes", 1, "--entrants", "halving")
TRAIN = """
def train(trial, seed):
    from my_level import LEVEL
    x = trial.suggest_float("x", 0, 1)
    for step in range(1, 100):
        yield LEVEL + seed + x / step
"""


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])
    Path("my_job.py").write_text(TRAIN)
    Path("my_level.py").write_text("LEVEL = 1")
    yield
    for name in ("my_job", "my_level"):
        sys.modules.pop(name, None)


def write_taskset(*names):
    """Runs that end at 2 to 21, and one slow starter at 1, each set by the learning rate."""
    Path("DPL/data/taskset").mkdir(parents=True)
    curves = [[99] + [30] * 49 + [1], *([99] + [level] * 50 for level in range(2, 22)), [99, 40]]
    runs = [
        {"hp": {"learning_rate": 2.0**-i, "beta1": 0.5 + 0.4 * (i % 2), "beta2": 0.9 + i % 2 / 20}}
        | {"valid": {"loss": curve}}
        for i, curve in enumerate(curves)
    ]
    for name in names:
        Path(f"DPL/data/taskset/{name}.json").write_text(json.dumps(runs))


def test_a_live_race_prints_who_ran_on_how_many_seeds_and_draws_it(cli):
    text = cli("race", "--jobs", "factors", "pipeline", *SMALL, "rollout:1")
    blocks = [block.splitlines() for block in text.split("\n\n")]
    assert [block[0] for block in blocks] == ["factors", "pipeline", "all jobs", "Notes"]
    assert [row[32:].split()[0] for row in blocks[2][1:]] == ["seeds", "1", "3", "3"]
    assert imread("lc-pruners-race/race.png").std() > 0


def test_a_ratio_compares_the_same_seeds(cli):
    found = cli.json("race", "my_job:train", "--steps", 4, *SMALL, "hyperband:1", "--first-seed", 5)
    rows = found["jobs"]["my_job:train"]
    assert np.floor(rows["defaults"]["by_seed"]).tolist() == [6, 7, 8]
    ratio = rows["hyperband"]["by_seed"][0] / rows["defaults"]["by_seed"][0]
    assert rows["hyperband"]["over_defaults"] == [pytest.approx(ratio), None, None]
    mean, low, high = rows["defaults"]["by_budget"][-1]
    assert low < mean == pytest.approx(np.prod(rows["defaults"]["by_seed"]) ** (1 / 3))
    assert (high > mean, rows["defaults"]["kept"]) == (True, None)


def test_the_cache_serves_until_the_job_the_settings_or_our_code_change(cli, monkeypatch):
    def cached(*more):
        cli("race", "my_job:train", "--steps", 2, *SMALL, "rollout", "--seeds", 1, *more)
        return int(cli.stderr.split("of which ")[1].split()[0])

    weights = Path("package/weights.npz")
    weights.parent.mkdir()
    weights.write_text("old")
    monkeypatch.setattr(entrants, "PACKAGE", weights.parent)
    assert [cached(), cached(), cached("--seeds", 2), cached("--workers", 2)] == [0, 3, 3, 0]
    weights.write_text("new")
    assert cached() == 2
    Path("my_level.py").write_text("LEVEL = 2")
    assert cached() == 0


@pytest.mark.slow
def test_processes_give_the_same_results(cli):
    # A real command starts its own workers. Those left by another test have its folder and path.
    get_reusable_executor().shutdown(wait=True)

    def results(processes):
        shutil.rmtree("lc-pruners-race", ignore_errors=True)
        found = cli.json("race", "my_job:train", "--steps", 4, *SMALL, "--processes", processes)
        return [row["by_seed"] for row in found["jobs"]["my_job:train"].values()]

    assert results(2) == results(1)


def test_slow_and_missing_peers_are_limited_and_named(cli, monkeypatch):
    peers = entrants.ENTRANTS
    monkeypatch.delitem(peers, "asha-cqr")
    monkeypatch.setitem(peers, "asha-cqr", replace(peers["halving"], most_seeds=0))
    monkeypatch.setitem(peers, "bohb", replace(peers["halving"], most_seeds=1))
    monkeypatch.setitem(peers, "gp", replace(peers["gp"], needs=["not_there"]))
    words = "race", "my_job:train", "--steps", 2, "--budget", 2, "--seeds", 2, "--processes", 1
    seeds = {x: len(row["by_seed"]) for x, row in cli.json(*words)["jobs"]["my_job:train"].items()}
    assert seeds == {"rollout": 2, "defaults": 2, "hyperband": 2, "halving": 2, "bohb": 1}
    assert "--entrants asha-cqr" in cli.stderr
    assert "pip install not_there" in cli.stderr
    assert "pip install not_there" in cli.refusal(*words, "--entrants", "gp")


def test_taskset_scores_regret_and_knows_when_the_best_trial_was_stopped(cli):
    write_taskset("a", "b")
    job = find_jobs("DPL")["taskset"]
    assert job.reference("a") == (1, 11.5)
    params = {"learning_rate": 0.26, "one_minus_beta1": 0.45, "one_minus_beta2": 0.09}
    assert list(job(FixedTrial(params), 0)) == [3] * 50

    rows = cli.json("race", "DPL", *SMALL, "--budget", 10)["jobs"]["taskset"]
    assert "taskset (2 tasks" in cli.stderr
    assert rows["halving"]["by_seed"] == pytest.approx([0.01 + 1 / 10.5] * 3)
    assert rows["halving"]["kept"] < 1


def test_a_search_that_finishes_nothing_counts_as_the_worst(cli):
    Path("my_job.py").write_text("def train(trial, seed):\n    yield [2, 3, float('nan')][seed]")
    words = "race", "my_job:train", "--steps", 1, *SMALL
    assert cli.json(*words)["jobs"]["my_job:train"]["defaults"]["by_seed"] == pytest.approx(
        [2, 3, 3]
    )
    assert "finished no trial in 1 of its searches" in cli(*words)


@pytest.mark.parametrize(
    ("code", "words", "cause"),
    [
        (TRAIN, ["my_job:train"], "--steps"),
        (TRAIN, ["my_job:tran"], "no attribute 'tran'"),
        (TRAIN, ["nowhere/DPL"], "neither a folder"),
        (TRAIN, ["."], "no clone of"),
        (TRAIN, ["--jobs", "typo"], "There are: factors"),
        ("def train(trial): return 1", ["my_job:train"], "must be a generator"),
        ("def train(trial): yield 1 / 0", ["my_job:train", "--steps", 1], "my_job.py, line 1"),
        ("def train(trial): yield -1", ["my_job:train", "--steps", 1], "above zero"),
        ("def train(trial): yield from ()", ["my_job:train", "--steps", 1], "no loss"),
        ("def train(trial): yield 1e999", ["my_job:train", "--steps", 1], "No trial"),
    ],
)
def test_bad_input_is_refused_with_its_cause(capsys, code, words, cause):
    Path("my_job.py").write_text(code)
    assert main(["race", *map(str, [*words, *SMALL])]) == 1
    assert cause in capsys.readouterr().err.splitlines()[-1]


@pytest.mark.slow
def test_sigterm_leaves_no_worker(tmp_path):
    (tmp_path / "slow_job.py").write_text(
        "import os, pathlib, time\n"
        "def train(trial, seed):\n"
        "    yield trial.suggest_float('x', 1, 2)\n"
        f"    pathlib.Path({str(tmp_path)!r}, f'{{os.getpid()}}.pid').touch()\n"
        "    time.sleep(600)\n"
    )
    words = ["race", "slow_job:train", "--steps", "5", "--processes", "2"]
    command = subprocess.Popen([sys.executable, "-m", "lc_pruners.cli", *words], cwd=tmp_path)
    try:
        while len(list(tmp_path.glob("*.pid"))) < 2:
            assert command.poll() is None
            time.sleep(0.1)
        workers = [psutil.Process(int(path.stem)) for path in tmp_path.glob("*.pid")]
        command.terminate()
        assert command.wait(60) == 143
        _, alive = psutil.wait_procs(workers, timeout=60)
        for worker in alive:
            worker.kill()
        assert not alive
    finally:
        command.kill()
