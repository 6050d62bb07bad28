"""Reports are found in what scripts really print and log."""

import math
import random

import pytest

from lc_pruners.cli.tune.reports import Reports

CURVE = [0.9123, 0.6625, 0.6625, 0.4321]


def read(tmp_path, out, metric="val_loss", pattern=None, err="", seed=None):
    """With a seed, the output arrives in random pieces."""
    reports, rng, told = Reports(metric, pattern, tmp_path, None), random.Random(seed), []
    for stream, data in enumerate([out.encode(), err.encode()]):
        while data:
            size = len(data) if seed is None else rng.randint(1, 40)
            reports.feed(stream, data[:size])
            data, told = data[size:], list(reports.so_far())
    values = reports.so_far(ended=True)
    assert values[: len(told)] == told
    return list(map(float, values))


@pytest.mark.parametrize(
    "form",
    [
        "epoch {e} val_loss={v}\n",
        "Epoch {e} | Train Loss: 7 | Val Loss: {v:.4e}\r\n",
        "step {e}: train loss 7, val loss {v}.\n",
        '{{"epoch": {e}, "val/loss": {v}}}\n',
        "{{'val_loss': '{v}', 'val_loss_scale': 7}}\n",
        "{{'val_loss': tensor({v}, device='cuda:0')}}\n",
        "val_loss: np.float64({v})\n",
        "\x1b[1mval_loss\x1b[0m: \x1b[1;32m{v}\x1b[0m\n",
        "best_val_loss=7 Best val_loss: 7 val_loss={v} val_loss_ema=7\n",
        "epoch {e} val_loss={v}\nsaving, as val_loss={v:.3f}\nsaved e={e}-val_loss=7.ckpt\n",
        "epoch {e} val_loss={v}\nBest so far: val_loss=0.912\n",
        "1/2 - loss: 7\b\b\b\r2/2 - loss: 7 - val_loss: {v}\n",
        "\r 50%|#| 1/2 [val_loss=7]\r100%|#| 2/2 [val_loss={v}]\n",
        "\n\r 50%|#| 1/2 [val_loss=7]\x1b[A\n\r\x1b[Aval_loss={v}\n",
    ],
)
@pytest.mark.parametrize("seed", [None, 0, 1])
def test_each_epoch_gives_one_report(tmp_path, form, seed):
    out = "".join(form.format(e=e, v=v) for e, v in enumerate(CURVE))
    if "\x1b[A" in form and seed is not None:
        seed = None  # A program writes an escape code whole.
    assert read(tmp_path, out, seed=seed) == CURVE


def test_a_bar_over_the_epochs_reports_each_change(tmp_path):
    frames = [f"\r{e}/3 [00:01, val_loss={v}]" for e, v in enumerate([0.3, 0.3, 0.312, 0.2])]
    assert read(tmp_path, "", err="".join(frames) + "\n") == [0.3, 0.312, 0.2]


def test_a_bar_is_read_before_its_next_redraw(tmp_path):
    reports = Reports("val_loss", None, tmp_path, "bars")
    reports.feed(1, b"\r1/3 [00:01, val_loss=0.3]")
    assert reports.so_far() == ["0.3"]


def test_a_report_on_both_streams_counts_once(tmp_path):
    text = "".join(f"val_loss={v}\n" for v in CURVE)
    assert read(tmp_path, text, err=text) == CURVE


def test_values_that_are_not_finite_are_reports(tmp_path):
    values = read(tmp_path, "val_loss=1E-3\nval_loss=inf\nval_loss: info\nval_loss=-nan")
    assert values[:2] == [0.001, math.inf]
    assert len(values) == 3 and math.isnan(values[2])


def test_loss_is_not_the_loss_of_a_split(tmp_path):
    assert read(tmp_path, "train loss: 7 val_loss: 7 val/loss: 7 loss: 0.5\n", "loss") == [0.5]


def test_a_pattern_finds_anything_else(tmp_path):
    assert read(tmp_path, "got 91 right\ngot no right\n", pattern=r"got (\w+) right") == [91]


def test_a_line_without_end_takes_bounded_memory(tmp_path):
    reports = Reports("val_loss", None, tmp_path, "stdout")
    for _ in range(200):
        reports.feed(0, b"x" * 2**16)
        assert len(reports._pending[0]) <= 2**20
    reports.feed(0, b" val_loss=0.5\n")
    assert reports.so_far() == ["0.5"]


def test_only_logs_that_the_trial_made_are_read(tmp_path):
    def log(version, values):
        (tmp_path / version).mkdir(exist_ok=True)
        rows = "".join(f"{e},{10 * e + 9},{v}\n" for e, v in enumerate(values))
        (tmp_path / version / "metrics.csv").write_text("epoch,step,val_loss\n" + rows)

    log("version_0", [7] * 8)
    reports = Reports("val_loss", None, tmp_path, None)
    log("version_0", [7] * 9)
    log("version_1", CURVE)
    (tmp_path / "predictions.csv").write_text("id,label\n1,cat\n")
    assert list(map(float, reports.so_far())) == CURVE
