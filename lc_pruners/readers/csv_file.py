"""A CSV file, as programs, people and spreadsheets save it, as a DataFrame."""

from __future__ import annotations

import csv
import gzip
import re
import warnings
import zlib
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import pandas as pd

from lc_pruners.readers import columns, metric_names
from lc_pruners.readers.cells import NUMBER_LIKE
from lc_pruners.readers.last_line import is_cut
from lc_pruners.readers.limits import check_size
from lc_pruners.readers.walk import refuse_pointer

SEPARATORS = ",;\t|"
# The header, the separator and the decimal mark are found in this many characters.
HEAD = 2**22
SAMPLE_CELLS = 2000
MOST_TITLE_LINES, LAST_ROWS = 50, 2000
NOT_TEXT = "it is not UTF-8 text or a database; save a table as 'CSV UTF-8'."


@dataclass
class Sheet:
    """A table, its decimal mark where the cells show it, and what was left out of it.

    Attributes:
        one_run: Whether its columns are known to be metrics, and not runs.
    """

    frame: pd.DataFrame
    mark: str | None
    skipped: list[str]
    one_run: bool = False


def read_csv(path: Path, step: str | None = None, *, log: bool = False) -> Sheet:
    """The rows are numbered as a spreadsheet would. In a `log`, every whole line has its end."""
    refuse_pointer(path)
    try:
        return _read(path, step, log)
    except UnicodeDecodeError:
        raise ValueError(NOT_TEXT) from None
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise ValueError(f"it is not a whole gzip file: {error}") from None
    except (csv.Error, pd.errors.ParserError, pd.errors.ParserWarning) as error:
        cause = str(error).split("C error: ")[-1]
        raise ValueError(f"it is not a regular table below its header: {cause}") from None


def _open(path: Path) -> Any:
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    return opener(path, "rt", encoding="utf-8-sig")


def _read(path: Path, step: str | None, log: bool) -> Sheet:
    with _open(path) as file:
        tail = file.read(HEAD)
        lines = tail.split("\n")
        separator, top, names = _find_header(lines, step)
        if len(tail) == HEAD and len(lines) == top + 1:
            raise ValueError(f"its header is past the limit of {HEAD:,} characters.")
        size, n_rows, block = 0, -top - 1, tail
        while block:
            size, n_rows = size + len(block), n_rows + block.count("\n")
            check_size(n_bytes=size, reports=n_rows, cells=n_rows * len(names))
            block = file.read(HEAD)
            tail = tail[-HEAD:] + block
    sample = _split(lines[top + 1 : top + 3 + SAMPLE_CELLS // len(names)], separator)
    mark = _decimal_mark(sample, separator)
    for number, row in enumerate(sample, top + 2):
        if any(row[len(names) :]):
            raise ValueError(f"row {number} has {len(row)} cells, but the header has {len(names)}.")

    run = columns.find(names, columns.RUN)
    *ending, last = tail.rsplit("\n", LAST_ROWS + 1)[-min(max(0, n_rows), LAST_ROWS) - 1 :]
    cut = n_rows >= 0 and bool(last.strip())
    if cut and not log and last.count('"') % 2 == 0:
        rows = _split([*ending, last], separator)
        cut = len(rows[-1]) < len(names) or is_cut(rows, names.index(run) if run else None, mark)
    with _open(path) as file, warnings.catch_warnings():
        warnings.simplefilter("ignore", pd.errors.DtypeWarning)
        warnings.simplefilter("error", pd.errors.ParserWarning)
        # Not `skiprows`, to which a lone quote in a title opens a cell.
        for _ in range(top + 1):
            file.readline()
        frame = pd.read_csv(
            file,
            sep=separator,
            names=range(max([len(names), *map(len, sample)])),
            index_col=False,
            nrows=max(0, n_rows) if cut else None,
            dtype={names.index(run): "category"} if run else None,
            decimal=mark or ".",
            skipinitialspace=True,
            skip_blank_lines=False,
            # A diverged report, "nan", is not the same as a blank.
            keep_default_na=False,
            na_values=[""],
        ).iloc[:, : len(names)]
    frame.columns = names
    frame.index += top + 2
    return Sheet(frame, mark, [f"row {n_rows + top + 2}, {last[-40:]!r}: cut short"] if cut else [])


def _split(lines: list[str], separator: str) -> list[list[str]]:
    rows = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    return [[cell.strip() for cell in row] for row in rows]


def _find_header(lines: list[str], step: str | None) -> tuple[str, int, list[str]]:
    """The separator, and the index and cells of the fullest early line that names the steps.

    A table of results has no steps. Its header is the fullest line of names alone, and its rows
    are no headers, though a choice such as a schedule may be called "step".
    """
    if not any(map(str.strip, lines)):
        raise ValueError("it is empty.")
    if "\0" in lines[0]:
        raise ValueError(NOT_TEXT)
    found, of_results = [], set()
    for top, line in enumerate(islice(lines, MOST_TITLE_LINES)):
        for separator in (s for s in SEPARATORS if s in line):
            try:
                (names,) = _split([line], separator)
            except csv.Error:  # Under the wrong separator, a wide line is one oversized cell.
                continue
            stepless = not columns.find_step(names, step)
            if any(map(NUMBER_LIKE.fullmatch, names)):
                if stepless or (separator, len(names)) in of_results:
                    continue
            elif len(set(names)) == len(names) and any(map(_names_a_result, names)):
                of_results.add((separator, len(names)))
            if len(names) > 1 and not (stepless and step):
                found.append((stepless, -sum(map(bool, names)), top, separator, names))
    if not found:
        raise ValueError(
            "it is not an Optuna database or journal, or a table with a header that names a "
            + (
                f"column {step!r}."
                if step
                else "'step', 'epoch' or 'iteration' column; --step names another."
            )
        )
    _, _, top, separator, names = min(found)
    return separator, top, names


def _names_a_result(name: str) -> bool:
    return bool(columns.RESULT.fullmatch(columns.plain(name)) or metric_names.direction_of(name))


def _decimal_mark(rows: list[list[str]], separator: str) -> str | None:
    """None where no cell shows it: 1,234 may be a little over one, or over a thousand."""
    votes, doubtful = {".": 0, ",": 0}, None
    for cell in (cell for row in rows for cell in row):
        number = re.fullmatch(r"\W?([\d.,]*)([.,])(\d+)([eE]\W?\d+)?", cell)
        if number and number[2] not in number[1]:
            grouped = re.fullmatch(r"\W?[1-9]\d{0,2}[.,]\d{3}", cell)
            doubtful = doubtful or cell
            # Semicolons go with decimal commas.
            votes[number[2]] += not grouped or number[2] + separator in (",;", ".,")
        if separator == "," and votes["."]:
            return "."  # A quoted "64,32" is then a list of sizes.
    if separator == ";" and doubtful and not any(votes.values()):
        raise ValueError(
            f"the dot in {doubtful!r} may mark decimals or thousands; save it with commas "
            "between the cells, or without thousands separators."
        )
    return max(votes, key=votes.__getitem__) if any(votes.values()) else None
