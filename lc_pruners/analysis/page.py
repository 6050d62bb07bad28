"""Results as text for the terminal, and as one self-contained HTML page."""

from __future__ import annotations

import base64
import io
import re
import textwrap
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from lc_pruners.analysis.whole_file import write_whole

# In inches. A page holds each drawn picture twice, so that its text can be read on a phone.
WIDE, NARROW = (8, 4.2), (4, 4.6)
PANEL = 3.5, 2.5
DOTS_AN_INCH = 160
# A legend with a longer label than this has one column on a phone.
SHORT_LABEL = 26
COMMAND = re.compile(r"`(lc-pruners \w+)`")
LIVE_MARKS = re.compile(r'<meta http-equiv="refresh" content="\d+">|<span class="live">Live</span>')
Draw = Callable[[Axes], object]


@dataclass(frozen=True)
class Tile:
    """One figure at the top of a page. `share`, from 0 to 1, is drawn as a bar under it."""

    label: str
    value: str
    detail: str = ""
    share: float | None = None


@dataclass(frozen=True)
class Head:
    """The top of a page. With `reload`, the browser reads the page again after so many seconds."""

    title: str
    subtitle: str = ""
    tiles: Sequence[Tile] = ()
    notice: str = ""
    reload: int | None = None


@dataclass(frozen=True)
class Picture:
    png: str
    width: int
    height: int


@dataclass
class Section:
    """A part of a report. `text` has a paragraph to a line; the table's index is not shown.

    Attributes:
        answer: A sentence that comes before all else.
        code: A command, to be copied as it stands.
        draw: Draws a picture on the axes that it is given, when a page is written.
        panels: Draw small pictures, which go side by side under these captions.
        key: Says how to read the pictures, and so is left out of a terminal.
        folded: A page shows only the heading until it is clicked, and a terminal nothing.
    """

    heading: str
    text: str = ""
    table: pd.DataFrame | None = None
    figure: Figure | None = None
    draw: Draw | None = None
    folded: bool = False
    answer: str = ""
    key: str = ""
    panels: list[tuple[str, Draw]] = field(default_factory=list)
    code: str = ""


def print_report(sections: Sequence[Section]) -> None:
    print(as_text(sections))


def as_text(sections: Sequence[Section]) -> str:
    blocks = []
    for section in sections:
        lines = _lines_of(section)
        if lines and not section.folded:
            indented = [textwrap.indent(line, "  ") for line in lines]
            blocks.append("\n".join([_printable(section.heading), *indented]))
    return "\n\n".join(blocks)


def _lines_of(section: Section) -> list[str]:
    lines = textwrap.wrap(_printable(section.answer), 100)
    if section.code:
        lines.append(_printable(section.code))
    if section.table is not None:
        lines += _aligned(section.table)
    for line in section.text.splitlines():
        lines.append(textwrap.fill(_printable(line), 100))
    return lines


def skipped_line(skipped: list[str], most: int = 5) -> str:
    more = f"; and {len(skipped) - most:,} more" if len(skipped) > most else ""
    return f"Skipped {'; '.join(line.rstrip('.') for line in skipped[:most])}{more}."


def _aligned(table: pd.DataFrame) -> list[str]:
    columns = []
    for place, (name, cells) in enumerate(table.items()):
        texts = [_printable(text) for text in (name, *cells)]
        width = max(map(len, texts))
        pad = str.ljust if place == 0 else str.rjust
        columns.append([pad(text, width) for text in texts])
    return ["  ".join(row).rstrip() for row in zip(*columns, strict=True)]


def _printable(text: object) -> str:
    """A name must not move the terminal's cursor, or break a row in two."""
    return "".join(char if char.isprintable() else " " for char in str(text))


def write_report(path: str | Path, title: str, sections: Sequence[Section]) -> None:
    write_page(path, Head(title), [as_html(sections)])


def write_page(path: str | Path, head: Head, parts: Sequence[str]) -> None:
    """`parts` are HTML that a template has given."""
    write_whole(Path(path), render("page.html", head=head, parts=parts))


def stop_reloading(path: Path) -> None:
    """Leave a live page as it is otherwise. Nothing is done if it cannot be read or written."""
    with suppress(OSError, ValueError):
        page, count = LIVE_MARKS.subn("", path.read_text(encoding="utf-8"))
        if count:
            write_whole(path, page)


def as_html(sections: Sequence[Section]) -> str:
    return render("sections.html", sections=sections, drawn=_drawn, panel=_panel)


def render(template: str, **values: Any) -> str:
    return _templates().get_template(template).render(values)


@cache
def _templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("lc_pruners.analysis"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(picture_of=picture_of, split_at_commands=COMMAND.split)
    return environment


def _drawn(draw: Draw, narrow: bool) -> Figure:
    figure = Figure(figsize=NARROW if narrow else WIDE, layout="constrained")
    ax = figure.subplots()
    draw(ax)
    beside = ax.get_legend()
    if narrow and beside:
        longest = max(len(text.get_text()) for text in beside.get_texts())
        columns = 2 if longest <= SHORT_LABEL else 1
        beside.remove()
        below = figure.legend(loc="outside lower center", ncols=columns, frameon=False, fontsize=8)
        for text in below.get_texts():
            text.set_parse_math(False)
    return figure


def _panel(draw: Draw) -> Figure:
    figure = Figure(figsize=PANEL, layout="constrained")
    draw(figure.subplots())
    return figure


def picture_of(figure: Figure) -> Picture:
    """With its size, so that a page that reloads does not jump while its pictures are decoded."""
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=DOTS_AN_INCH, metadata={"Software": None})
    width, height = (round(DOTS_AN_INCH * inches) for inches in figure.get_size_inches())
    return Picture(base64.b64encode(buffer.getvalue()).decode(), width, height)
