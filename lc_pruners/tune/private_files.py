"""Files that only their owner can read, since a command may hold a token."""

import os
from pathlib import Path
from typing import BinaryIO

OWNER_ONLY = 0o600


def open_private(path: Path, mode: str) -> BinaryIO:
    """`mode` is "wb" or "ab". A file that is there already keeps the permissions that it has."""
    return open(path, mode, opener=lambda name, flags: os.open(name, flags, OWNER_ONLY))  # type: ignore[return-value]


def write_private(path: Path, text: str) -> None:
    with open_private(path, "wb") as file:
        file.write(text.encode(errors="surrogateescape"))
