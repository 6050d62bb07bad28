"""How large a source may be. The limits lie where reading would strain a laptop's memory."""

from collections.abc import Callable, Iterable
from itertools import islice
from pathlib import Path

MOST_BYTES = 8 * 2**30
MOST_REPORTS = 20_000_000
MOST_CELLS = 400_000_000
MOST_RUNS = 1_000_000
# A JSON or YAML document is parsed whole, which takes several times its size in memory.
MOST_DOCUMENT_BYTES = 256 * 2**20
# No binary record of a report is shorter.
LEAST_RECORD_BYTES = 32


def check_size(*, n_bytes: int = 0, reports: int = 0, runs: int = 0, cells: int = 0) -> None:
    for size, most, words in (
        (n_bytes, MOST_BYTES, f"{MOST_BYTES / 2**30:g} GiB"),
        (reports, MOST_REPORTS, f"{MOST_REPORTS:,} reports"),
        (runs, MOST_RUNS, f"{MOST_RUNS:,} runs"),
        (cells, MOST_CELLS, f"{MOST_CELLS:,} cells"),
    ):
        if size > most:
            raise ValueError(f"it is past the limit of {words}; read a part of it.")


def check_document(path: Path, n_bytes: int | None = None) -> None:
    """Refuse a file that is one document, or a line of `n_bytes` in it, if that is too large."""
    if (n_bytes or path.stat().st_size) > MOST_DOCUMENT_BYTES:
        limit = f"{MOST_DOCUMENT_BYTES / 2**20:g} MiB"
        raise ValueError(f"{path.name} is past the limit of {limit} for one document or line.")


def check_logs(paths: list[Path], runs: int | None = None) -> None:
    """Refuse files that are too large together, before any is parsed. A line counts as a report."""
    check_size(n_bytes=sum(path.stat().st_size for path in paths), runs=runs or len(paths))
    lines = 0
    for path in paths:
        with path.open("rb") as file:
            line_start = 0
            while block := file.read(2**20):
                lines += (ends := block.count(b"\n"))
                check_size(reports=lines - len(paths))
                line_start = file.tell() - 1 if ends else line_start
                check_document(path, file.tell() - line_start)


def check_records(paths: list[Path], records: Callable[[Path], Iterable[object]]) -> None:
    """The same for binary logs. Their records are counted only if there could be too many."""
    n_bytes = sum(path.stat().st_size for path in paths)
    check_size(n_bytes=n_bytes)
    if n_bytes > LEAST_RECORD_BYTES * MOST_REPORTS:
        found = (record for path in paths for record in records(path))
        check_size(reports=sum(1 for _ in islice(found, MOST_REPORTS + 1)))
