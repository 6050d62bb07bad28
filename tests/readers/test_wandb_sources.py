import math
import shutil
import sys
from importlib.util import find_spec

import numpy as np
import pytest
from sources import read_untouched, refusal, reports
from write_logs import OFFLINE, write_logs

from lc_pruners import read_curves
from lc_pruners.readers import limits

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not find_spec("wandb"), reason="needs W&B")]


@pytest.fixture(autouse=True)
def offline(monkeypatch):
    for name, value in OFFLINE.items():
        monkeypatch.setenv(name, value)


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    return write_logs("wandb", tmp_path_factory.mktemp("wandb"))


@pytest.fixture
def long_log(project, tmp_path):
    (log,) = project.glob("wandb/latest-run/*.wandb")
    shutil.copy(log, tmp_path)
    return tmp_path / log.name


def test_a_project_gives_its_runs_by_epoch(project):
    curves = read_untouched(project, project / "wandb", study="search")
    assert (curves.metric, curves.direction) == ("val.loss", "minimize")
    expected = [
        ("whole", [0, 1, 2], [3, 2, 1]),
        ("diverged", [0, 1], [math.nan, math.inf]),
        ("resumed", [0, 1, 2, 3], [5, 4, 3, 2]),
    ]
    np.testing.assert_equal(reports(curves), expected)
    assert [c.status for c in curves] == ["finished", "failed", "finished"]
    assert curves[0].params == {"lr": 0.1, "opt/name": "adam", "notes": "x" * 70_000, "depth": 2}
    assert curves[0].seconds > 0


def test_without_a_counter_a_resumed_run_goes_on_where_it_was(project):
    resumed = read_curves(project, "train_loss", study="search")[2]
    assert resumed.steps.tolist() == [0, 2, 4, 6, 8, 10]


def test_projects_groups_and_metrics_are_chosen_by_name(project):
    assert refusal(project).endswith("study=...): 'axes', 'long', 'search'.")
    assert [c.name for c in read_curves(project, "val/loss", study="grid")] == ["whole", "diverged"]
    assert refusal(project, metric="f1", study="search").endswith("are 'train_loss', 'val.loss'.")


def test_one_run_opens_whole_with_its_declared_goal(project, long_log):
    for source in (project / "wandb/latest-run", long_log):
        curves = read_curves(source)
        assert (curves.metric, curves.direction, curves.skipped) == ("score", "maximize", [])
        assert reports(curves) == [("long", [*range(0, 6000, 10)], [i / 2 for i in range(600)])]
    assert len(read_curves(project, study="long")) == 1


def test_a_file_that_is_being_written_opens_up_to_its_last_whole_record(long_log):
    content, lengths = long_log.read_bytes(), []
    for size in (20_000, 2**15, 2**15 + 3, 50_001):
        long_log.write_bytes(content[:size])
        (curve,) = read_curves(long_log)
        assert curve.status == "running"
        assert curve.values.tolist() == [i / 2 for i in range(len(curve))]
        lengths.append(len(curve))
    assert 0 < lengths[0] < lengths[1] <= lengths[2] < lengths[3] < 600


def test_a_damaged_value_is_never_read(long_log):
    long_log.write_bytes(long_log.read_bytes().replace(b"150.5", b"950.5"))
    curves = read_curves(long_log)
    assert curves[0].values.max() == 150
    assert "damaged" in curves.skipped[0]
    long_log.write_bytes(b"something else")
    assert "damaged" in refusal(long_log)


def test_too_many_records_are_refused(long_log, monkeypatch):
    monkeypatch.setattr(limits, "MOST_REPORTS", 500)
    assert "past the limit" in refusal(long_log)


def test_the_missing_extra_is_named(long_log, monkeypatch):
    monkeypatch.setitem(sys.modules, "wandb.proto.wandb_internal_pb2", None)
    with pytest.raises(ImportError, match=r"lc-pruners\[wandb\]"):
        read_curves(long_log)


def test_the_declared_axis_is_used_unless_another_is_named(project):
    for metric in (None, "val/loss"):
        assert read_curves(project, metric, study="axes")[0].steps.tolist() == [1.5, 3, 4.5]
    for step, steps in (("hours", [7, 14, 21]), ("step", [1, 3, 5])):
        assert read_curves(project, "val/loss", study="axes", step=step)[0].steps.tolist() == steps
    assert read_curves(project, "train_loss", study="axes")[0].steps.tolist() == [0, 2, 4]
    assert "'hours', 'tokens'" in refusal(project, study="axes", step="days")


def test_a_traceback_tells_a_pruned_run_from_a_failed_one(project):
    endings = [(c.status, c.status_known) for c in read_curves(project, study="axes")]
    assert endings == [("finished", True), ("stopped", True), ("failed", True), ("stopped", False)]
