"""Recorded grids, as jobs of `race` and as tables of `bench`."""

import json
from itertools import product

import numpy as np
import optuna
import pytest
from cli_runs import cli as cli

from lc_pruners.bench.grids import TRANSFORMERS
from lc_pruners.bench.race.sources import find_jobs
from lc_pruners.bench.tables import load_tables

LEVELS = {"log2_lr": [-9, -7, -5], "warmup": [0, 0.1, 0.2, 0.3]}


def write_grid(folder, levels=LEVELS, metric="loss"):
    """The runs end at 1, 2, 3 and so on, in the order of the grid's points."""
    endings = 1.0 + np.arange(np.prod([len(own) for own in levels.values()]))
    np.savez(folder / "task.npz", grid=json.dumps(levels), loss=endings[:, None] * [3, 2, 1])
    (folder / "index.json").write_text(json.dumps([{"file": "task.npz", "metric": metric}]))
    return folder


def test_every_point_of_a_grid_can_be_asked_for_and_gives_its_own_run(tmp_path):
    job = find_jobs(str(write_grid(tmp_path)))["task"]
    [table] = load_tables([tmp_path])
    for number, point in enumerate(product(*LEVELS.values())):
        params = dict(zip(LEVELS, point, strict=True))
        trial, curve = optuna.trial.FixedTrial(params), table.curves[number]
        assert list(job(trial, 0)) == curve.values.tolist() == [n * (number + 1) for n in (3, 2, 1)]
        assert curve.params == params
    assert trial.distributions == {
        "log2_lr": optuna.distributions.IntDistribution(-9, -5, step=2),
        "warmup": optuna.distributions.FloatDistribution(0, 0.3, step=0.1),
    }
    assert job.reference("task") == (1, 6.5)


def test_the_six_bundled_grids_are_three_jobs_and_each_has_its_credit():
    jobs, tables = find_jobs("transformers"), load_tables(["transformers"])
    assert {name: (job.steps, len(job.tasks)) for name, job in jobs.items()} == {
        "pretrain": (25, 2),
        "finetune": (12, 2),
        "vision": (20, 2),
    }
    assert [(len(table.curves), table.curves.metric) for table in tables[::2]] == [
        (2592, "loss"),
        (1296, "loss"),
        (2592, "error"),
    ]
    for table in tables:
        best, median = jobs[table.family].reference(table.name)
        assert (best, median) == (table.losses.min(), np.median(table.losses))
    assert all(entry["credit"] for entry in json.loads((TRANSFORMERS / "index.json").read_text()))


@pytest.mark.parametrize("sampler", ["random", "tpe"])
def test_bench_compares_pruners_on_a_bundled_grid(cli, sampler):
    words = "--trials", 12, "--seeds", 1, "--jobs", 1, "--pruners", "median", "--sampler", sampler
    found = cli.json("bench", "transformers", "--only", "banking", *words)
    assert [(one["name"], one["family"]) for one in found["tables"]] == [
        ("finetune__banking", "finetune")
    ]
    assert found["pruners"]["median"]["cost"] < 1


def test_a_users_own_folder_called_transformers_is_the_one_read(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "transformers").mkdir()
    write_grid(tmp_path / "transformers")
    assert [table.name for table in load_tables(["transformers"])] == ["task"]
    assert list(find_jobs("transformers")) == ["task"]


@pytest.mark.parametrize("command", ["race", "bench"])
@pytest.mark.parametrize("keep", [0, 3, 200])
def test_a_damaged_grid_is_refused(cli, tmp_path, command, keep):
    file = write_grid(tmp_path) / "task.npz"
    file.write_bytes(file.read_bytes()[:keep])
    assert "task.npz is not a grid" in cli.refusal(command, tmp_path)


def test_a_grid_that_cannot_be_used_as_asked_is_refused_with_the_cause(cli, tmp_path):
    assert "must be loss; got None" in cli.refusal("race", write_grid(tmp_path, metric=None))
    assert "equal steps" in cli.refusal("race", write_grid(tmp_path, {"rank": [1, 2, 4, 8]}))
    assert "Lower is better" in cli.refusal("bench", tmp_path, "--direction", "max")
