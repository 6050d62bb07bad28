"""A lock between processes, on any machine that sees the folder, which outlives no holder."""

from __future__ import annotations

import fcntl
import json
import os
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from lc_pruners.tune.owner import Owner, this_process

LONGEST_PAUSE = 0.05


class FileLock:
    """A file that only one process can create. Not every shared file system has other locks.

    Optuna's own locks work in this way too, but do not know their holder, so a killed process
    holds up all others for half a minute, or in older versions for ever.

    Args:
        patience: The seconds after which a holder on another machine is taken to be dead.
    """

    def __init__(self, path: Path, patience: float) -> None:
        self._path, self._patience = path, patience
        self._among_threads = threading.Lock()

    def acquire(self) -> bool:
        self._among_threads.acquire()
        try:
            self._wait_for_file()
        except BaseException:
            self._among_threads.release()
            raise
        return True

    def release(self) -> None:
        try:
            self._path.unlink(missing_ok=True)
        finally:
            self._among_threads.release()

    def __enter__(self) -> None:
        self.acquire()

    def __exit__(self, *_: object) -> None:
        self.release()

    def _wait_for_file(self) -> None:
        pause, holding, since = 0.001, None, time.monotonic()
        while not self._create():
            with suppress(FileNotFoundError), self._path.open("rb") as file:
                stat = os.fstat(file.fileno())
                if holding != (stat.st_ino, stat.st_mtime_ns):
                    holding, since = (stat.st_ino, stat.st_mtime_ns), time.monotonic()
                if time.monotonic() - since > self._patience or _holder_has_died(file):
                    self._break(file)
            time.sleep(pause)
            pause = min(2 * pause, LONGEST_PAUSE)

    def _create(self) -> bool:
        try:
            descriptor = os.open(self._path, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o666)
        except FileExistsError:
            return False
        with suppress(OSError):  # On a full disk the lock still works, without its holder's name.
            os.write(descriptor, json.dumps(this_process()).encode())
        os.close(descriptor)
        return True

    def _break(self, file: BinaryIO) -> None:
        """Another waiter may have broken it already, and then holds a new file of the same name."""
        with suppress(OSError):
            fcntl.flock(file, fcntl.LOCK_EX)
        if os.path.samestat(os.fstat(file.fileno()), self._path.stat()):
            self._path.unlink()


def _holder_has_died(file: BinaryIO) -> bool:
    try:
        return Owner(*json.loads(file.read(1000))).has_died()
    except (ValueError, TypeError):
        return False
