import math
import sys
from contextlib import contextmanager
from itertools import count

import numpy as np
import pytest
from sources import read_untouched, refusal, reports

from lc_pruners import read_curves
from lc_pruners.readers import limits

tensorboardX = pytest.importorskip("tensorboardX")
FILES = count()


@pytest.fixture(
    params=["tensorboardX", pytest.param("torch.utils.tensorboard", marks=pytest.mark.slow)]
)
def library(request):
    return pytest.importorskip(request.param)


@contextmanager
def writer(folder, library=tensorboardX, **options):
    # Without a suffix, tensorboardX overwrites a file that it began in the same second.
    with library.SummaryWriter(str(folder), filename_suffix=f".{next(FILES)}", **options) as opened:
        yield opened


def log(folder, values, first=0, tag="val_loss"):
    with writer(folder) as opened:
        for step, value in enumerate(values, first):
            opened.add_scalar(tag, value, step)


def test_runs_come_in_order_with_their_hyperparameters(tmp_path, library):
    params = {"lr": 0.1, "depth": 2, "act": "relu", "bias": True}
    for name, values in (("z", [3, 2, 1]), ("sweep/a", [4, math.nan, math.inf])):
        with writer(tmp_path / name, library) as opened:
            for step, value in enumerate(values):
                opened.add_scalar("Loss/val", value, step)
                opened.add_scalar("Loss/train", 9, step)
                opened.add_histogram("weights", np.arange(3), step)
            opened.add_text("note", "text")
            opened.add_hparams(params, {"Loss/val": 0.125, "hparam/score": 1})
    curves = read_untouched(tmp_path, tmp_path)
    expected = [("z", [0, 1, 2], [3, 2, 1]), ("sweep/a", [0, 1, 2], [4, math.nan, math.inf])]
    np.testing.assert_equal(reports(curves), expected)
    assert (curves.metric, curves.direction, curves.skipped) == ("Loss/val", "minimize", [])
    assert [curve.params for curve in curves] == [params, params]
    assert curves[0].seconds > 0
    assert [curve.name for curve in read_curves(tmp_path, study="sweep")] == ["sweep/a"]
    assert refusal(tmp_path, metric="f1").endswith("are 'Loss/train', 'Loss/val'.")


def test_the_subfolders_of_add_scalars_are_one_run(tmp_path, library):
    with writer(tmp_path / "run", library) as opened:
        for step in range(2):
            opened.add_scalars("all/loss", {"train": 9, "val": 2 - step}, step)
    for source in (tmp_path, tmp_path / "run"):
        curves = read_curves(source)
        assert (curves.metric, reports(curves)) == ("all/loss/val", [("run", [0, 1], [2, 1])])


def test_train_and_validation_subfolders_of_tensors_are_one_run(tmp_path):
    summary = pytest.importorskip("tensorboard.summary")
    for folder, level in (("a/train", 9), ("a/validation", 3), ("b/train", 9), ("b/validation", 5)):
        opened = summary.Writer(str(tmp_path / folder))
        for step in range(2):
            opened.add_scalar("epoch_loss", level - step, step)
        opened.close()
    curves = read_curves(tmp_path)
    assert curves.metric == "validation/epoch_loss"
    assert reports(curves) == [("a", [0, 1], [3, 2]), ("b", [0, 1], [5, 4])]
    assert reports(read_curves(tmp_path / "a", "train/epoch_loss")) == [("a", [0, 1], [9, 8])]


@pytest.mark.slow
def test_no_point_is_thinned_out(tmp_path):
    log(tmp_path, range(10_050))
    (file,) = tmp_path.iterdir()
    assert read_curves(file)[0].values.tolist() == list(range(10_050))


@pytest.mark.parametrize(
    ("first", "later", "expected"),
    [
        (4, [4, 3], [9, 8, 7, 6, 4, 3]),  # Resumed where it was.
        (2, [4, 3, 2], [9, 8, 4, 3, 2]),  # Resumed from a checkpoint.
        (3, [4, 3], [9, 8, 7, 4, 3]),
        (0, [4, 3], [4, 3]),  # Begun again.
        (0, [4], [4]),
        (1, [0], [9, 8, 7, 6]),  # A checkpoint was evaluated.
        (3, [0], [9, 8, 7, 6]),
    ],
)
def test_a_run_that_goes_back(tmp_path, first, later, expected):
    log(tmp_path, [9, 8, 7, 6])
    log(tmp_path, later, first)
    curves = read_curves(tmp_path)
    assert curves[0].values.tolist() == expected
    assert bool(curves.skipped) == (first < 4)


def test_reports_out_of_order_are_all_kept(tmp_path):
    with writer(tmp_path) as opened:
        for step in (1, 3, 2, 4):
            opened.add_scalar("score", step, step)
    assert read_curves(tmp_path)[0].values.tolist() == [1, 2, 3, 4]


def test_short_runs_were_stopped_but_the_latest_may_be_running(tmp_path):
    for name, length in enumerate([3, 1, 3, 3, 2]):
        log(tmp_path / str(name), [1] * length)
    statuses = [curve.status for curve in read_curves(tmp_path)]
    assert statuses == ["finished", "stopped", "finished", "finished", "running"]


def test_a_file_that_is_being_written_opens_up_to_its_last_whole_record(tmp_path):
    log(tmp_path, [3, 2, 1])
    (file,) = tmp_path.iterdir()
    content = file.read_bytes()
    changed = content.replace(np.float32(1).tobytes(), np.float32(7).tobytes())
    for damaged in (*(content[:-cut] for cut in range(1, 45)), content[:-9] + bytes(99), changed):
        file.write_bytes(damaged)
        curves = read_curves(tmp_path)
        assert (curves[0].values.tolist(), curves[0].status) == ([3, 2], "running")
        assert "cut short or damaged" in curves.skipped[0]


def test_links_and_installed_packages_add_no_runs(tmp_path):
    log(tmp_path / "run", [2, 1])
    log(tmp_path / "env/lib/site-packages/sample", [2, 1])
    (tmp_path / "latest").symlink_to("run")
    (tmp_path / "run/up").symlink_to("..")
    assert [curve.name for curve in read_curves(tmp_path)] == ["run"]


@pytest.mark.parametrize(
    ("tags", "metric", "direction"),
    [
        (["loss", "lr", "loss_scale"], "loss", "minimize"),
        (["valAcc"], "valAcc", "maximize"),
        (["neg_log_loss"], "neg_log_loss", None),
        (["score"], "score", None),
        (["loss", "val_acc"], "val_acc", "maximize"),
        (["loss", "val_score"], None, None),
        (["val/box_loss", "val/cls_loss"], None, None),
    ],
)
def test_a_metric_and_direction_are_taken_only_where_plain(tmp_path, tags, metric, direction):
    for tag in tags:
        log(tmp_path, [2, 1], tag=tag)
    if metric:
        curves = read_curves(tmp_path)
        assert (curves.metric, curves.direction) == (metric, direction)
    else:
        assert "choose with --metric" in refusal(tmp_path)


def test_too_many_records_are_refused(tmp_path, monkeypatch):
    log(tmp_path, range(20))
    monkeypatch.setattr(limits, "MOST_REPORTS", 15)
    assert "past the limit" in refusal(tmp_path)


def test_the_missing_extra_is_named(tmp_path, monkeypatch):
    log(tmp_path, [1])
    monkeypatch.setitem(sys.modules, "tensorboardX.record_writer", None)
    with pytest.raises(ImportError, match=r"lc-pruners\[tensorboard\]"):
        read_curves(tmp_path)


@pytest.mark.parametrize(("first", "second"), [(0, 0), (50, 50), (50, 30)])
def test_of_two_runs_with_one_score_in_one_folder_the_later_counts(tmp_path, first, second):
    log(tmp_path, [1], first)
    log(tmp_path, [2], second)
    assert reports(read_curves(tmp_path))[0][1:] == ([second], [2])


@pytest.mark.parametrize("later", [{}, {2: 5}, {3: 5, 4: 4}])
def test_purged_steps_are_gone(tmp_path, library, later):
    log(tmp_path, [9, 8, 7, 6, 1, 0])
    with writer(tmp_path, library, purge_step=2) as opened:
        for step, value in later.items():
            opened.add_scalar("val_loss", value, step)
    curves = read_curves(tmp_path)
    assert reports(curves)[0][1:] == ([0, 1, *later], [9, 8, *later.values()])
    assert "purge_step" in curves.skipped[0]


def test_hyperparameters_logged_at_the_last_step_join_their_run(tmp_path, library):
    with writer(tmp_path / "run", library) as opened:
        for step in range(3):
            opened.add_scalar("val_loss", 3 - step, step)
        opened.add_hparams({"lr": 0.5}, {"val_loss": 1, "hparam/best": 1}, global_step=2)
    curves = read_curves(tmp_path)
    assert (reports(curves), curves[0].params) == ([("run", [0, 1, 2], [3, 2, 1])], {"lr": 0.5})


def test_a_search_that_logged_only_final_scores_is_read(tmp_path):
    with writer(tmp_path) as opened:
        for lr in (1, 2):
            opened.add_hparams({"lr": lr}, {"hparam/loss": lr / 2}, name=f"run{lr}")
    found = [(curve.params, curve.values.tolist()) for curve in read_curves(tmp_path)]
    assert found == [({"lr": 1}, [0.5]), ({"lr": 2}, [1])]


def test_another_series_can_count_the_steps(tmp_path):
    with writer(tmp_path) as opened:
        for step in range(3):
            opened.add_scalar("val_loss", 3 - step, step)
            opened.add_scalar("tokens", 100 * step + 50, step)
    assert read_curves(tmp_path, step="tokens")[0].steps.tolist() == [50, 150, 250]
