"""What only the program that runs a search knows. It is kept in the search's folder."""

from __future__ import annotations

import json
import os
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from lc_pruners.analysis.redaction import without_secrets
from lc_pruners.analysis.whole_file import write_whole
from lc_pruners.curves import JudgeBy

FILE, FORMAT = "report-notes.json", 1


@dataclass(frozen=True)
class Winner:
    """Attributes:
    command: Trains it again. It has no secret in it.
    files: The bytes in each file that it left, by a path that is relative if it is in the folder.
    remark: A sentence on those files.
    """

    trial: str
    command: str
    files: dict[str, int] = field(default_factory=dict)
    remark: str = ""

    @classmethod
    def of(
        cls,
        trial: int | str,
        words: Sequence[str],
        files: Mapping[Path, int],
        folder: Path,
        remark: str = "",
    ) -> Winner:
        """`words` is the command as it is run, and `folder` is the search's."""
        sizes = {}
        for path, size in files.items():
            name = path.relative_to(folder) if path.is_relative_to(folder) else path
            sizes[str(name)] = size
        return cls(str(trial), shlex.join(without_secrets(words)), sizes, remark)


@dataclass(frozen=True)
class Notes:
    """What is not known is None. Times are seconds since 1970.

    Attributes:
        began: When the search began, or was last resumed.
        seconds: How long it may take from then.
        trials: How many trials it is to have in all.
        trials_before: How many of those had ended when it began.
        max_step: As its pruner has it. So is `judge_by`.
    """

    began: float | None = None
    seconds: float | None = None
    trials: int | None = None
    trials_before: int = 0
    max_step: float | None = None
    judge_by: JudgeBy | None = None
    ended: float | None = None
    winner: Winner | None = None


def write_notes(folder: Path, notes: Notes) -> None:
    write_whole(folder / FILE, json.dumps({"format": FORMAT, **asdict(notes)}, indent=1) + "\n")


def read_notes(source: Any) -> Notes:
    """They only add to a report, so if they are missing or damaged there are none."""
    if not isinstance(source, str | os.PathLike):
        return Notes()
    path = Path(os.path.expanduser(source), FILE)
    try:
        stored = json.loads(path.read_bytes())
        if stored.pop("format") <= FORMAT:
            winner = stored.pop("winner")
            return Notes(**stored, winner=winner and Winner(**winner))
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        return Notes()
    raise ValueError(f"{path} has a newer format; upgrade lc_pruners.")
