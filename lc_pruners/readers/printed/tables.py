"""Printed tables, whose names stand in a header, and boxes, which have a name in each row."""

from __future__ import annotations

import re

from lc_pruners.readers.printed.fields import (
    EPOCH,
    NUMBER,
    STEP,
    Field,
    ParsedLine,
    Position,
    parse_line,
    parse_number,
)
from lc_pruners.readers.printed.words import split_word, words_of

BORDERS = "|│┃║"
# The ways in which cells may be separated, the clearest first.
SEPARATORS = tuple(map(re.compile, (f"[{BORDERS}]", r"\t+", r",", r"\s{2,}", r"\s+")))
# Ultralytics uses a header or a row as the description of a progress bar.
TRAILING_BAR = re.compile(r":\s+\d+%.*")
NUMERIC_CELL = re.compile(rf"({NUMBER})(?:/\d+|%|[a-z]{{1,2}})?", re.IGNORECASE)
CLOCK = re.compile(r"\d+(?::\d\d)+")
EPOCH_COLUMN = re.compile(rf"{EPOCH}|e", re.IGNORECASE)
STEP_COLUMN = re.compile(rf"{STEP}|#", re.IGNORECASE)
# A trainer may print several tables in turn.
MOST_HEADERS = 4


class Tables:
    """Remembers the latest headers, and the section of a box."""

    def __init__(self) -> None:
        self.headers: list[str] = []
        self._section = ""

    def read(self, text: str) -> ParsedLine | None:
        """The numbers in a row, which for a header are none. None if the line is neither."""
        text = TRAILING_BAR.sub("", text).strip()
        if not text:
            return None
        cells = _cells(text, SEPARATORS[0])
        if text[0] not in BORDERS:
            self._section = ""
        elif _is_box_row(cells):
            return self._read_box_row(*cells)
        for header in reversed(self.headers):
            row = _read_row(header, text)
            if row:
                return row
        if _is_header(text):
            others = [header for header in self.headers if header != text]
            self.headers = [*others, text][-MOST_HEADERS:]
            return ParsedLine()
        return None

    def _read_box_row(self, name: str, value: str) -> ParsedLine:
        if not value:
            self._section = name.rstrip("/") + "/"
            return ParsedLine()
        return parse_line(f"{self._section}{name}: {value}")


def _cells(text: str, separator: re.Pattern[str]) -> list[str]:
    return [cell.strip() for cell in separator.split(text.strip(BORDERS))]


def _is_box_row(cells: list[str]) -> bool:
    """A name and its value, or a section's name alone."""
    if len(cells) != 2 or NUMERIC_CELL.fullmatch(cells[0]):
        return False
    return not cells[1] or bool(NUMERIC_CELL.fullmatch(cells[1]))


def _is_header(text: str) -> bool:
    """Names that are set out in columns. A sentence has only single spaces."""
    words = re.split(rf"[\s,{BORDERS}]+", text.strip(BORDERS + " "))
    if len(words) < 2 or "=" in text or ":" in text or not re.search(r"[^\W\d_]", text):
        return False
    if any(NUMERIC_CELL.fullmatch(word) for word in words):
        return False
    in_columns = re.search(rf"[\t{BORDERS}]|\s\s|,\S", text)
    return bool(in_columns or EPOCH_COLUMN.fullmatch(words[0]) or STEP_COLUMN.fullmatch(words[0]))


def _read_row(header: str, text: str) -> ParsedLine | None:
    for separator in SEPARATORS:
        names = _cells(header, separator)
        if len(names) < 2:
            continue
        # Wide numbers may leave only one space between them.
        for cells in (_cells(text, separator), text.split()):
            if len(cells) == len(names) and _is_row(cells):
                return _row(names, cells)
    return None


def _is_row(cells: list[str]) -> bool:
    numbers = sum(bool(NUMERIC_CELL.fullmatch(cell)) for cell in cells)
    times = sum(bool(CLOCK.fullmatch(cell)) for cell in cells)
    # In "loss 0.3 acc 0.9" half of the words are numbers too.
    return numbers > 0 and (2 * (numbers + times) > len(cells) or len(cells) == 2 == numbers)


def _row(names: list[str], cells: list[str]) -> ParsedLine:
    line = ParsedLine()
    for name, cell in zip(names, cells, strict=True):
        number = NUMERIC_CELL.fullmatch(cell)
        if not number:
            # A row's own name, such as "all" or "valid", tells it from the other rows.
            if not line.fields and not CLOCK.fullmatch(cell):
                line.words.extend(words_of(cell))
            continue
        value, rounding = parse_number(number[1])
        if EPOCH_COLUMN.fullmatch(name):
            line.position = (line.position or Position())._replace(epoch=value)
        elif STEP_COLUMN.fullmatch(name):
            line.position = (line.position or Position())._replace(step=value)
        elif words_of(name) and "/" not in cell:
            split = split_word(words_of(name)) or split_word(line.words)
            label = tuple(line.words)
            tag = cells[0] if cells[0].isdigit() and line.position is None else ""
            line.fields.append(Field(_balanced(name), value, rounding, split, (), label, (), tag))
    return line


def _balanced(name: str) -> str:
    """Brackets may span several columns, as in "Box(P  R  mAP50)"."""
    if name.count("(") == name.count(")"):
        return name
    return name.replace("(", " ").rstrip(")")
