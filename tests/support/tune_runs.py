"""Runs `lc-pruners tune` on small shell scripts, in this process or in one of its own."""

import logging
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import optuna
import psutil
import pytest
from optuna.storages.journal import JournalFileBackend, JournalStorage

from lc_pruners.cli import main
from lc_pruners.tune import halt

OUT = Path("lc-pruners-tune")
TUNE = ["tune", "--metric", "val_loss", "--param", "x=0.0..1.0"]
SCRIPT = ["--", "sh", "train.sh", "{x}", "{dir}"]
# `curve A B` prints the reports of epochs A to B. The lowest x is the best. They come in one
# write, so that a slow machine does not see half of them and stop the trial.
FUNCTIONS = """x=$1 dir=$2
curve() {
    awk -v x="$x" -v a="$1" -v b="$2" \\
        'BEGIN { for (e = a; e <= b; e++) printf "epoch %d val_loss=%.4f\\n", e, x + 1 / e }' |
        at_once
}
at_once() { printf '%s\\n' "$(cat)"; }
await() { until [ -e "$1" ]; do sleep 0.05; done; }
"""
# Far longer than any test should take, and so no assumption about the machine's speed.
PATIENCE = 180


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    """With a script that finishes at once, and no wait for a batch system's signal."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(halt, "SIGNAL_LAG", 0.0)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    write_script("curve 1 8")
    verbosity = optuna.logging.get_verbosity()
    yield
    optuna.logging.set_verbosity(verbosity)
    logging.getLogger("optuna.study._optimize").setLevel(logging.NOTSET)


def write_script(body):
    Path("train.sh").write_text(f"{FUNCTIONS}{body}\n")


def expected_curve(x, epochs=8):
    return pytest.approx([x + 1 / epoch for epoch in range(1, epochs + 1)], abs=1e-4)


def guesses(*values):
    return [f"--guess=x={value}" for value in values]


def fails(capsys, *words):
    """What a command that exits with 1 printed on stderr."""
    capsys.readouterr()
    assert main(list(map(str, words))) == 1
    return capsys.readouterr().err


def study_in(folder=OUT):
    """Through plain Optuna."""
    storage = JournalStorage(JournalFileBackend(str(Path(folder, "study.journal").resolve())))
    return optuna.load_study(study_name=None, storage=storage)


def trials(folder=OUT):
    return study_in(folder).trials


def states(folder=OUT):
    return [trial.state.name for trial in trials(folder)]


def curve_of(trial):
    return [value for _, value in sorted(trial.intermediate_values.items())]


def start(*words, setup="halt.SIGNAL_LAG = 0", **options):
    """In a process of its own. `setup` is Python that runs first."""
    code = (
        "import socket; from lc_pruners.cli import main; from lc_pruners.tune import halt, liveness"
        f"\n{setup}\nraise SystemExit(main())"
    )
    return subprocess.Popen([sys.executable, "-c", code, *map(str, words)], **options)


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def has_reports(count, folder=OUT):
    def condition():
        with suppress(OSError, ValueError, KeyError, IndexError):
            return len(trials(folder)[-1].intermediate_values) >= count

    return lambda: Path(folder, "tune.json").exists() and condition()


def survivors():
    """Of the processes whose ids the script has written to the file `pids`."""
    alive = []
    for pid in map(int, Path("pids").read_text().split()):
        with suppress(psutil.NoSuchProcess):
            if psutil.Process(pid).status() != psutil.STATUS_ZOMBIE:
                alive.append(pid)
    return alive


def pasted_command(out):
    return out.partition("it again:\n\n")[2].partition("\n")[0]
