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
from scipy.stats import ttest_1samp

from lc_pruners.bench.race import entrants
from lc_pruners.bench.race.sources import find_jobs
from lc_pruners.cli import main

SMALL = ("--budget", 3, "--seeds", 3, "--processes", 1, "--entrants", "halving")
UNDER = ("--seeds", 3, "--processes", 1, "--entrants", "rollout", "tpe-halving", "--under")
SUMMARY = "Ours, under each condition"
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
    assert [block[0] for block in blocks] == ["factors", "pipeline", "all jobs", SUMMARY, "Notes"]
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
    Path("package/table.json").write_text("[]")
    assert [cached(), cached()] == [2, 3]
    Path("my_level.py").write_text("LEVEL = 2")
    assert cached() == 0


def test_each_condition_has_its_own_results_in_the_cache(cli):
    words = "race", "my_job:train", "--steps", 5, "--seeds", 1, "--processes", 1
    for under in ("small", "nameless", "serial", "4-reports", "set-up", "20-trials"):
        cli(*words, "--entrants", "defaults", "--under", under, "--json")
        assert "of which 0 " in cli.stderr


def test_every_module_of_the_package_counts_as_our_entrants_code():
    watched = set(entrants.ENTRANTS["rollout"].files())
    assert {*entrants.PACKAGE.rglob("*.py"), *entrants.PACKAGE.rglob("*.npz")} <= watched
    assert Path(sys.modules["lc_pruners"].__file__) in watched


def test_a_search_is_not_stored_if_our_code_changes_during_the_race(capsys, monkeypatch):
    Path("package").mkdir()
    Path("package/sampler.py").touch()
    monkeypatch.setattr(entrants, "PACKAGE", Path("package").resolve())
    editing = (
        "import os\ndef train(trial):\n    os.utime('package/sampler.py', (1, 1))\n    yield 1"
    )
    Path("my_job.py").write_text(editing)
    words = ["race", "my_job:train", "--steps", "1", *map(str, SMALL), "rollout"]
    assert main(words) == 1
    assert "sampler.py changed during the race" in capsys.readouterr().err
    assert not list(Path("lc-pruners-race/cache").iterdir())
    assert main(words) == 0


def test_one_table_has_every_condition_against_the_defaults_and_the_best_peer(cli):
    words = "race", "transformers", "--jobs", "finetune", "vision", *UNDER, "small,20-trials"
    blocks = {block.splitlines()[0]: block for block in cli(*words).split("\n\n")}
    assert list(blocks) == ["small", "20-trials", "Ours, on each job", SUMMARY, "Notes"]
    assert "runs spent" in blocks["20-trials"] and "runs spent" not in blocks["small"]
    assert imread("lc-pruners-race/race.png").std() > 0

    conditions = cli.json(*words)["conditions"]
    for (name, found), row in zip(
        conditions.items(), blocks[SUMMARY].splitlines()[2:4], strict=True
    ):
        scores = found["jobs"]["all jobs"]
        ours = scores.pop("rollout")
        peer = min(scores, key=lambda x: np.prod(scores[x]["by_seed"]))
        assert (row.split()[0], ours["best_peer"]) == (name, peer)
        for field, other in (("over_defaults", "defaults"), ("over_best_peer", peer)):
            logs = np.log(ours["by_seed"]) - np.log(scores[other]["by_seed"])
            ends = ttest_1samp(logs, 0).confidence_interval(0.9)
            assert ours[field] == pytest.approx(np.exp([logs.mean(), *ends]))
            assert "{:.2f} ({:.2f} to {:.2f})".format(*ours[field]) in row
        assert f"{ours['spent']:.1f}; {scores['defaults']['spent']:.1f}" in row
    assert found["trials"] == ours["trials"] == 20
    assert scores["tpe-halving"]["spent"] < 15


def test_an_unknown_condition_is_refused_with_the_known_ones(cli):
    assert "8-workers, 32-workers" in cli.usage_error("race", "--under", "small,tiny")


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
    for slow in ("asha-cqr", "priorband", "smac"):
        monkeypatch.setitem(peers, slow, replace(peers["halving"], most_seeds=0))
    monkeypatch.setitem(peers, "bohb", replace(peers["halving"], most_seeds=1))
    monkeypatch.setitem(peers, "gp", replace(peers["gp"], needs=["not_there"]))
    words = "race", "my_job:train", "--steps", 2, "--budget", 2, "--seeds", 2, "--processes", 1
    seeds = {x: len(row["by_seed"]) for x, row in cli.json(*words)["jobs"]["my_job:train"].items()}
    quick = "rollout", "defaults", "hyperband", "tpe-halving", "halving"
    assert seeds == dict.fromkeys(quick, 2) | {"bohb": 1}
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
        (TRAIN, ["--under", "small"], "--under sets the budget"),
        (TRAIN, ["--workers", 4], "need a --budget of 4"),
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
