"""A script's processes, and the lock and the journal that copies of the command share."""

import json
import secrets
import subprocess
import sys
import threading
from contextlib import contextmanager
from pathlib import Path

import optuna
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from optuna.storages.journal import JournalFileBackend, JournalStorage
from tune_runs import own_folder as own_folder
from tune_runs import survivors, wait_until

from lc_pruners.tune.journal import open_journal
from lc_pruners.tune.lock import FileLock
from lc_pruners.tune.owner import this_process
from lc_pruners.tune.process import Guard, ScriptProcess

LOG = Path("log")


@contextmanager
def running(*words, grace=600):
    guard = Guard(grace)
    process = ScriptProcess(words, {}, LOG, secrets.token_hex(), guard)
    try:
        yield process
    finally:
        process.end(grace)
        guard.close()


def printed(process, text):
    return lambda: list(process.burst(0.05)) is not None and LOG.read_bytes() == text


@pytest.mark.parametrize(
    "words",
    [
        [sys.executable, "-Sc", "import time; print('ready'); time.sleep(600)"],
        ["awk", 'BEGIN { print "ready"; while (1) {} }'],
    ],
)
def test_output_does_not_sit_in_a_buffer(words):
    with running(*words) as process:
        wait_until(printed(process, b"ready\n"))


def test_a_stop_is_polite_first():
    script = "trap 'echo saved; exit' TERM; sleep 600 & echo ready; wait"
    with running("sh", "-c", script) as process:
        wait_until(printed(process, b"ready\n"))
    assert LOG.read_text() == "ready\nsaved\n"


def test_a_stop_ends_by_force_what_has_left_the_session_or_lost_the_environment():
    leave = "import os, time; os.setsid(); print('ready'); time.sleep(600)"
    script = (
        "trap '' TERM; env -i sleep 600 & echo $! $$ > pids\n"
        f'sh -c \'echo $$ >> pids; exec "$@"\' - {sys.executable} -Sc "{leave}"'
    )
    with running("sh", "-c", script, grace=0.1) as process:
        wait_until(printed(process, b"ready\n"))
        assert len(survivors()) == 3
    assert not survivors()


def test_a_child_that_prints_for_ever_ends_with_its_script():
    with running("sh", "-c", "yes & echo $! > pids") as process:
        wait_until(lambda: list(process.burst(0.05)) is not None and process.exit_code == 0)
    assert not survivors()


def test_if_the_command_dies_the_guard_ends_the_script_and_logs_its_last_words():
    script = "trap 'echo saved; exit' TERM; sleep 600 & echo $! $$ > pids; echo ready; wait"
    guard = Guard(grace=600)
    process = ScriptProcess(["sh", "-c", script], {}, LOG, secrets.token_hex(), guard)
    wait_until(printed(process, b"ready\n"))
    guard.close()  # To the guard, this is what the command's death looks like.
    assert not survivors() and LOG.read_text() == "ready\nsaved\n"
    process.end(0)


def test_a_lock_whose_holder_has_died_is_taken_at_once():
    with subprocess.Popen(["true"]) as dead:
        Path("lock").write_text(json.dumps(this_process()._replace(pid=dead.pid)))
    with FileLock(Path("lock"), patience=1e9):
        assert json.loads(Path("lock").read_text()) == list(this_process())
    assert not Path("lock").exists()


@pytest.mark.parametrize("holder", ["", '["node-7", 1, 0]'])
def test_a_lock_of_an_unknown_holder_is_taken_after_a_while(holder):
    Path("lock").write_text(holder)
    with FileLock(Path("lock"), patience=0.1):
        assert Path("lock").read_text() != holder


def test_a_lock_has_one_holder_at_a_time():
    def count():
        lock = FileLock(Path("lock"), patience=1e9)
        for _ in range(30):
            with lock:
                Path("count").write_text(str(int(Path("count").read_text()) + 1))

    Path("count").write_text("0")
    threads = [threading.Thread(target=count) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert Path("count").read_text() == "120"


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.lists(st.floats(0, 1), min_size=3, max_size=3))
def test_a_journal_that_is_torn_anywhere_between_writes_stays_whole(tmp_path_factory, shares):
    path = tmp_path_factory.mktemp("torn") / "journal"
    study = optuna.create_study(storage=open_journal(path), study_name="study")
    for value, share in enumerate(shares):
        trial = study.ask()
        line = path.read_bytes().splitlines()[-1]
        with path.open("ab") as file:
            file.write(line[: int(share * (len(line) - 1))])
        study.tell(trial, value)
    plain = optuna.load_study(
        study_name="study", storage=JournalStorage(JournalFileBackend(str(path)))
    )
    assert [trial.value for trial in plain.trials] == [0, 1, 2]
