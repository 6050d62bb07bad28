"""Finds out what a source is, and hands it to its reader."""

from __future__ import annotations

import copy
import os
import re
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit
from urllib.request import url2pathname

import pandas as pd
import sqlalchemy as sa
from optuna import Study

from lc_pruners._checks import check_choice
from lc_pruners.curves import SIGNS, Curve, CurveSet, Direction
from lc_pruners.readers import lightning_folder, ray_folder, tune_folder
from lc_pruners.readers.choices import Wanted, no_reports
from lc_pruners.readers.csv_file import read_csv
from lc_pruners.readers.database import SQLITE_MAGIC, read_database, read_sqlite
from lc_pruners.readers.folders import READERS, read_folder
from lc_pruners.readers.json_lines import read_json_lines
from lc_pruners.readers.limits import check_size
from lc_pruners.readers.metric_names import direction_of
from lc_pruners.readers.optuna_journal import read_journal
from lc_pruners.readers.optuna_trials import read_study
from lc_pruners.readers.printed.log_file import is_printed, read_printed
from lc_pruners.readers.tables import read_frame, read_sheet
from lc_pruners.readers.tensorboard_events import is_events
from lc_pruners.readers.trainer_state import STATE
from lc_pruners.readers.walk import refuse_pointer

KINDS = "give a path, a storage URL, a study, a ResultGrid or a DataFrame."


def read_curves(
    source: Any,
    metric: str | None = None,
    direction: Direction | None = None,
    study: str | None = None,
    step: str | None = None,
) -> CurveSet:
    """The curves of a saved search, in the order in which its trials began.

    >>> table = pd.DataFrame({"trial": [0, 0, 1], "step": [1, 2, 1], "loss": [0.9, 0.5, 0.8]})
    >>> read_curves(table, direction="minimize")
    CurveSet(2 curves, metric='loss', direction='minimize', 0 skipped)

    The source is never changed. What cannot be used is listed in the result's `skipped`.

    Args:
        source: An Optuna study, SQLite file, storage URL or journal file; a Ray Tune `ResultGrid`
            or folder; the logs of TensorBoard, MLflow, transformers, W&B or Lightning's
            `CSVLogger`; the folder of `lc-pruners tune`; a file of what a script printed; or a
            table, long or wide, as a DataFrame, a CSV file, a gzipped one or JSON lines.
        metric: Which metric to read, where there are several. Of an Optuna study's objectives,
            the default is the first.
        direction: "minimize" or "maximize", for the reports. By default it is the source's own, or
            what the metric's name makes plain, and otherwise None.
        study: Which study or experiment to read, where there are several.
        step: The column or logged series that counts the steps, if the default is not wanted.

    Raises:
        ValueError: The source cannot be read as curves, or a choice is needed.
        OSError: The source cannot be opened.
        ImportError: The logs need an extra, which the message names.
    """
    if isinstance(source, list | tuple):
        raise ValueError(f"Cannot read {_describe(source)}: {KINDS}")
    return with_reports(read_trials(source, Wanted(metric, direction, study, step)))


def with_reports(found: CurveSet) -> CurveSet:
    """Without the trials that made no report, which are named in `skipped`."""
    if not any(map(len, found)):
        advice = "its objective must call trial.report(), and trials_dataframe() holds no curves"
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


def read_trials(source: Any, wanted: Wanted) -> CurveSet:
    """As `read_curves`, but the source may be curves, and trials with no report are kept."""
    check_choice("direction", wanted.direction, [*SIGNS, None])
    for name, text in wanted._asdict().items():
        if not isinstance(text, str | None):
            raise ValueError(f"{name} must be a name; got {text!r}.")
    if isinstance(source, CurveSet | list | tuple):
        found = copy.copy(source) if isinstance(source, CurveSet) else CurveSet(source)
        if odd := [item for item in found if not isinstance(item, Curve)]:
            raise TypeError(f"Expected a Curve; got a {type(odd[0]).__name__}. Use Curve(values).")
        found.metric = wanted.metric or found.metric
        found.direction = wanted.direction or found.direction
        return found
    try:
        if not (found := _read(_locate(source), wanted)):
            raise no_reports(found.skipped)
    except ValueError as error:
        raise ValueError(_one_line(f"Cannot read {_describe(source)}: {error}")) from None
    except MemoryError:
        raise ValueError(f"Cannot read {_describe(source)}: it does not fit in memory.") from None
    except OSError as error:
        where = error.filename or _describe(source)
        raise type(error)(_one_line(f"Cannot read {where}: {error.strerror or error}.")) from None
    if wanted.direction and found.direction and wanted.direction != found.direction:
        # The objective points the other way, so it cannot rank these curves.
        for curve in found:
            curve.objective = None
    found.name = _describe(source)
    found.metric = found.metric or wanted.metric
    found.direction = wanted.direction or found.direction or direction_of(found.metric or "")
    found.skipped = [_one_line(line) for line in found.skipped]
    return found


def _locate(source: Any) -> Any:
    """The path of a file or folder, the URL of a database server, or an object as it is."""
    if isinstance(source, Study | pd.DataFrame) or hasattr(source, "_experiment_analysis"):
        return source
    if not (isinstance(source, str | os.PathLike) and source):
        raise ValueError(KINDS)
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


def _read(place: Any, wanted: Wanted) -> CurveSet:
    if isinstance(place, Study):
        return read_study(place, wanted)
    if isinstance(place, pd.DataFrame):
        return read_frame(place, wanted)
    if isinstance(place, sa.URL):
        return read_database(place, wanted)
    if not isinstance(place, Path):
        return _read_grid(place, wanted)
    if not place.is_dir():
        return _read_file(place.absolute(), wanted)
    if tune_folder.is_tune_folder(place):
        return _read_tuned(place.resolve(), wanted)
    return read_folder(place, wanted)


def _read_tuned(folder: Path, wanted: Wanted) -> CurveSet:
    index = tune_folder.read_index(folder)
    if index.storage is None:
        raise ValueError(f"its study {index.study!r} is on a database server; give that one's URL.")
    if index.study is None:
        return read_journal(folder / index.storage, wanted, likely=folder.name)
    return _read_file(folder / index.storage, wanted._replace(study=wanted.study or index.study))


def _read_file(path: Path, wanted: Wanted) -> CurveSet:
    refuse_pointer(path)
    with path.open("rb") as file:
        start = file.read(10_000)
    head = start.lstrip().partition(b"\n")[0]
    if head.startswith(SQLITE_MAGIC):
        return read_sqlite(path, wanted)
    if b'"op_code"' in head:
        return read_journal(path, wanted)
    if is_printed(path, start):
        return read_printed(path, wanted)
    # A pretty-printed document has only a brace on its first line.
    is_object = re.match(rb'(\xef\xbb\xbf)?\s*\{\s*"', head)
    if is_object and path.name != STATE and b'"log_history"' not in head:
        return read_sheet(read_json_lines(path), wanted)
    logger = {".wandb": "W&B", ".json": "transformers"}.get(path.suffix.lower())
    if logger := "TensorBoard" if is_events(path.name) else logger:
        return READERS[logger](path.parent, [path], wanted)
    return read_sheet(read_csv(path, wanted.step), wanted)


def _read_grid(grid: Any, wanted: Wanted) -> CurveSet:
    if grid.filesystem.type_name != "local":
        raise ValueError(f"its results are remote; copy {grid.experiment_path} and give the copy.")
    found = read_folder(Path(grid.experiment_path), wanted)
    # Ray has no public way to ask a grid for its mode.
    tuned = grid._experiment_analysis
    if tuned.default_mode and tuned.default_metric == found.metric:
        found.direction = "minimize" if tuned.default_mode == "min" else "maximize"
    return found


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
