"""What scripts print gives its curve, or a refusal with names that work."""

import json
import math
import random
import tracemalloc
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from other_trainers import SAMPLES

from lc_pruners import read_curves
from lc_pruners.readers.printed import output as output_module
from lc_pruners.readers.printed.choice import Choice, read_curve
from lc_pruners.readers.printed.listing import survey
from lc_pruners.readers.printed.metric import Metric
from lc_pruners.readers.printed.output import RESTART, PrintedOutput
from lc_pruners.readers.printed.words import SPLIT_HINTS, SPLITS

FOLDER = Path(__file__).with_name("trainer_output")
TRAINERS = {
    name: ((FOLDER / name).read_bytes(), expected["metric"], expected["values"])
    for name, expected in json.loads((FOLDER / "expected.json").read_text()).items()
} | {name: (one.text().encode(), one.metric, one.values) for name, one in SAMPLES.items()}
CURVE = [0.9123, 0.6625, 0.6625, 0.4321]


def saved(tmp_path, text):
    path = tmp_path / "run.log"
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return path


def read(tmp_path, text, metric="val_loss"):
    return list(read_curves(saved(tmp_path, text), metric)[0].values)


def each_epoch(form, values=CURVE):
    return "".join(form.format(e=e, v=v) for e, v in enumerate(values))


def follow(data, metric, seed, known=None):
    """What is told while the output arrives in random pieces, and the curve in the end."""
    output, rng, told = PrintedOutput(Metric(metric)), random.Random(seed), []
    while data:
        size = rng.randint(1, 120)
        output.feed(data[:size])
        data = data[size:]
        try:
            curve = read_curve(output, ended=False, known=known)
        except ValueError as unclear:
            assert not unclear.is_sure
            continue
        if curve and curve.is_sure:
            told += curve.values[len(told) :]
    output.finish()
    return told, read_curve(output, ended=True, known=known)


@pytest.mark.parametrize("name", TRAINERS)
def test_a_trainers_output_gives_its_curve(tmp_path, name):
    data, metric, values = TRAINERS[name]
    assert read(tmp_path, data, metric) == values
    assert read(tmp_path, data.replace(b"\n", b"\r\n"), metric) == values


@pytest.mark.parametrize("name", TRAINERS)
def test_nothing_wrong_is_told_while_it_runs_and_a_later_run_is_told_in_time(name):
    data, metric, values = TRAINERS[name]
    told, first = follow(data, metric, seed=0)
    assert first.values == values and told == values[: len(told)]
    known = Choice.from_stored(json.loads(json.dumps(first.choice.to_stored())))
    told, later = follow(data, metric, seed=1, known=known)
    assert later.values == values and told in (values, values[:-1])


@pytest.mark.parametrize("name", TRAINERS)
def test_every_name_that_is_offered_works_and_one_gives_the_curve(tmp_path, name):
    data, _, values = TRAINERS[name]
    offered = survey(saved(tmp_path, data))
    curves = [read(tmp_path, data, one.name) for one in offered]
    assert [len(curve) for curve in curves] == [one.n_reports for one in offered]
    assert values in curves


@pytest.mark.parametrize(
    "form",
    [
        "epoch {e} val_loss={v}\n",
        "Epoch {e} | Train Loss: 7 | Val Loss: {v:.4e}\r\n",
        "step {e}: train loss 7, val loss {v}.\n",
        'start\n{{"epoch": {e}, "val/loss": {v}}}\n',
        "{{'val_loss': '{v}', 'val_loss_scale': 7}}\n",
        "{{'train': {{'loss': 7}}, 'val': {{'loss': {v}}}}}\n",
        "{{'val_loss': tensor({v}, device='cuda:0')}}\n",
        "val_loss: np.float64({v})\n",
        "valLoss is {v}\n",
        "loss: 7 (train), loss: {v} (val)\n",
        "Loss on the validation set: {v}\n",
        "Train:\n  loss 7\nValidation:\n  loss {v}\n",
        "\x1b[1mval_loss\x1b[0m: \x1b[1;32m{v}\x1b[0m\n",
        "best_val_loss=7 Best val_loss: 7 val_loss={v} val_loss_ema=7\n",
        "val loss {v}, EMA val loss 7.{e}\n",
        "epoch {e} val_loss={v}\nsaving, as val_loss={v:.3f}\nsaved e={e}-val_loss=7.ckpt\n",
        "epoch {e} val_loss={v}\nBest so far: val_loss=0.912\n",
        "epoch {e} val_loss={v}\nINFO:root:epoch {e} val_loss={v}\n",
        "1/2 - loss: 7\b\b\b\r2/2 - loss: 7 - val_loss: {v}\n",
        "\n\r 50%|#| 1/2 [val_loss=7]\x1b[A\n\r\x1b[Aval_loss={v}\n",
        "\r 50%|#| 1/2 [00:01<00:01, 1.0it/s]epoch {e} val_loss={v}\n",
        "[{e}/4] val_loss={v}\n",
        "| epoch | val loss |\n|---|---|\n| {e} | {v} |\n",
        "epoch={e};val_loss={v};path=a/b.pt\n",
        "epoch {e} val_loss => {v}\n",
        "Epoch: {e}, Steps: 264 | Train Loss: 7 Vali Loss: {v} Test Loss: 7.{e}\n",
        "epoch {e}\nval batch 1 loss 7.{e}\nval batch 2 loss 8.{e}\nval loss {v}\n",
        "\rValidating:  50%|#| 1/2 [00:01<00:01, 1.0it/s]\r   \rloss: {v}\n",
        # Every rank prints.
        "epoch {e} val_loss={v}\nepoch {e} val_loss={v}\n",
        "epoch {e} val_loss={v}epoch {e} val_loss={v}\n\n",
        "val_loss={v}\nval_loss={v}\nval_loss={v}\n",
        "[rank1] epoch {e} val_loss=7.{e}\n[rank0] epoch {e} val_loss={v}\n",
        "rank 0 val_loss={v}\nrank 1 val_loss=7.{e}\n",
        # Of several evaluations in an epoch, the last counts.
        "epoch {e} val_loss=7.{e}\nepoch {e} val_loss={v}\n",
    ],
)
def test_each_epoch_gives_one_report(tmp_path, form):
    assert read(tmp_path, each_epoch(form)) == CURVE
    _, first = follow(each_epoch(form).encode(), "val_loss", seed=0)
    told, _ = follow(each_epoch(form).encode(), "val_loss", seed=1, known=first.choice)
    assert told == CURVE[: len(told)] and len(told) >= 3


@pytest.mark.parametrize(
    ("text", "metric"),
    [
        (each_epoch("Train loss 0.2 acc 0.9 | Val loss 0.4 acc {v}\n"), "val_acc"),
        (each_epoch("Train loss 0.2 acc 0.9 | Val loss 0.4 acc {v}\n"), "acc"),
        (each_epoch("[{e}]\ttraining's l2: 0.1\tvalid_1's l2: {v}\n"), "l2"),
        (each_epoch("epoch {e} accuracy: {v}\n") + "Test set: accuracy: 0.99\n", "accuracy"),
        (each_epoch("accuracy: {v}\n") + "Test set: accuracy: 0.99\n", "accuracy"),
        (each_epoch("accuracy: {v}\n") + "Testing\naccuracy: 0.99\n", "accuracy"),
        (each_epoch("epoch {e} val_loss={v}\n") + "epoch 3 val_loss=0.1\n", "val_loss"),
        (each_epoch("epoch {e} val_loss={v}\n") + "epoch 1 val_loss=0.1\n", "val_loss"),
        (each_epoch("val_loss={v}\n") + "wandb: val_loss 0.1\n", "val_loss"),
        ("Loading validation data...\n" + each_epoch("loss {v}\n"), "loss"),
        ("Namespace(loss=1, lr=0.1)\n" + each_epoch("epoch {e} loss {v}\n"), "loss"),
        (each_epoch("epoch {e} - loss: 7.{e} - val_loss: {v}\n"), "loss"),
        (each_epoch("{{'loss': 7.{e}}}\n{{'eval_loss': {v}}}\n"), "loss"),
        (each_epoch("epoch {e} - acc: 0.9{e} - val_acc: {v}\n"), "accuracy"),
        (each_epoch("epoch {e} - loss: {v}\n") + "val_loss: 7\n", "loss"),
        (each_epoch("epoch {e} - loss: {v} - val_loss: 7\n"), "train_loss"),
    ],
)
def test_the_series_is_the_one_that_the_name_means(tmp_path, text, metric):
    assert read(tmp_path, text, metric) == CURVE


@pytest.mark.parametrize(
    "text",
    [
        "epoch 0 val_loss=0.9\nepoch 1 val_loss=0.8\nepoch 0 val_loss=0.7\nepoch 1 val_loss=0.6\n",
        "warm val_loss=0.9\nwarm val_loss=0.8\nfull val_loss=0.7\nfull val_loss=0.6\n",
        "ep 1 best! val_loss=0.9\nep 2 val_loss=0.8\nep 3 val_loss=0.7\nep 4 best! val_loss=.6",
        "\rep 1 val_loss=0.9\rep 2 val_loss=0.8\rep 3 val_loss=0.7\rep 4 val_loss=0.6\n",
        f"epoch 1 val_loss=0.9\nepoch 2 val_loss=5\n{RESTART}\n"
        "epoch 2 val_loss=0.8\nepoch 3 val_loss=0.7\nepoch 4 val_loss=0.6\n",
    ],
)
def test_phases_and_wordings_that_take_each_others_place_are_one_curve(tmp_path, text):
    assert read(tmp_path, text) == [0.9, 0.8, 0.7, 0.6]


@pytest.mark.parametrize(
    "form",
    [
        "[{e}]\tvalidation_0-loss:7.{e}\tvalidation_1-loss:{v}\n",
        "epoch {e} class 0 loss 7.{e}\nepoch {e} class 1 loss {v}\n",
        "box loss 7.{e} cls loss {v}\n",
        "loss 7.{e} loss {v}\n",
    ],
)
def test_a_name_that_fits_two_series_is_refused_with_names_that_work(tmp_path, form):
    text = each_epoch(form, [0.9, 0.8, 0.7, 0.6])
    with pytest.raises(ValueError, match=r"'loss' fits 2 series.*as in"):
        read(tmp_path, text, "loss")
    curves = [read(tmp_path, text, one.name) for one in survey(saved(tmp_path, text))]
    assert [0.9, 0.8, 0.7, 0.6] in curves and [7.0, 7.1, 7.2, 7.3] in curves


def test_a_closing_test_score_is_read_only_by_its_own_name(tmp_path):
    text = each_epoch("epoch {e} loss {v}\n") + "Test accuracy: 0.9\n"
    with pytest.raises(ValueError, match=r"no metric 'accuracy'.*'test accuracy'"):
        read(tmp_path, text, "accuracy")
    assert read(tmp_path, text, "test_accuracy") == [0.9]


@pytest.mark.parametrize(
    ("printed", "value"),
    [
        ("1,234.56", 1234.56),
        ("0,31", 0.31),
        ("\N{MINUS SIGN}0.5", -0.5),
        ("1E-3", 0.001),
        ("91.2%", 91.2),
        ("9812/10000 (98%)", 98.12),
        ("0.3 (0.01)", 0.3),
        ("inf", math.inf),
    ],
)
def test_numbers_as_they_are_printed(tmp_path, printed, value):
    assert read(tmp_path, f"val_ppl={printed}\nval_ppl: info\n", "val_ppl") == [value]


def test_a_bar_that_shows_an_epochs_value_during_the_next_and_one_from_before_training(tmp_path):
    frame = "\r\x1b[2KEpoch {}/2 ━━ {}/9 0:00:00 • 0:00:01 44.3it/s v_num: 0.000 val_loss: {}"
    shown = [(0, 0, 7), (1, 0, 0.9), (1, 9, 0.9), (2, 0, 0.8), (2, 9, 0.8), (2, 9, 0.7)]
    text = "".join(frame.format(*values) for values in shown) + "\n"
    assert follow(text.encode(), "val_loss", seed=0)[1].values == [0.9, 0.8, 0.7]


def test_nan_is_a_report(tmp_path):
    values = read(tmp_path, "val_loss=1\nval_loss=2\nval_loss=-nan\nval_loss=nan")
    assert len(values) == 4 and math.isnan(values[3])


def test_steps_are_the_scripts_own_and_the_metric_has_a_default():
    curves = read_curves(FOLDER / "nanogpt.txt")
    assert (curves.metric, curves.direction) == ("val loss", "minimize")
    assert list(curves[0].steps) == [0, 100, 200, 300, 400]


@pytest.mark.parametrize(
    "text",
    [
        "epoch,val_loss\n1,0.5\n2,0.4\n",
        '{"step": 1, "val_loss": 0.5}\n{"step": 2, "val_loss": 0.4}',
    ],
)
def test_a_table_that_is_called_a_log_is_still_a_table(tmp_path, text):
    curves = read_curves(saved(tmp_path, text), "val_loss")
    assert list(curves[0].values) == [0.5, 0.4] and curves.first_line is None


@pytest.mark.parametrize(
    "piece",
    [
        lambda n: b"x" * 2**16,
        lambda n: b"iter %d: grad_norm 0.5\n" % n * 2000,
        lambda n: b"".join(b"step %d: train loss 0.%d\n" % (n * 20 + i, i) for i in range(20)),
        lambda n: b"".join(b"%s train loss 1\n" % _letters(n * 20 + i) for i in range(20)),
    ],
    ids=["no line end", "chatter", "another series", "ever new wording"],
)
def test_endless_output_takes_bounded_memory(monkeypatch, piece):
    monkeypatch.setattr(output_module, "MOST_MENTIONS", 500)
    output = PrintedOutput(Metric("loss"))
    tracemalloc.start()
    for number in range(300):
        output.feed(piece(number))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    output.feed(b"\nval loss 0.5\nval loss 0.4\n")
    assert peak < 3 * 2**20 and read_curve(output, ended=True).values == [0.5, 0.4]


def test_a_metric_that_is_printed_too_often_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(output_module, "MOST_MENTIONS", 500)
    with pytest.raises(ValueError, match="past the limit"):
        read(tmp_path, each_epoch("step {e} val_loss={v}\n", range(2000)))


PIECES = [
    "val",
    "loss",
    "epoch",
    "Test:",
    "1",
    "0.5",
    "1,2",
    "3/4",
    "nan",
    "1e999",
    "[",
    "]",
    "(",
    ")",
]
PIECES += [
    "|",
    ":",
    "=",
    "%",
    ".",
    "-",
    " ",
    " ",
    "  ",
    "\t",
    "\n",
    "\n",
    "\r",
    "\x1b[A",
    "²",
    RESTART,
]


@settings(max_examples=300, deadline=None, derandomize=True)
@given(st.lists(st.sampled_from(PIECES), max_size=40), st.integers(1, 4))
def test_any_text_gives_a_curve_or_a_refusal(tmp_path_factory, pieces, times):
    path = tmp_path_factory.getbasetemp() / "output.log"
    path.write_text("".join(pieces) * times + "\n", encoding="utf-8")
    for one in survey(path):
        assert len(read_curves(path, one.name)[0]) == one.n_reports


def test_every_word_for_held_out_data_is_seen_by_the_quick_look_at_a_line():
    for word, split in SPLITS.items():
        assert split not in SPLIT_HINTS or any(hint in word for hint in SPLIT_HINTS[split])


def _letters(number):
    return bytes(ord("a") + int(digit) for digit in str(number))


@pytest.mark.parametrize("name", ["fastai.txt", "xgboost.txt"])
def test_a_byte_order_mark_changes_nothing(tmp_path, name):
    data, metric, values = TRAINERS[name]
    curve = read_curves(saved(tmp_path, b"\xef\xbb\xbf" + data), metric)[0]
    assert (list(curve.steps), list(curve.values)) == ([0, 1, 2, 3, 4], values)


@pytest.mark.parametrize("name", ["run.log", "output.log"])
def test_the_refusal_of_a_log_in_utf_16_names_the_cause(tmp_path, name):
    (tmp_path / name).write_text(each_epoch("epoch {e} val_loss {v}\n"), encoding="utf-16")
    with pytest.raises(ValueError, match="not UTF-8"):
        read_curves(tmp_path / name, "val_loss")
