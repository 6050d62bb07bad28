"""A live page for the program that runs a search. Another process draws it, so no stop waits."""

from __future__ import annotations

import json
import os
import signal
import subprocess
import sys
import threading
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, replace
from pathlib import Path

from lc_pruners.analysis.notes import Notes, Winner, write_notes
from lc_pruners.analysis.page import stop_reloading
from lc_pruners.analysis.watch import LEAST_WAIT, Watcher
from lc_pruners.readers.choices import Wanted

PAGE = "report.html"
NICENESS = 10
# Seconds for the process to remove its half-written files, before it is killed.
GRACE = 2.0


class BackgroundPage:
    """Call `start` as the search begins, and `finish` however it ends.

    Args:
        folder: The search's own. The page and the notes go into it.
        storage: A URL or an absolute path, if the folder does not say where the study is.
        study: Its name there.
    """

    def __init__(self, folder: Path, storage: str | None = None, study: str | None = None) -> None:
        self.folder = folder.resolve()
        self.path = self.folder / PAGE
        self._storage, self._study = storage, study
        self._notes = Notes()
        self._process: subprocess.Popen[bytes] | None = None

    def start(self, notes: Notes) -> None:
        """It returns at once. If no process can be started, there is only the final page."""
        self._notes = notes
        order = {"page": [str(self.folder), self._storage, self._study], "notes": asdict(notes)}
        # It finds the modules that this process does, and none in the user's current folder.
        search_path = os.pathsep.join(map(os.path.abspath, sys.path))
        with suppress(OSError), _for_the_owner():
            write_notes(self.folder, notes)
            # A pipe keeps a password out of the list of processes, and closes if this one is
            # killed. The process is in a session of its own, so Ctrl-C does not reach it.
            self._process = subprocess.Popen(
                [sys.executable, "-m", __name__],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                bufsize=0,
                start_new_session=True,
                cwd=self.folder,
                env=os.environ | {"PYTHONPATH": search_path, "OMP_NUM_THREADS": "1"},
            )
            assert self._process.stdin
            self._process.stdin.write(json.dumps(order).encode() + b"\n")

    def finish(self, winner: Winner | None = None, goes_on_elsewhere: bool = False) -> Path:
        """End the process, and write the page that no longer reloads."""
        if self._process:
            _end(self._process)
            self._process = None
        ended = None if goes_on_elsewhere else time.time()
        notes = replace(self._notes, ended=ended, winner=winner)
        with _for_the_owner():
            write_notes(self.folder, notes)
            self.watcher(notes).finish()
        return self.path

    def watcher(self, notes: Notes) -> Watcher:
        source, wanted = self._storage or self.folder, Wanted(study=self._study)
        return Watcher(source, wanted, self.path, name=self.folder.name, notes=notes)


@contextmanager
def _for_the_owner() -> Iterator[None]:
    """New files, and those of new processes, are private. They show the winner's command."""
    before = os.umask(0o077)
    try:
        yield
    finally:
        os.umask(before)


def _end(process: subprocess.Popen[bytes]) -> None:
    process.terminate()
    try:
        process.wait(GRACE)
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()
    assert process.stdin
    process.stdin.close()


def main() -> None:
    warnings.simplefilter("ignore")
    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit())
    order = json.loads(sys.stdin.readline())
    folder, storage, study = order["page"]
    page, notes = BackgroundPage(Path(folder), storage, study), Notes(**order["notes"])
    watcher, orphaned = page.watcher(notes), threading.Event()
    threading.Thread(target=_wait_for_parent, args=[orphaned], daemon=True).start()
    try:
        _lower_priority(watcher, orphaned)
        watcher.run(orphaned)
        page.watcher(replace(notes, ended=time.time())).finish()
    except Exception as error:
        print(
            f"lc-pruners: the page is not updated until the search ends. {error}", file=sys.stderr
        )
        stop_reloading(page.path)


def _wait_for_parent(orphaned: threading.Event) -> None:
    while os.read(sys.stdin.fileno(), 1024):
        pass
    orphaned.set()


def _lower_priority(watcher: Watcher, orphaned: threading.Event) -> None:
    """But not with a database. Reading SQLite locks it, and a starved reader would hold it long."""
    watcher.refresh(time.time())
    while watcher.trials is None and not orphaned.wait(LEAST_WAIT):
        watcher.refresh(time.time())
    if watcher.trials and not watcher.trials.curves.from_database and hasattr(os, "nice"):
        os.nice(NICENESS)


if __name__ == "__main__":
    main()
