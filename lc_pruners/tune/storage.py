"""The study's storage, and the index by which its folder finds it."""

from __future__ import annotations

import json
import os
from pathlib import Path

import optuna
from optuna.storages import BaseStorage
from sqlalchemy.exc import SQLAlchemyError

from lc_pruners.readers.tune_folder import FORMAT, INDEX, JOURNAL, SEARCH, Index, read_index
from lc_pruners.tune.journal import open_journal
from lc_pruners.tune.private_files import open_private

SQLITE = "sqlite:///"
SQLITE_SUFFIXES = (".db", ".sqlite", ".sqlite3")


def open_storage(out: Path, given: str | None) -> tuple[BaseStorage, str]:
    """The storage, and the name of this folder's study in it. A renamed folder keeps its study."""
    index = read_index(out)
    place = given or str(out / JOURNAL)
    file = storage_file(out, given)
    if file and not place.startswith(SQLITE) and not place.endswith(SQLITE_SUFFIXES):
        storage: BaseStorage = open_journal(file)
    else:
        storage = _open_database(place if "://" in place else SQLITE + place, file)
    name = index.study or _name_in(storage, out, is_own=given is None)
    _write_index(out, Index(name, _relative(file, out)))
    return storage, name


def storage_file(out: Path, given: str | None) -> Path | None:
    """None for a database server."""
    if given is None:
        return out / JOURNAL
    if given.startswith(SQLITE):
        return Path(given.removeprefix(SQLITE).partition("?")[0]).resolve()
    return None if "://" in given else Path(given).resolve()


def _open_database(url: str, file: Path | None) -> BaseStorage:
    if file:
        open_private(file, "ab").close()
    try:
        return optuna.storages.get_storage(url)
    except SQLAlchemyError as error:
        raise ValueError(f"Cannot open the storage: {error}") from None


def _name_in(storage: BaseStorage, out: Path, is_own: bool) -> str:
    """Without an index, the study in the folder's own journal is the folder's, by any name."""
    if not is_own:
        return out.name
    names = [one.study_name for one in storage.get_all_studies() if SEARCH in one.user_attrs]
    if names and out.name not in names:
        return names[0]
    return out.name


def _relative(file: Path | None, out: Path) -> str | None:
    if file is None:
        return None
    return str(file.relative_to(out) if file.is_relative_to(out) else file)


def _write_index(out: Path, index: Index) -> None:
    if (out / INDEX).exists() and read_index(out) == index:
        return
    unfinished = out / f"{INDEX}.part"
    unfinished.write_text(json.dumps({"format": FORMAT, **index._asdict()}) + "\n")
    os.replace(unfinished, out / INDEX)
