"""How large a source may be. The limits lie where reading would strain a laptop's memory."""

from pathlib import Path

MOST_BYTES = 8 * 2**30
MOST_REPORTS = 20_000_000
MOST_CELLS = 400_000_000
MOST_RUNS = 1_000_000


def check_size(*, n_bytes: int = 0, reports: int = 0, runs: int = 0, cells: int = 0) -> None:
    for size, most, words in (
        (n_bytes, MOST_BYTES, f"{MOST_BYTES / 2**30:g} GiB"),
        (reports, MOST_REPORTS, f"{MOST_REPORTS:,} reports"),
        (runs, MOST_RUNS, f"{MOST_RUNS:,} runs"),
        (cells, MOST_CELLS, f"{MOST_CELLS:,} cells"),
    ):
        if size > most:
            raise ValueError(f"it is past the limit of {words}; read a part of it.")


def check_logs(paths: list[Path]) -> None:
    """Refuse files that are too large together, before any is parsed. A line counts as a report."""
    check_size(n_bytes=sum(path.stat().st_size for path in paths), runs=len(paths))
    lines = 0
    for path in paths:
        with path.open("rb") as file:
            while block := file.read(2**20):
                lines += block.count(b"\n")
                check_size(reports=lines - len(paths))
