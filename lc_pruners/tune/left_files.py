"""The files that a trial's script really left, in its folder or elsewhere."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from lc_pruners.readers.printed.log_file import OUTPUT
from lc_pruners.readers.walk import walk
from lc_pruners.tune import command, log_files
from lc_pruners.tune.disk import DELETED, LARGE, files_in

OURS = (
    *(OUTPUT, DELETED, log_files.OTHERS_LOGS),
    *(command.SCRIPT, command.PARAMS_JSON, command.PARAMS_YAML),
)
BOOKKEEPING = (".hydra", "wandb")
NO_MODEL = re.compile(
    r".*\.(log|out|err|csv|jsonl|ya?ml|wandb|png|pdf|svg|html|py|pyc|sh|md)|.*tfevents.*|mlflow\.db"
)
MODEL = re.compile(
    r".*\.(pt|pth|ckpt|safetensors|bin|h5|keras|onnx|pb|pkl|pickle|joblib|npz|msgpack|ubj|cbm|gguf"
    r"|pdparams|pth\.tar|distcp)|.*(model|checkpoint|ckpt|weights).*",
    re.IGNORECASE,
)
# Models outside the trials' folders are looked for in this many folders below the current one.
MOST_FOLDERS = 2000


@dataclass(frozen=True)
class Files:
    """What a trial left in its folder, with the sizes, the largest first.

    Attributes:
        models: Those that are named like a model or are large, and are no logs.
        were_deleted: Whether `--keep` has deleted some.
    """

    number: int
    folder: Path
    models: dict[Path, int]
    others: dict[Path, int]
    were_deleted: bool


@dataclass(frozen=True)
class Stray:
    """A model outside the trials' folders, and the trials that ran when it was last written."""

    path: Path
    size: int
    trials: list[int]


def is_ours(name: str) -> bool:
    return name in OURS or Path(name).stem == command.CONFIG


def files_of(number: int, folder: Path) -> Files:
    sizes = files_in(folder)
    models, others = {}, {}
    for path in sorted(sizes, key=lambda path: (-sizes[path], path)):
        relative, size = path.relative_to(folder), sizes[path]
        if is_ours(str(relative)):
            continue
        is_bookkeeping = relative.parts[0] in BOOKKEEPING
        is_large = size >= LARGE and not is_bookkeeping and not NO_MODEL.fullmatch(path.name)
        if size and (is_large or _is_named_as_model(path.name)):
            models[path] = size
        elif not is_bookkeeping:
            others[path] = size
    return Files(number, folder, models, others, (folder / DELETED).exists())


def stray_models(out: Path, folders: Mapping[int, Path]) -> list[Stray]:
    """Those below the current folder that were written while a trial ran.

    A run's start and end are the times of two files in its folder, so all are by one clock.
    """
    spans = {}
    for number, folder in folders.items():
        with suppress(OSError):
            began, ended = (folder / command.SCRIPT).stat(), (folder / OUTPUT).stat()
            spans[number] = began.st_mtime_ns, ended.st_mtime_ns
    strays = []
    for path in _models_below(Path.cwd(), out):
        with suppress(OSError):
            stat = path.stat()
            trials = [n for n, (start, end) in spans.items() if start <= stat.st_mtime_ns <= end]
            if trials:
                strays.append(Stray(path, stat.st_size, trials))
    return strays


def _models_below(root: Path, out: Path) -> Iterator[Path]:
    with suppress(OSError):
        for folder, subfolders, names in islice(walk(root), MOST_FOLDERS):
            if folder.resolve() == out or "pyvenv.cfg" in names:
                subfolders.clear()
                continue
            yield from (folder / name for name in names if _is_named_as_model(name))


def _is_named_as_model(name: str) -> bool:
    return bool(MODEL.fullmatch(name)) and not NO_MODEL.fullmatch(name)
