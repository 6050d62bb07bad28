"""Optuna's journal file, kept readable after a write that was cut short.

A fragment is overwritten with spaces. That needs no room on a full disk, leaves every record where
other processes know it to be, and gives a file that plain Optuna reads.
"""

from __future__ import annotations

import os
from pathlib import Path

from optuna.storages.journal import JournalFileBackend, JournalStorage

from lc_pruners.readers.optuna_journal import CREATE_TRIAL
from lc_pruners.readers.torn_journal import whole_record
from lc_pruners.tune.lock import FileLock
from lc_pruners.tune.private_files import open_private

# A write takes milliseconds. This is well under the time after which a trial is taken to be dead.
PATIENCE = 20.0
BLOCK = 2**16
OPENING = b'{"op_code"'


def open_journal(path: Path) -> JournalStorage:
    open_private(path, "ab").close()
    with path.open("rb") as file:
        head = file.read(BLOCK).lstrip(b" \0")
    if not OPENING.startswith(head[: len(OPENING)]):
        raise ValueError(f"{path} is not a journal of Optuna's. A SQLite file must end in .db.")
    lock = _MendingLock(path)
    with lock:
        _mend_middle(path)
    return JournalStorage(JournalFileBackend(str(path), lock))  # type: ignore[arg-type]


class _MendingLock(FileLock):
    """Whoever is about to write first clears away what a failed write has left."""

    def __init__(self, journal: Path) -> None:
        super().__init__(journal.with_name(journal.name + ".lock"), PATIENCE)
        self._journal = journal

    def acquire(self) -> bool:
        super().acquire()
        try:
            _mend_end(self._journal)
        except BaseException:
            self.release()
            raise
        return True


def _mend_end(path: Path) -> None:
    with path.open("r+b") as file:
        end = file.seek(0, os.SEEK_END)
        file.seek(max(0, end - 1))
        if file.read(1) in (b"", b"\n"):
            return
        start, tail = end, b""
        while start and b"\n" not in tail:
            start = max(0, start - BLOCK)
            file.seek(start)
            tail = file.read()
        fragment = tail.rpartition(b"\n")[2]
        offset, record = whole_record(fragment)
        file.seek(end - len(fragment))
        file.write(b" " * offset)
        if record is not None:  # It lacks only its line end.
            file.seek(end)
            file.write(b"\n")


def _mend_middle(path: Path) -> None:
    """Other programs append to a fragment, which is then no longer at the end."""
    fragments, first_damaged, n_trials, position = [], 0, 0, 0
    with path.open("r+b") as file:
        for number, line in enumerate(file, 1):
            offset, record = whole_record(line)
            if line[:offset].strip(b" "):
                fragments.append((position, offset))
                first_damaged = first_damaged or number
            position += len(line)
            if record is None:
                continue
            if record.get("op_code") == CREATE_TRIAL:
                n_trials += 1
            if fragments and record.get("trial_id", -1) >= n_trials:
                raise ValueError(
                    f"Line {first_damaged} of {path} is damaged, and later lines depend on it. "
                    "Give another --out, with this study as its --history."
                )
        for position, length in fragments:
            file.seek(position)
            file.write(b" " * length)
