"""The folder that `lc-pruners tune` writes, and which of its study's trials count."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Protocol

JOURNAL, INDEX = "study.journal", "tune.json"
# The version of the index, and of what the study holds.
FORMAT = 2
# User attributes of the study: what it searches, and the failures that are not held against it.
SEARCH, EXCUSED = "tune", "tune.excused"
# A trial's user attribute, if it failed through its own fault.
ERROR = "error"
# The system attribute in which Optuna's retries name the trials that they carry on.
RETRY_HISTORY = "retry_history"


class Index(NamedTuple):
    """Where a folder's study is. A database's URL may hold a password, so that is not kept.

    Attributes:
        storage: A file, relative to the folder if it lies in it; None for a database server.
    """

    study: str | None
    storage: str | None


class StoredTrial(Protocol):
    @property
    def state(self) -> Any: ...
    @property
    def user_attrs(self) -> Mapping[str, Any]: ...
    @property
    def system_attrs(self) -> Mapping[str, Any]: ...


def is_tune_folder(folder: Path) -> bool:
    return (folder / JOURNAL).is_file() or (folder / INDEX).is_file()


def read_index(folder: Path) -> Index:
    """Folders of the first format have none."""
    try:
        stored = json.loads((folder / INDEX).read_bytes())
        version, index = stored["format"], Index(stored["study"], stored["storage"])
    except FileNotFoundError:
        return Index(None, JOURNAL)
    except (ValueError, LookupError, TypeError):
        raise ValueError(f"{folder / INDEX} is damaged, or another program's; remove it.") from None
    if version > FORMAT:
        raise ValueError(f"{folder / INDEX} has format {version}; upgrade lc_pruners.")
    return index


def is_interrupted(trial: StoredTrial) -> bool:
    state = getattr(trial.state, "name", trial.state)
    return state == "FAIL" and ERROR not in trial.user_attrs


def carried_on(trials: Sequence[StoredTrial]) -> set[int]:
    """The numbers of the trials whose place a later one has taken."""
    numbers = set()
    for trial in trials:
        numbers.update(trial.system_attrs.get(RETRY_HISTORY, ()))
    return numbers


def void_trials(trials: Sequence[StoredTrial], study_attrs: Mapping[str, Any]) -> set[int]:
    """The numbers of the trials that say nothing about their parameters."""
    void = carried_on(trials) | set(study_attrs.get(EXCUSED, ()))
    for number, trial in enumerate(trials):
        if is_interrupted(trial):
            void.add(number)
    return void
