"""Finds out what a source is, and hands it to its reader."""

from __future__ import annotations

import copy
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit
from urllib.request import url2pathname

import pandas as pd
import sqlalchemy as sa
from optuna import Study

from lc_pruners._checks import check_choice
from lc_pruners.curves import SIGNS, Curve, CurveSet, Direction
from lc_pruners.readers import lightning_folder, ray_folder
from lc_pruners.readers.choices import no_reports
from lc_pruners.readers.csv_file import read_csv
from lc_pruners.readers.database import SQLITE_MAGIC, read_database, read_sqlite
from lc_pruners.readers.folders import log_reader, read_folder
from lc_pruners.readers.limits import check_size
from lc_pruners.readers.optuna_journal import read_journal
from lc_pruners.readers.optuna_trials import read_study
from lc_pruners.readers.tables import read_frame, read_table


def read_curves(
    source: Any,
    metric: str | None = None,
    direction: Direction | None = None,
    study: str | None = None,
) -> CurveSet:
    """The curves of a saved search, in the order in which its trials began.

    >>> table = pd.DataFrame({"trial": [0, 0, 1], "step": [1, 2, 1], "loss": [0.9, 0.5, 0.8]})
    >>> read_curves(table, direction="minimize")
    CurveSet(2 curves, metric='loss', direction='minimize', 0 skipped)

    The source is never changed. What cannot be used is listed in the result's `skipped`.

    Args:
        source: An Optuna study, SQLite file, storage URL or journal file; a Ray Tune `ResultGrid`
            or folder; the logs of TensorBoard, MLflow, transformers, W&B or Lightning's
            `CSVLogger`; or a table, long or wide, as a DataFrame, a CSV file or a gzipped one.
        metric: Which metric to read, where there are several. Of an Optuna study's objectives,
            the default is the first.
        direction: "minimize" or "maximize", for the reports. By default it is the source's own, or
            what a logged metric's name makes plain, and otherwise None.
        study: Which study or experiment to read, where there are several.

    Raises:
        ValueError: The source cannot be read as curves, or a choice is needed.
        OSError: The source cannot be opened.
        ImportError: The logs need an extra, which the message names.
    """
    return with_reports(read_trials(source, metric, direction, study))


def with_reports(found: CurveSet) -> CurveSet:
    """Without the trials that made no report, which are named in `skipped`."""
    if not any(map(len, found)):
        advice = "its objective must call trial.report()"
        if found.objectives:
            advice = "run it with lc_pruners.optimize, or call a RolloutPruner's report()"
        raise ValueError(
            f"Cannot read {found.name}: it has no reports, and so no curves; {advice}. "
            "`lc-pruners report` needs none."
        )
    silent = [f"trial {curve.name}: no reports" for curve in found if not len(curve)]
    found = found.where(len)
    found.skipped = silent + found.skipped
    return found


def read_trials(
    source: Any,
    metric: str | None = None,
    direction: Direction | None = None,
    study: str | None = None,
) -> CurveSet:
    """As `read_curves`, but a trial that made no report is kept, as a curve with no values."""
    check_choice("direction", direction, [*SIGNS, None])
    for name, text in (("metric", metric), ("study", study)):
        if not isinstance(text, str | None):
            raise ValueError(f"{name} must be a name; got {text!r}.")
    if isinstance(source, str) and not source:
        raise ValueError("The source is an empty string; give a path or a storage URL.")
    try:
        place = _locate(source)
        found = next(read for suits, read in READERS if suits(place))(place, metric, study)
        if not found:
            raise no_reports(found.skipped)
    except ValueError as error:
        raise ValueError(_one_line(f"Cannot read {_describe(source)}: {error}")) from None
    except OSError as error:
        where = error.filename or _describe(source)
        raise type(error)(_one_line(f"Cannot read {where}: {error.strerror or error}.")) from None
    if direction and found.direction and direction != found.direction:
        # The objective points the other way, so it cannot rank these curves.
        for curve in found:
            curve.objective = None
    found.name = _describe(source)
    found.metric = found.metric or metric
    found.direction = direction or found.direction
    found.skipped = [_one_line(line) for line in found.skipped]
    return found


def trials_of(
    source: Any, metric: str | None, direction: Direction | None, study: str | None = None
) -> CurveSet:
    """As `read_trials`, but the source may also be curves."""
    if not isinstance(source, CurveSet | list | tuple):
        return read_trials(source, metric, direction, study)
    check_choice("direction", direction, [*SIGNS, None])
    given = copy.copy(source) if isinstance(source, CurveSet) else CurveSet(source)
    if others := [item for item in given if not isinstance(item, Curve)]:
        raise TypeError(f"Expected a Curve; got a {type(others[0]).__name__}. Use Curve(values).")
    given.metric, given.direction = metric or given.metric, direction or given.direction
    return given


def _locate(source: Any) -> Any:
    """The path of a file or folder, the URL of a database server, or an object as it is."""
    if isinstance(source, Study | pd.DataFrame) or hasattr(source, "_experiment_analysis"):
        return source
    if not isinstance(source, str | os.PathLike):
        raise ValueError("give a path, a storage URL, a study, a ResultGrid or a DataFrame.")
    if isinstance(source, str) and source.startswith("file:"):  # As in MLflow's tracking URI.
        source = url2pathname(urlsplit(source).path)
    if _is_url(source):
        url = sa.make_url(str(source))
        if url.get_backend_name() != "sqlite":
            return url
        if url.host:
            raise ValueError("a SQLite URL has three slashes, as in sqlite:///study.db.")
        source = (url.database or ":memory:").removeprefix("file:")
    path = Path(os.path.expanduser(source))
    check_size(n_bytes=path.stat().st_size)
    if not (path.is_file() or path.is_dir()):
        raise ValueError("it is a pipe or a device; save it as a file first.")
    is_log = path.name == lightning_folder.LOG and lightning_folder.is_run(path.resolve().parent)
    is_log |= path.name == ray_folder.LOG and path.with_name(ray_folder.PARAMS).is_file()
    return path.parent if is_log else path


def _head(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.readline(10_000)


def _read_grid(grid: Any, metric: str | None, study: str | None) -> CurveSet:
    if grid.filesystem.type_name != "local":
        raise ValueError(f"its results are remote; copy {grid.experiment_path} and give the copy.")
    found = read_folder(Path(grid.experiment_path), metric, study)
    # Ray has no public way to ask a grid for its mode.
    tuned = grid._experiment_analysis
    if tuned.default_mode and tuned.default_metric == found.metric:
        found.direction = "minimize" if tuned.default_mode == "min" else "maximize"
    return found


def _read_log(path: Path, metric: str | None, study: str | None) -> CurveSet:
    path = path.absolute()
    return log_reader(path)(path.parent, [path], metric, study)  # type: ignore[misc]


# The first reader that suits a source is given it, with the metric and the study.
READERS: list[tuple[Callable[[Any], bool], Callable[[Any, Any, Any], CurveSet]]] = [
    (lambda s: isinstance(s, Study), read_study),
    (lambda s: isinstance(s, pd.DataFrame), read_frame),
    (lambda s: isinstance(s, sa.URL), read_database),
    (lambda s: not isinstance(s, Path), _read_grid),
    (Path.is_dir, read_folder),
    (lambda s: _head(s).startswith(SQLITE_MAGIC), read_sqlite),
    (lambda s: b'"op_code"' in _head(s), read_journal),
    (lambda s: bool(log_reader(s)), _read_log),
    (Path.is_file, lambda s, metric, study: read_table(read_csv(s), metric, study)),
]


def _is_url(source: Any) -> bool:
    return isinstance(source, str) and re.match(r"[\w+]+://", source) is not None


def _describe(source: Any) -> str:
    if _is_url(source):
        # Either part may hold a password.
        return re.sub(r"(?<=://).*@|\?.*", "", source)
    if isinstance(source, Study):
        return f"the study {source.study_name!r}"
    return str(source) if isinstance(source, str | os.PathLike) else f"the {type(source).__name__}"


def _one_line(text: str) -> str:
    return " ".join(line.strip() for line in text.splitlines())
