"""Finds the loggers' files in a folder."""

from __future__ import annotations

import os
import re
from collections import defaultdict, deque
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from lc_pruners.readers.limits import check_size

DEEPEST = 8
# Installed packages hold logs of their own tests.
IGNORED = re.compile(r"\..*|__pycache__|__MACOSX|site-packages|node_modules")
LFS_HEAD = b"version https://git-lfs"
LFS = "a Git LFS pointer, and not the file itself; fetch that with `git lfs pull`"


def walk(root: Path) -> Iterator[tuple[Path, list[str], list[str]]]:
    """Each folder once, with its subfolders and files. Clear the former to leave them unvisited.

    Links are followed last, so that a run is known by its own name and not as "latest".
    """
    queues = defaultdict[bool, deque[tuple[Path, int]]](deque)
    queues[False].append((root, 0))
    seen = set()
    while queue := queues[False] or queues[True]:
        folder, depth = queue.popleft()
        try:
            stat = folder.stat()
            with os.scandir(folder) as scan:
                entries = sorted(scan, key=lambda entry: entry.name)
        except PermissionError:
            if folder == root:
                raise
            continue
        # Some network drives give every folder the number 0.
        if (identity := (stat.st_dev, stat.st_ino or folder.resolve())) in seen:
            continue
        seen.add(identity)
        check_size(runs=len(seen))
        entries = [entry for entry in entries if not IGNORED.fullmatch(entry.name)]
        links = {entry.name: entry.is_symlink() for entry in entries if os.path.isdir(entry)}
        subfolders = list(links)
        yield folder, subfolders, [entry.name for entry in entries if os.path.isfile(entry)]
        for name in subfolders if depth < DEEPEST else ():
            queues[links[name]].append((folder / name, depth + 1))


def name_within(root: Path, path: Path) -> str:
    return path.relative_to(root).as_posix() if root in path.parents else path.name


def fault(path: Path, otherwise: str = "cut short or damaged") -> str:
    """What is wrong with a file that cannot be read."""
    with suppress(OSError), path.open("rb") as file:
        if file.read(len(LFS_HEAD)) == LFS_HEAD:
            return LFS
    return otherwise


def refuse_pointer(path: Path) -> None:
    if fault(path) == LFS:
        raise ValueError(f"{path.name} is {LFS}.")
