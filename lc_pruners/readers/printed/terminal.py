"""Bytes written to a terminal, as lines and as the frames of lines that are redrawn."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

# Of a line that goes on for longer, only the end is read.
LONGEST_LINE = 2**15
ESCAPE = re.compile(r"\x1b(?:\[[\d;?]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\))")
# Moving the cursor up or back begins a redraw, as a carriage return does.
CURSOR_BACK = re.compile(r"\x1b\[\d*[AFG]|\x08+")
TQDM_BAR = re.compile(r"\[[\d:]+(?:<[\d:?]+)?, +[\d.?]+ ?\w+/\w+[^\]]*\]")
OPENING = re.compile(r"\W{0,3}[^\W\d]{2,}")


class Line(NamedTuple):
    text: str
    redrawn: bool


class Terminal:
    """Holds back what has been written of a line that is not yet whole."""

    def __init__(self) -> None:
        self._pending = b""

    def feed(self, chunk: bytes) -> str:
        """The text that this chunk completes."""
        data = self._pending + chunk
        # A carriage return at the very end may be the first half of a line end.
        end = max(data.rfind(b"\n"), data.rstrip(b"\r").rfind(b"\r")) + 1
        self._pending = data[end:][-LONGEST_LINE:]
        text = data[:end].decode("utf-8-sig", errors="replace")
        # A tqdm bar has no line end until it is drawn again, but it is whole at its bracket.
        if self._pending.endswith(b"]"):
            frame = self._pending.decode(errors="replace")
            if TQDM_BAR.search(frame):
                text += frame + "\r"
        return text

    def flush(self) -> str:
        """The last line, which had no end."""
        if not self._pending:
            return ""
        return self.feed(b"\n")


def lines_of(text: str) -> Iterator[Line]:
    """The lines and frames of some text from a `Terminal`. Blank ones are left out."""
    *whole, rest = text.split("\n")
    for row in whole:
        *frames, last = _frames(row.rstrip("\r"))
        for frame in frames:
            yield from _parts(frame, redrawn=True)
        yield from _parts(last, redrawn=False)
    for frame in _frames(rest):
        yield from _parts(frame, redrawn=True)


def _frames(row: str) -> list[str]:
    if "\x1b" in row or "\b" in row:
        row = ESCAPE.sub("", CURSOR_BACK.sub("\r", row))
    return row.split("\r")


def _parts(frame: str, redrawn: bool) -> Iterator[Line]:
    """Text that two writers put on one line is taken apart again."""
    frame = frame[-LONGEST_LINE:].rstrip()
    if not frame:
        return
    bar = TQDM_BAR.search(frame)
    if bar and bar.end() < len(frame):
        yield Line(frame[: bar.end()], redrawn=True)
        frame = frame[bar.end() :]
    for text in _unglued(frame):
        yield Line(text, redrawn)


def _unglued(frame: str) -> list[str]:
    """Unbuffered processes write a line and its end apart, so two ranks' lines can run together."""
    opening = OPENING.match(frame)
    if not opening or frame.count(opening[0]) < 2:
        return [frame]
    first, *others = frame.split(opening[0])[1:]
    texts = [opening[0] + first]
    for other in others:
        if re.search(r"(?:[=:.\s]\d+(?:e-?\d+)?[%s)\]]?|\})$", texts[-1][-40:]):
            texts.append(opening[0] + other)
        else:
            texts[-1] += opening[0] + other
    return texts
