"""Writes a file that others may be reading."""

import os
import secrets
import shutil
from pathlib import Path


def write_whole(path: Path, text: str) -> None:
    """A reader gets the old file or the new, and never a part. Links and permissions stay."""
    path = path.resolve()
    draft = path.with_name(f".lc-pruners-{secrets.token_hex(4)}.part")
    try:
        draft.write_text(text, encoding="utf-8", errors="replace")
        if path.exists():
            shutil.copymode(path, draft)
        os.replace(draft, path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        draft.unlink(missing_ok=True)
