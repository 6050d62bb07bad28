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
