"""Helpers for the tests of pages that are drawn while a search runs."""

import time

import optuna
from cli_runs import Page
from scripted import new_study


def journal_study(path, **arguments):
    backend = optuna.storages.journal.JournalFileBackend(str(path))
    return new_study(storage=optuna.storages.JournalStorage(backend), **arguments)


def text_of(path):
    return " ".join(" ".join(Page(path).texts).split())


def reloads(path):
    return 'http-equiv="refresh"' in path.read_text(encoding="utf-8")


def wait_for(condition, seconds=300):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "It did not happen."
        time.sleep(0.05)


def write_run(folder, name, values):
    """As Lightning's CSVLogger does. It never says whether a run has ended."""
    (folder / name).mkdir(parents=True, exist_ok=True)
    rows = [f"{step},{step},{value}\n" for step, value in enumerate(values)]
    (folder / name / "metrics.csv").write_text("epoch,step,val_loss\n" + "".join(rows))
