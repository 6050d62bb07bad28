"""Opens an SQL database without changing it, and finds out whose it is."""

from __future__ import annotations

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

import sqlalchemy as sa

from lc_pruners.curves import CurveSet
from lc_pruners.readers import mlflow_database, optuna_database
from lc_pruners.readers.choices import Wanted
from lc_pruners.readers.limits import check_size
from lc_pruners.readers.walk import refuse_pointer

SQLITE_MAGIC = b"SQLite format 3\0"


def read_sqlite(path: Path, wanted: Wanted) -> CurveSet:
    refuse_pointer(path)
    check_size(n_bytes=path.stat().st_size)
    # Reading a copy leaves no files beside the source, and keeps no running search waiting.
    with TemporaryDirectory() as folder:
        copy = Path(folder, "study.db")
        _snapshot(path.resolve(), copy)
        return read_database(sa.URL.create("sqlite", database=str(copy)), wanted)


def _snapshot(path: Path, copy: Path) -> None:
    with path.open("rb") as file:
        write_ahead = file.read(20)[18:] == b"\2\2"
    if not write_ahead:
        try:
            with (
                closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True)) as source,
                closing(sqlite3.connect(copy)) as target,
            ):
                # `backup` would wait for a lock for ever; a query gives up.
                source.executescript("BEGIN; SELECT COUNT(*) FROM sqlite_master")
                source.backup(target)
            return
        except sqlite3.DatabaseError:
            pass  # A writer died in mid-transaction; SQLite will roll the copy back.
    for suffix in ("", "-wal", "-journal"):
        if Path(f"{path}{suffix}").exists():
            shutil.copyfile(f"{path}{suffix}", f"{copy}{suffix}")


def read_database(url: sa.URL, wanted: Wanted) -> CurveSet:
    try:
        with sa.create_engine(url, poolclass=sa.NullPool).connect() as connection:
            tables = set(sa.inspect(connection).get_table_names())
            if tables >= optuna_database.TABLES:
                return optuna_database.read_storage(connection, wanted)
            if tables >= mlflow_database.TABLES:
                return mlflow_database.read_tracking(connection, wanted)
            raise ValueError("it is a database, but not one of Optuna's or MLflow's.")
    except sa.exc.NoSuchModuleError:
        raise ValueError("it is not the URL of an SQL database; give a local copy.") from None
    except ImportError as error:
        raise ValueError(f"its database driver is not installed: {error}.") from None
    except sa.exc.SQLAlchemyError as error:
        raise ValueError(f"the database cannot be read: {getattr(error, 'orig', error)}") from None
