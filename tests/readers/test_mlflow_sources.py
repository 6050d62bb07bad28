import math
import shutil
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
from sources import read_untouched, refusal, reports
from write_logs import write_logs

from lc_pruners import analyze, read_curves
from lc_pruners.readers import limits

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not find_spec("mlflow"), reason="needs MLflow")]
EXPECTED = [
    ("whole", [0, 1, 2], [3, 2, 1]),
    ("diverged", [0, 1, 2], [math.nan, math.inf, -math.inf]),
    ("resumed", [0, 1, 2, 3], [5, 4, 3, 2]),
    ("killed", [0], [6]),
]


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    return write_logs("mlflow", tmp_path_factory.mktemp("mlflow"))


@pytest.fixture(params=["files/mlruns", "sql/mlflow.db"])
def store(written, request):
    return written / request.param


def run_folder(folder, name):
    (tag,) = (p for p in folder.rglob("mlflow.runName") if p.read_text() == name)
    return tag.parents[1]


def test_an_experiment_gives_its_trials(store):
    curves = read_untouched(store.parent, store, study="search")
    assert (curves.metric, curves.direction) == ("val/loss", "minimize")
    np.testing.assert_equal(reports(curves), EXPECTED)
    assert [c.status for c in curves] == ["finished", "failed", "finished", "stopped"]
    assert curves[0].params == {"lr": 1e-5, "opt/name": "adam", "bias": True, "clip": None}
    assert curves[0].seconds > 0
    assert curves.skipped == [
        "run parent: the parent of other runs",
        "run resumed: 2 of 6 reports, as the run went over their steps again",
    ]


def test_experiments_parents_and_metrics_are_chosen_by_name(store):
    assert refusal(store).endswith("study=...): 'boosting', 'pruned', 'search', 'stepless'.")
    assert [c.name for c in read_curves(store, study="parent")] == ["whole", "diverged"]
    assert read_curves(store, "train_loss", study="search")[0].values.tolist() == [9, 9, 9]
    assert "'test_score', 'train/loss', 'val/loss'." in refusal(store, metric="f1", study="search")


def test_reports_without_steps_are_numbered_and_twins_told_apart(store):
    first, second = curves = read_curves(store, study="stepless")
    assert (first.steps.tolist(), first.values.tolist()) == ([1, 2, 3], [0.5, 0.7, 0.6])
    assert (first.status, curves.direction) == ("running", None)
    assert first.name != second.name


def test_a_store_is_found_from_its_project_or_its_uri(written):
    uris = [(written / "files/mlruns").as_uri(), f"sqlite:///{written}/sql/mlflow.db"]
    for source in (written / "files", written / "sql", written / "sql/mlruns", *uris):
        np.testing.assert_equal(reports(read_curves(source, study="search")), EXPECTED)


def test_one_run_or_one_experiment_opens(written):
    run = run_folder(written / "files", "whole")
    assert reports(read_curves(run)) == EXPECTED[:1]
    assert len(read_curves(run.parent)) == 4


def test_half_written_files_cost_only_what_they_held(written, tmp_path):
    run = run_folder(Path(shutil.copytree(written / "files", tmp_path / "copy")), "whole")
    with (run / "metrics/val/loss").open("a") as file:
        file.write("1798348971663 0.5 3")
    (run / "meta.yaml").write_text("")
    curves = read_curves(run)
    assert (reports(curves), curves[0].status) == (EXPECTED[:1], "running")
    assert len(curves.skipped) == 2


def test_the_limit_counts_the_chosen_metric(store, monkeypatch):
    monkeypatch.setattr(limits, "MOST_REPORTS", 5)
    assert "past the limit" in refusal(store, study="search")
    assert len(read_curves(store, "test_score", study="search")) == 1


def test_the_score_that_autolog_repeats_after_early_stopping_is_the_result(store):
    for metric in (None, "valid-rmse"):
        curves = read_curves(store, metric, study="boosting")
        assert (curves.metric, curves.direction, len(curves)) == ("valid-rmse", "minimize", 2)
        for curve in curves:
            assert len(curve) == curve.values.argmin() + 4
            assert curve.objective == curve.values.min() < curve.values[-1]


def test_a_pruned_run_is_not_said_to_have_failed(store):
    found = analyze(store, study="pruned")
    assert (found.counts, found.spending.steps_saved) == ({"finished": 1, "unfinished": 2}, 3)
    assert "do not tell a pruner's stop" in str(found) and "no stop." not in str(found)
    assert found.progress.clock == "elapsed"
