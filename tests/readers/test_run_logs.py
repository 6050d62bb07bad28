"""One run's log, as trainers write it: which metric is read, along what, and what is left out."""

import json
import math

import numpy as np
import pytest
from sources import refusal, reports

from lc_pruners import read_curves
from lc_pruners.readers import limits

LFS = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 12345\n"


@pytest.fixture
def saved(tmp_path):
    def save(text, name="log.csv"):
        (path := tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode())
        return path

    return save


@pytest.mark.parametrize(
    ("names", "metric", "direction"),
    [
        ("val_loss", "val_loss", "minimize"),
        *(
            (name, name, "maximize")
            for name in (
                *("rollout/ep_rew_mean", "metrics/mAP50(B)", "metrics/mAP50-95(M)", "val_dice"),
                *("accuracy/top1", "auc_roc", "f1_macro", "val/mIoU", "charts/episodic_return"),
            )
        ),
        ("loss_dice", "loss_dice", "minimize"),
        ("top1_error", "top1_error", "minimize"),
        ("train/loss,rollout/ep_len_mean,rollout/ep_rew_mean", "rollout/ep_rew_mean", "maximize"),
        ("rollout/ep_rew_mean,eval/mean_reward,train/loss", "eval/mean_reward", "maximize"),
        ("eval/loss,eval_loss,train/loss", "eval/loss", "minimize"),
        ("loss,accuracy/top5,accuracy/top1", "accuracy/top1", "maximize"),
        ("loss,val_loss_step,val_loss_epoch,val_box_loss", "val_loss_epoch", "minimize"),
        ("train_loss,val_precision,val_f1", "val_f1", "maximize"),
        ("loss,validation_0-rmse,validation_1-rmse", "validation_1-rmse", "minimize"),
    ],
)
def test_the_metric_and_its_direction_follow_from_the_names(names, metric, direction, saved):
    cells = ",0.5" * len(names.split(","))
    curves = read_curves(saved(f"epoch,{names}\n1{cells}\n2{cells}\n"))
    assert (len(curves), curves.metric, curves.direction) == (1, metric, direction)


@pytest.mark.parametrize("name", ["score", "loss_scale", "reward_std", "neg_mse", "ep_len_mean"])
def test_other_names_give_no_direction(name, saved):
    assert read_curves(saved(f"epoch,{name}\n1,0.5\n"), name).direction is None


def log_of(values):
    return "epoch,train_loss,val_loss\n" + "\n".join(
        f"{k},0.4,{v}" for k, v in enumerate(values, 1)
    )


@pytest.mark.parametrize(
    ("values", "cut"),
    [
        ("0.62 0.55 0.51 0.48 0", True),
        ("0.62 0.55 0.51 0.48 0.", True),
        ("2.15 1.55 1.05 0.75 0", True),
        ("0.4791 0.4783 0.4772 0.4", True),
        ("3.2e-05 2.1e-05 1.4e-05 1.2", True),
        ("3.2e-05 2.1e-05 1.4e-05 1.2e-", True),
        ("130.5 127.5 125.5 12", True),
        ("-0.51 -0.62 -0.68 -", True),
        ('0.62 0.55 0.51 "0.4', True),
        ("0.62 0.55 0.51 0.48 0.45", False),
        ("0.62 0.58 0.54 0.5", False),
        ("0.521 0.520 0.519 0.104", False),
        ("0.62 0.55 0.51 nan", False),
        ("0.97 0.98 0.99 1", False),
        ("0", False),
    ],
)
def test_a_last_line_with_no_end_is_left_out_if_it_was_cut(values, cut, saved):
    values = values.split()
    curves = read_curves(saved(log_of(values)))
    np.testing.assert_equal(curves[0].values, list(map(float, values[: len(values) - cut])))
    assert [f"row {len(values) + 1}" in line for line in curves.skipped] == [True] * cut


def test_a_last_line_is_compared_with_its_own_run(saved):
    rows = "".join(f"a,{k},{9.75 - k}\nb,{k},0.4{9 - k}\n" for k in range(4))
    for last, length in (("b,4,0", 4), ("b,4,", 4), ("b,4,0.45", 5), ("c,0,2", 4)):
        curves = read_curves(saved(f"run,step,value\n{rows}{last}"))
        assert (len(curves[1]), len(curves)) == (length, 2 + last.startswith("c"))


PROGRESS = """\
time/iterations,rollout/ep_len_mean,rollout/ep_rew_mean,time/fps,time/time_elapsed,\
time/total_timesteps,train/approx_kl,train/loss,train/clip_range,train/n_updates
1,22.5,20.5,900,2,2048,,,,
2,27.5,25.5,700,5,4096,0.01,7.5,0.2,10
"""
MONITOR = (
    '#{"t_start": 1700000000.5, "env_id": "CartPole-v1"}\nr,l,t\r\n9.0,10,0.5\r\n14.0,15,0.75\r\n'
)


def test_an_agents_logs_are_one_run_along_its_timesteps(saved):
    for text, expected, other, steps in (
        (PROGRESS, ("rollout/ep_rew_mean", [2048, 4096], [20.5, 25.5]), "time/iterations", [1, 2]),
        (MONITOR, ("r", [10, 25], [9, 14]), "t", [0.5, 0.75]),
    ):
        curves = read_curves(saved(text))
        assert (reports(curves), curves.direction, curves.skipped) == ([expected], "maximize", [])
        assert read_curves(saved(text), step=other)[0].steps.tolist() == steps


def test_any_column_can_count_the_steps(saved):
    path = saved("Run,Tokens,loss\na,100,3\na,200,2\n")
    assert "--step" in refusal(path) and "'days'" in refusal(path, step="days")
    assert reports(read_curves(path, step="tokens")) == [("a", [100, 200], [3, 2])]
    both = saved("step,epoch,loss\n10,1,3\n20,2,2\n")
    assert reports(read_curves(both, step="epoch")) == [("loss", [1, 2], [3, 2])]


@pytest.mark.parametrize("name", ["scalars.json", "metrics.jsonl", "log.txt"])
def test_json_lines_are_one_run(name, saved):
    rows = []
    for epoch, (loss, top1) in enumerate([(2.5, 40.0), (math.nan, 55.5)], 1):
        rows.append({"lr": 0.1, "loss": loss, "time": 0.3, "epoch": epoch, "step": 50 * epoch})
        rows.append({"accuracy": {"top1": top1, "top5": 90.0}, "time": 0.1, "step": epoch})
    path = saved("".join(f"{json.dumps(row)}\n" for row in rows) + '{"lr": 0.1, "lo', name)
    curves = read_curves(path)
    assert reports(curves) == [("accuracy/top1", [1, 2], [40, 55.5])]
    assert curves.skipped == ["line 5: cut short or damaged"]
    np.testing.assert_equal(
        reports(read_curves(path, "loss")), [("loss", [50, 100], [2.5, math.nan])]
    )
    assert read_curves(path, "loss", step="epoch")[0].steps.tolist() == [1, 2]


@pytest.mark.parametrize(
    "name",
    [
        *("results.csv", "study.db", "mlflow.db", "checkpoint-5/trainer_state.json"),
        *("version_0/metrics.csv", "run/events.out.tfevents.1.host", "trial/result.json"),
    ],
)
def test_a_git_lfs_pointer_is_named(name, saved, tmp_path):
    if "tfevents" in name:
        pytest.importorskip("tensorboardX")
    path = saved(LFS, name)
    if "result.json" in name:
        saved(LFS, "trial/params.json")
    for source in [path] if name in ("results.csv", "study.db") else [path, tmp_path]:
        assert "git lfs pull" in refusal(source) and "damaged" not in refusal(source)


def test_a_huge_document_or_line_is_refused_unread(saved, monkeypatch):
    state = saved('{"log_history": [', "trainer_state.json")
    with state.open("r+b") as file:
        file.truncate(3 * 2**30)
    assert "limit of 256 MiB" in refusal(state) and "limit of 256 MiB" in refusal(state.parent)
    state.unlink()
    monkeypatch.setattr(limits, "MOST_DOCUMENT_BYTES", 2**20)
    assert "limit of 1 MiB" in refusal(saved('{"step": 1}\n' + " " * 2**22, "log.jsonl"))
