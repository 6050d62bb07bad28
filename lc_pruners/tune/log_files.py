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
from lc_pruners.readers.printed.words import TRAINING, VALIDATION, split_of, split_word, words_of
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
CELL_ENDS = re.compile(r'[,;\t|\n"]')
# How logs name a metric that is measured on the validation data. Punctuation does not matter.
TWINS = ("val_{}", "eval_{}", "valid_{}", "validation_{}", "{}_val")


class LoggedCurve(NamedTuple):
    """`split` is what the file's name says, as "val.csv" does, or the series' name adds."""

    values: list[float]
    steps: list[float]
    path: Path
    step_name: str
    split: str | None


class LogFiles:
    """Watches a folder. A script that was started again may have left several files of one kind.

    Args:
        prefers_validation: Whether a metric such as "loss" means "val_loss", where a log has that.

    Attributes:
        error: Why the latest file that was looked at gave no reports.
    """

    def __init__(
        self, metric: str, folder: Path, shared: Path | None, prefers_validation: bool
    ) -> None:
        self._metric, self._root = metric, shared or folder
        self._twins = [form.format(metric) for form in TWINS] if prefers_validation else []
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
        """With a `split`, only files and series that are named after it are read."""
        began = time.monotonic()
        if ended or began >= self._look_at:
            self._look(is_validated=split == VALIDATION)
            self._look_at = began + max(SHORTEST_PAUSE, (time.monotonic() - began) / EFFORT)
        joined = []
        for kind, by_path in self._curves.items():
            curves = [curve for curve in by_path.values() if split in (None, curve.split)]
            if curves:
                joined.append(_joined(kind, curves))
        return max(joined, key=_fullness, default=None)

    def _others_logs(self, folder: Path) -> set[str]:
        with suppress(FileNotFoundError, ValueError):
            return set(json.loads((folder / OTHERS_LOGS).read_text()))
        names = [str(path) for path in _log_paths(self._root)]
        (folder / OTHERS_LOGS).write_text(json.dumps(names))
        return set(names)

    def _look(self, is_validated: bool) -> None:
        changed = {}
        for path in _log_paths(self._root):
            with suppress(OSError):  # Checkpoints come and go.
                stat = path.stat()
                version = stat.st_mtime_ns, stat.st_size
                if str(path) not in self._others and self._versions.get(path) != version:
                    self._versions[path] = changed[path] = version
        for path in sorted(changed, key=changed.__getitem__):
            try:
                self._read(path, is_validated)
            except (ValueError, OSError, ImportError) as error:
                self.error = str(error)

    def _read(self, path: Path, is_validated: bool) -> None:
        kind = _kind_of(path.name)
        assert kind
        if kind == "TensorBoard":
            # Keras and `add_scalars` give each split a folder, and the reader joins them.
            is_split = split_word(words_of(path.parent.name)) and path.parent != self._root
            path = path.parents[1] if is_split and len(words_of(path.parent.name)) < 3 else path
        self._curves[kind][path] = self._twin_in(path, is_validated) or self._own_in(path)

    def _twin_in(self, path: Path, is_validated: bool) -> LoggedCurve | None:
        """One that is logged only once is a closing score, unless earlier trials have read it."""
        for name in self._twins:
            with suppress(ValueError):
                curve = _series_in(path, name, is_guess=True)
                self._twins = [name]
                if is_validated or len(curve.values) > 1:
                    return curve._replace(split=VALIDATION)
        return None

    def _own_in(self, path: Path) -> LoggedCurve:
        """Many trainers log their "train_loss" as "loss"."""
        try:
            return _series_in(path, self._metric)
        except ValueError:
            split, _, rest = plain(self._metric).partition("_")
            if split_of(split) != TRAINING or not rest:
                raise
        curve = _series_in(path, rest, is_guess=True)
        if curve.split not in (None, TRAINING):
            raise ValueError(f"{path} has no {self._metric}.")
        return curve


def _series_in(path: Path, name: str, is_guess: bool = False) -> LoggedCurve:
    if _kind_of(path.name) == "table" and not _is_named_in(path, name, is_guess):
        raise ValueError(f"{path} has no {name}.")
    found = read_curves(path, name)
    values, steps = found[-1].values.tolist(), found[-1].steps.tolist()
    split = split_of(split_word(words_of(path.stem)))
    return LoggedCurve(values, steps, path, found.step_name or "step", split)


def _is_named_in(path: Path, name: str, exactly: bool) -> bool:
    """`read_curves` takes a table's only column of numbers for any metric."""
    with path.open(errors="replace") as file:
        head = file.read(HEAD)
    if exactly:
        return plain(name) in map(plain, set(CELL_ENDS.split(head)))
    words = plain(head)
    return all(word in words for word in plain(name).split("_"))


def _fullness(curve: LoggedCurve) -> tuple[bool, int]:
    return curve.split == VALIDATION, len(curve.values)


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
    return first._replace(values=values, steps=steps)
