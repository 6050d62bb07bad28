"""Results on disk, each under a digest of all that it depends on."""

from __future__ import annotations

import hashlib
import json
import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

PACKAGE = Path(__file__).parents[2]


def digest(*parts: object, files: Iterable[Path] = ()) -> str:
    contents = [hashlib.sha256(file.read_bytes()).digest() for file in files]
    return hashlib.sha256(repr((parts, contents)).encode()).hexdigest()


def stored(file: Path, compute: Callable[[], Any]) -> Any:
    """What the file holds. It is written whole or not at all, so a race may be interrupted."""
    if not file.exists():
        draft = file.with_suffix(f".{os.getpid()}")
        draft.write_text(json.dumps(compute()))
        draft.replace(file)
    return json.loads(file.read_text())


class Snapshot:
    """When some files were last written."""

    def __init__(self, files: Iterable[Path]) -> None:
        self._times = {str(file): _written_at(file) for file in files}

    def changed(self) -> list[str]:
        """Those that have been written or removed since."""
        return [name for name, then in self._times.items() if _written_at(Path(name)) != then]


def _written_at(file: Path) -> int | None:
    return file.stat().st_mtime_ns if file.exists() else None
