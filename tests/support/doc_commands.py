"""Reads the commands in a page's `sh` blocks, and makes the project that they speak of."""

import re
import shlex
from pathlib import Path
from typing import NamedTuple

import optuna
from optuna.distributions import FloatDistribution

# It takes any arguments, and prints each metric that the docs tune.
TRAIN = """import sys, zlib

floor = zlib.crc32(" ".join(sys.argv).encode()) % 100 / 1000
for epoch in range(1, 9):
    loss = floor + 1 / epoch
    print(f"epoch {epoch} {METRIC}={loss:.4f}")
"""
METRICS = {"train.py": "val_loss", "run.py": "eval_loss", "app.py": "val/loss"}
CONFIG = "optim: {lr: 0.01}\nout_dir: out\n"
SWEEP = """program: train.py
method: bayes
metric: {name: val_loss, goal: minimize}
parameters:
  lr: {min: 0.001, max: 0.1}
"""
RATES = 0.03, 0.1, 0.003, 0.2, 0.01, 0.06, 0.001, 0.05


class Command(NamedTuple):
    """`output` is the file that it is sent to. `excused` is whether it says what it needs."""

    words: list[str]
    output: str | None
    excused: bool


def blocks_of(page):
    """The line, the language and the text of each fenced block."""
    text = page.read_text(encoding="utf-8")
    for block in re.finditer(r"^ *```(\w*)\n(.*?)^ *```$", text, re.MULTILINE | re.DOTALL):
        yield text.count("\n", 0, block.start()) + 1, block[1], block[2]


def commands_in(block):
    """A comment with "needs" in it excuses its own line, or from a line of its own all below."""
    rest_excused = False
    for line in block.replace("\\\n", " ").splitlines():
        has_mark = bool(re.search(r"(^|\s)#.*\bneeds\b", line, re.IGNORECASE))
        words = shlex.split(line, comments=True)
        if not words:
            rest_excused = rest_excused or has_mark
            continue
        output = None
        if ">" in words:
            words, output = words[: words.index(">")], words[words.index(">") + 1]
        yield Command(words, output, rest_excused or has_mark or "--gpus" in words)


def write_project(job):
    """In the current folder. `job` is the text of `my_job.py`."""
    for name, metric in METRICS.items():
        Path(name).write_text(f"METRIC = {metric!r}\n{TRAIN}")
    Path("config.yaml").write_text(CONFIG)
    Path("sweep.yaml").write_text(SWEEP)
    Path("my_job.py").write_text(job, encoding="utf-8")
    curves = [[0.1 + 1 / (1 + 9 * rate * epoch) for epoch in range(20)] for rate in RATES]
    _write_study(curves)
    _write_table(curves)
    curves[-1] = curves[-1][:10]
    _write_lightning_logs(curves)


def _write_study(curves):
    study = optuna.create_study(storage="sqlite:///study.db")
    for rate, curve in zip(RATES, curves, strict=True):
        trial = optuna.create_trial(
            params={"lr": rate},
            distributions={"lr": FloatDistribution(1e-3, 1, log=True)},
            intermediate_values=dict(enumerate(curve)),
            value=curve[-1],
        )
        study.add_trial(trial)


def _write_table(curves):
    rows = ["trial,step,val_loss,params_lr"]
    for number, curve in enumerate(curves):
        rows += [f"{number},{epoch},{loss},{RATES[number]}" for epoch, loss in enumerate(curve)]
    Path("my_runs.csv").write_text("\n".join(rows) + "\n")


def _write_lightning_logs(curves):
    for number, curve in enumerate(curves):
        folder = Path("runs", f"exp{number}", "version_0")
        folder.mkdir(parents=True)
        (folder / "hparams.yaml").write_text(f"lr: {RATES[number]}\n")
        rows = [f"{epoch},{epoch},{loss}\n" for epoch, loss in enumerate(curve)]
        (folder / "metrics.csv").write_text("epoch,step,val_loss\n" + "".join(rows))
