"""A trial's reports, from the files that its script's logger writes."""

from __future__ import annotations

import json
import os
import re
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from lc_pruners.readers.columns import plain
from lc_pruners.readers.printed.words import VALIDATION, split_of, split_word, words_of
from lc_pruners.readers.resumed import kept_before_resuming
from lc_pruners.readers.sources import read_curves

# In the order in which they are preferred, where a script writes several.
KINDS = {
    "table": re.compile(r".*\.(csv|jsonl)|scalars\.json"),
    "W&B": re.compile(r".*\.wandb"),
    "TensorBoard": re.compile(r".*tfevents.*"),
    "transformers": re.compile(r"trainer_state\.json"),
    "MLflow": re.compile(r"mlflow\.db"),
}
# In a trial's folder, the logs that were in `--logs` before it began.
OTHERS_LOGS = "logs-before.json"
# Looking at the files takes at most this share of the time.
EFFORT, SHORTEST_PAUSE = 0.2, 0.1
HEAD = 2**20


class LoggedCurve(NamedTuple):
    values: list[float]
    steps: list[float]
    path: Path

    @property
    def split(self) -> str | None:
        """What the file's name says, as "val.csv" does."""
        return split_of(split_word(words_of(self.path.stem)))


class LogFiles:
    """Watches a folder. A script that was started again may have left several files of one kind.

    Attributes:
        error: Why the latest file that was looked at gave no reports.
    """

    def __init__(self, metric: str, folder: Path, shared: Path | None) -> None:
        self._metric, self._root = metric, shared or folder
        self._others = self._others_logs(folder) if shared else set()
        self._versions: dict[Path, tuple[int, int]] = {}
        self._curves: dict[str, dict[Path, LoggedCurve]] = {kind: {} for kind in KINDS}
        self._look_at = 0.0
        self.error = ""

    @property
    def has_files(self) -> bool:
        return bool(self._versions)

    @property
    def has_wandb(self) -> bool:
        return any(_kind_of(path.name) == "W&B" for path in self._versions)

    def curve(self, ended: bool, split: str | None = None) -> LoggedCurve | None:
        """With a `split`, only files that are named after it are read."""
        began = time.monotonic()
        if ended or began >= self._look_at:
            self._look()
            self._look_at = began + max(SHORTEST_PAUSE, (time.monotonic() - began) / EFFORT)
        joined = []
        for kind, by_path in self._curves.items():
            curves = [curve for curve in by_path.values() if split in (None, curve.split)]
            if curves:
                joined.append(_joined(kind, curves))
        return max(joined, key=lambda curve: len(curve.values), default=None)

    def _others_logs(self, folder: Path) -> set[str]:
        with suppress(FileNotFoundError, ValueError):
            return set(json.loads((folder / OTHERS_LOGS).read_text()))
        names = [str(path) for path in _log_paths(self._root)]
        (folder / OTHERS_LOGS).write_text(json.dumps(names))
        return set(names)

    def _look(self) -> None:
        changed = {}
        for path in _log_paths(self._root):
            with suppress(OSError):  # Checkpoints come and go.
                stat = path.stat()
                version = stat.st_mtime_ns, stat.st_size
                if str(path) not in self._others and self._versions.get(path) != version:
                    self._versions[path] = changed[path] = version
        for path in sorted(changed, key=changed.__getitem__):
            try:
                self._read(path)
            except (ValueError, OSError, ImportError) as error:
                self.error = str(error)

    def _read(self, path: Path) -> None:
        kind = _kind_of(path.name)
        assert kind
        if kind == "TensorBoard":
            # Keras and `add_scalars` give each split a folder, and the reader joins them.
            is_split = split_word(words_of(path.parent.name)) and path.parent != self._root
            path = path.parents[1] if is_split and len(words_of(path.parent.name)) < 3 else path
        if kind == "table" and not self._is_named_in(path):
            raise ValueError(f"{path} has no {self._metric}.")
        curve = read_curves(path, self._metric)[-1]
        self._curves[kind][path] = LoggedCurve(curve.values.tolist(), curve.steps.tolist(), path)

    def _is_named_in(self, path: Path) -> bool:
        """`read_curves` takes a table's only column of numbers for any metric."""
        with path.open(errors="replace") as file:
            head = plain(file.read(HEAD))
        return all(word in head for word in plain(self._metric).split("_"))


def _log_paths(root: Path) -> list[Path]:
    paths = []
    for folder, _, names in os.walk(root):
        paths += [Path(folder, name) for name in names if _kind_of(name)]
    return paths


def _kind_of(name: str) -> str | None:
    for kind, pattern in KINDS.items():
        if pattern.fullmatch(name):
            return kind
    return None


def _joined(kind: str, curves: list[LoggedCurve]) -> LoggedCurve:
    """Each later file carries on the earlier ones. "val.csv" goes before "train.csv"."""
    validated = [curve for curve in curves if curve.split == VALIDATION]
    first, *others = validated or curves
    values, steps = first.values, first.steps
    for later in others:
        # A resumed run of W&B's counts its rows from 0 again, as one that starts over does.
        if kind == "W&B" and later.steps[0] <= steps[0]:
            kept = kept_before_resuming(values, later.values[0])
        else:
            kept = kept_before_resuming(values, later.values[0], steps, later.steps[0])
        values, steps = values[:kept] + later.values, steps[:kept] + later.steps
    return LoggedCurve(values, steps, first.path)
