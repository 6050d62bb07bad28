"""A name for each series in some output, such that the name picks that series and no other."""

from __future__ import annotations

import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from lc_pruners.readers.metric_names import direction_of
from lc_pruners.readers.printed.candidates import Candidate, candidates_of
from lc_pruners.readers.printed.choice import rivals_for
from lc_pruners.readers.printed.metric import Metric
from lc_pruners.readers.printed.output import PrintedOutput
from lc_pruners.readers.printed.words import (
    TEST,
    TRAINING,
    VALIDATION,
    quantity_words,
    split_word,
    words_of,
)

# Names are looked for in this many bytes at each end of a log.
SURVEYED = 2**20
MOST_LISTED = 25
SAMPLE_WIDTH = 110


class NamedSeries(NamedTuple):
    name: str
    n_reports: int
    split: str | None
    line: str


def survey(path: Path) -> list[NamedSeries]:
    """The series in a log, with those that look like a metric on held-out data first."""
    output = PrintedOutput()
    with path.open("rb") as file:
        output.feed(file.read(SURVEYED))
        if path.stat().st_size > 2 * SURVEYED:
            file.seek(-SURVEYED, 2)
            file.readline(SURVEYED)
            output.feed(b"\n")
        output.feed(file.read(SURVEYED))
    output.finish()
    candidates = candidates_of(output.series.values(), ended=True)
    named = []
    for candidate in candidates:
        name = _name_of(candidate, candidates)
        if name:
            reports = candidate.reports
            named.append(NamedSeries(name, len(reports), candidate.key.split, reports[0].line))
    return sorted(named, key=_likeliest_first)


def describe(named: list[NamedSeries], metric: str | None = None) -> list[str]:
    """Two lines for each series: an option to paste, and a line of the output."""
    if metric:
        wanted = Metric(metric).quantity
        named = sorted(named, key=lambda one: wanted.isdisjoint(Metric(one.name).quantity))
    lines = []
    for one in named[:MOST_LISTED]:
        count = "1 report" if one.n_reports == 1 else f"{one.n_reports:,} reports"
        lines += [f"--metric {shlex.quote(one.name)}  ({count})", f"    {shortened(one.line)}"]
    if len(named) > MOST_LISTED:
        lines.append(f"and {len(named) - MOST_LISTED} more")
    return lines


def shortened(line: str) -> str:
    line = " ".join(line.split())
    if len(line) <= SAMPLE_WIDTH:
        return line
    return f"{line[:35]} ... {line[40 - SAMPLE_WIDTH :]}"


def _likeliest_first(named: NamedSeries) -> tuple[bool, bool, bool]:
    is_score = direction_of(named.name.partition("#")[0]) is not None
    return named.n_reports == 1, named.split not in (VALIDATION, TEST), not is_score


def _name_of(candidate: Candidate, candidates: list[Candidate]) -> str | None:
    """None for a series that no name picks, such as one that only repeats another."""
    numbered = None
    for name in _names(candidate):
        rivals = [rival.key for rival in rivals_for(Metric(name), candidates)]
        if rivals == [candidate.key]:
            return name
        if numbered is None and candidate.key in rivals:
            numbered = f"{name}#{rivals.index(candidate.key) + 1}"
    return numbered


def _names(candidate: Candidate) -> Iterator[str]:
    """The shortest first."""
    key = candidate.key
    name = key.name
    if not quantity_words(words_of(name)):
        name = " ".join([*key.adjacent, name])
    if key.split_word and not split_word(words_of(name)):
        name = f"{key.split_word} {name}"
    yield name
    if key.split is None:
        yield f"{TRAINING} {name}"
    for word in reversed(key.label):
        if quantity_words([word]):
            yield f"{word} {name}"
