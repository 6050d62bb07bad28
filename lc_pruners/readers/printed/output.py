"""Collects the series in a script's output, as it arrives and in bounded memory."""

from __future__ import annotations

import re
from collections import deque
from dataclasses import replace

from lc_pruners.readers.printed.fields import (
    NUMBER,
    Field,
    ParsedLine,
    Position,
    parse_line,
    parse_number,
)
from lc_pruners.readers.printed.metric import Metric
from lc_pruners.readers.printed.series import Key, Mention, Series
from lc_pruners.readers.printed.tables import BORDERS, Tables
from lc_pruners.readers.printed.terminal import Line, Terminal, lines_of
from lc_pruners.readers.printed.words import TRAINING, split_of, split_word

# `lc-pruners tune` writes this line into a trial's log before it starts the script again.
RESTART = "[lc-pruners: the script is started again]"
MOST_MENTIONS, MOST_SERIES = 100_000, 300
# Lines that do not name the metric are read only if they are among this many before one that does.
CONTEXT = 30
SAMPLE_LENGTH = 200
LONGEST_HEADING = 8
DIGIT = re.compile(r"\d")
BAR = re.compile(r"\d%\s?\||[━█╸╺]|\d/\d+ \d+:\d\d:\d\d •")
# W&B's closing summary repeats the last value of every metric.
NOT_THE_SCRIPT = "wandb:"


class PrintedOutput:
    """
    Args:
        metric: Only series that it may mean are kept. None keeps them all.
        pattern: Finds the one series in place of the general rules. Its last group is the number.

    Attributes:
        count: How many numbers have been seen.
    """

    def __init__(self, metric: Metric | None = None, pattern: str | None = None) -> None:
        self.metric = metric
        self.pattern = re.compile(pattern) if pattern else None
        self.series: dict[Key, Series] = {}
        self.count = 0
        self._hint = metric.hint if metric and not pattern else ""
        self._split_hints = metric.split_hints if metric else ()
        self._may_have_heading = False
        self._terminal, self._tables = Terminal(), Tables()
        self._unread: deque[Line] = deque(maxlen=CONTEXT)
        self._attempt = 0
        self._position: Position | None = None
        self._heading = ""
        self._under_heading: set[str] = set()

    def feed(self, chunk: bytes) -> None:
        self._read_text(self._terminal.feed(chunk))

    def finish(self) -> None:
        self._read_text(self._terminal.flush())

    def _read_text(self, text: str) -> None:
        if not self._matters(text):
            # Most output never names the metric, and taking it apart would hold the script up.
            text = "\n".join(text.rsplit("\n", 4 * CONTEXT)[-4 * CONTEXT :])
        for line in lines_of(text):
            if self._matters(line.text):
                self._catch_up()
                self._read_line(line)
            else:
                self._put_aside(line)

    def _put_aside(self, line: Line) -> None:
        """Of a bar, only the latest frame is kept."""
        if line.redrawn and self._unread and self._unread[-1].redrawn:
            self._unread.pop()
        self._unread.append(line)
        self._may_have_heading = self._may_have_heading or self._names_split(line.text.casefold())

    def _matters(self, text: str) -> bool:
        """Whether a line, or any of several, may hold a report."""
        if RESTART in text:
            return True
        if self.pattern:
            return "\n" in text or "\r" in text or bool(self.pattern.search(text))
        if any(self._hint in header.casefold() for header in self._tables.headers):
            return True
        text = text.casefold()
        if self._hint not in text:
            return False
        # A training loss at every batch is the usual flood, and is not "val_loss".
        if not self._split_hints or self._heading or self._may_have_heading:
            return True
        return self._names_split(text) or text[:1] in BORDERS or not DIGIT.search(text)

    def _names_split(self, text: str) -> bool:
        return any(hint in text for hint in self._split_hints)

    def _catch_up(self) -> None:
        if len(self._unread) == CONTEXT:
            # What was known may have been outdated by a line that is gone.
            self._position, self._heading = None, ""
        self._may_have_heading = False
        while self._unread:
            self._read_line(self._unread.popleft())

    def _read_line(self, line: Line) -> None:
        if line.text == RESTART:
            self._attempt += 1
            self._position, self._heading = None, ""
            return
        if line.text.startswith(NOT_THE_SCRIPT) and not self.pattern:
            return
        parsed = self._tables.read(line.text) or parse_line(line.text)
        self._position = parsed.position or self._position
        if self.pattern:
            self._read_pattern(self.pattern, line, parsed)
            return
        in_bar = bool(BAR.search(line.text))
        for field in parsed.fields:
            self._add(self._key(field, parsed, in_bar), field, line, parsed)
        self._note_heading(parsed)

    def _read_pattern(self, pattern: re.Pattern[str], line: Line, parsed: ParsedLine) -> None:
        match = pattern.search(line.text)
        text = (match[match.lastindex or 0] or "").strip() if match else ""
        if re.fullmatch(NUMBER, text, re.IGNORECASE):
            field = Field("", *parse_number(text))
            self._add(Key(""), field, line, replace(parsed, progress=None))

    def _key(self, field: Field, parsed: ParsedLine, in_bar: bool) -> Key:
        key = Key(field.name, field.split_word, False, field.adjacent, field.label)
        # What else a bar shows changes as training goes on.
        key = key._replace(in_bar=in_bar, neighbours=() if in_bar else field.neighbours)
        if field.name in self._under_heading:
            self._heading = ""
        if self._heading and not (field.split_word or parsed.position or parsed.progress):
            self._under_heading.add(field.name)
            return key._replace(split_word=self._heading, under_heading=True)
        return key

    def _note_heading(self, parsed: ParsedLine) -> None:
        """A line such as "Validation:" or "Test: [10/50]" says what the next lines are about."""
        splits = {split_of(word) for word in parsed.words} - {None}
        is_title = not parsed.fields and len(parsed.words) <= LONGEST_HEADING
        if splits and (is_title or parsed.progress):
            is_held_out = len(splits) == 1 and TRAINING not in splits
            self._heading = split_word(parsed.words) if is_held_out else ""
            self._under_heading.clear()
        elif parsed.position or len(self._under_heading) > MOST_SERIES:
            self._heading = ""

    def _add(self, key: Key, field: Field, line: Line, parsed: ParsedLine) -> None:
        if self.metric and not self.pattern and not self.metric.may_mean(key):
            return
        if key not in self.series and len(self.series) >= MOST_SERIES:
            # The words before the number are different on every line.
            key = Key(key.name, key.split_word)
            if key not in self.series and len(self.series) >= 2 * MOST_SERIES:
                return
        if key not in self.series:
            self.series[key] = Series(key)
        self.count += 1
        mention = Mention(
            order=self.count,
            attempt=self._attempt,
            value=field.value,
            rounding=field.rounding,
            position=parsed.position,
            latest_position=self._position,
            progress=parsed.progress,
            redrawn=line.redrawn,
            tag=field.tag,
            rank=parsed.rank,
            line=line.text.strip()[-SAMPLE_LENGTH:],
        )
        self.series[key].add(mention)
        if self.count % 1000 == 0:
            self._bound_memory()

    def _bound_memory(self) -> None:
        if sum(len(series.mentions) for series in self.series.values()) > MOST_MENTIONS:
            max(self.series.values(), key=lambda series: len(series.mentions)).give_up()
