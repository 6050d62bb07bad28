"""What trials leave in their folders, and `--keep`, which bounds it."""

from __future__ import annotations

import os
import threading
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from optuna.trial import FrozenTrial

from lc_pruners.readers.printed.log_file import OUTPUT
from lc_pruners.tune.records import CONFIRMS, Records, Snapshot

LARGE = 10**6
# In a trial's folder, the names of the files that `--keep` has deleted.
DELETED = "deleted.txt"


def files_in(folder: Path) -> dict[Path, int]:
    """With their sizes. Links are not followed, since what they lead to is not the trial's."""
    sizes = {}
    for parent, _, names in os.walk(folder):
        for name in names:
            path = Path(parent, name)
            with suppress(OSError):
                if not path.is_symlink():
                    sizes[path] = path.stat().st_size
    return sizes


class Cleaner:
    def __init__(self, records: Records, keep: int) -> None:
        self._records, self._keep = records, keep
        self._cleaned: set[int] = set()
        self._lock = threading.Lock()

    def clean(self, spared: Collection[int]) -> None:
        """Of all but the best trials, those that may yet run again, and those that are `spared`."""
        with self._lock:
            study = self._records.now()
            needed = [*study.finished[: self._keep], *_best_repeats(study), *study.interrupted]
            needed += [t for t in study.trials if t.number in spared or not t.state.is_finished()]
            # A retry shares its folder with the trials that it carries on.
            kept = {self._records.folder_of(trial) for trial in needed}
            for trial in study.trials:
                folder = self._records.folder_of(trial)
                if folder and folder not in kept and trial.number not in self._cleaned:
                    _delete_large_files(folder)
                    self._cleaned.add(trial.number)


def _best_repeats(study: Snapshot) -> list[FrozenTrial]:
    """One of each configuration. The winner has the best mean, and perhaps not the best score."""
    best: dict[int, FrozenTrial] = {}
    for trial in study.finished:
        if CONFIRMS in trial.user_attrs:
            best.setdefault(trial.user_attrs[CONFIRMS], trial)
    return list(best.values())


def _delete_large_files(folder: Path) -> None:
    if folder.is_symlink():
        return
    deleted = []
    for path, size in files_in(folder).items():
        if size >= LARGE and path != folder / OUTPUT:
            with suppress(OSError):
                path.unlink()
                deleted.append(f"{path.relative_to(folder)}\n")
    if deleted:
        with suppress(OSError), (folder / DELETED).open("a", errors="replace") as file:
            file.writelines(deleted)
