"""Results as text for the terminal, and as one self-contained HTML page."""

from __future__ import annotations

import base64
import io
import re
import textwrap
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import jinja2
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

# In inches. A page holds each drawn picture twice, so that its text can be read on a phone.
WIDE, NARROW = (8, 4.2), (4, 4.6)
PANEL = 3.5, 2.5
COMMAND = re.compile(r"`(lc-pruners \w+)`")


@dataclass
class Section:
    """A part of a report. `text` has a paragraph to a line; the table's index is not shown.

    Attributes:
        answer: A sentence that comes before all else.
        draw: Draws a picture on the axes that it is given, when a page is written.
        panels: Draw small pictures, which go side by side under these captions.
        key: Says how to read the pictures, and so is left out of a terminal.
        folded: A page shows only the heading until it is clicked, and a terminal nothing.
    """

    heading: str
    text: str = ""
    table: pd.DataFrame | None = None
    figure: Figure | None = None
    draw: Callable[[Axes], object] | None = None
    folded: bool = False
    answer: str = ""
    key: str = ""
    panels: list[tuple[str, Callable[[Axes], object]]] = field(default_factory=list)


def print_report(sections: Sequence[Section]) -> None:
    print(as_text(sections))


def as_text(sections: Sequence[Section]) -> str:
    blocks = []
    for section in sections:
        lines = textwrap.wrap(_printable(section.answer), 100)
        lines += [] if section.table is None else _aligned(section.table)
        lines += [textwrap.fill(_printable(line), 100) for line in section.text.splitlines()]
        if lines and not section.folded:
            blocks.append("\n".join([section.heading, *(textwrap.indent(x, "  ") for x in lines)]))
    return "\n\n".join(blocks)


def skipped_line(skipped: list[str], most: int = 5) -> str:
    more = f"; and {len(skipped) - most:,} more" if len(skipped) > most else ""
    return f"Skipped {'; '.join(line.rstrip('.') for line in skipped[:most])}{more}."


def _aligned(table: pd.DataFrame) -> list[str]:
    columns = []
    for place, (name, cells) in enumerate(table.items()):
        texts = [_printable(text) for text in (name, *cells)]
        pad = str.ljust if place == 0 else str.rjust
        columns.append([pad(text, max(map(len, texts))) for text in texts])
    return ["  ".join(row).rstrip() for row in zip(*columns, strict=True)]


def _printable(text: object) -> str:
    """A name must not move the terminal's cursor, or break a row in two."""
    return "".join(char if char.isprintable() else " " for char in str(text))


def write_report(path: str | Path, title: str, sections: Sequence[Section]) -> None:
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    template = environment.from_string(PAGE)
    page = template.render(
        title=title, sections=sections, png=_png, drawn=_drawn, panel=_panel, parts=COMMAND.split
    )
    Path(path).write_text(page, encoding="utf-8", errors="replace")


def _drawn(draw: Callable[[Axes], object], narrow: bool) -> Figure:
    figure = Figure(figsize=NARROW if narrow else WIDE, layout="constrained")
    draw(ax := figure.subplots())
    if narrow and (beside := ax.get_legend()):
        columns = 2 if max(len(text.get_text()) for text in beside.get_texts()) <= 26 else 1
        beside.remove()
        below = figure.legend(loc="outside lower center", ncols=columns, frameon=False, fontsize=8)
        for text in below.get_texts():
            text.set_parse_math(False)
    return figure


def _panel(draw: Callable[[Axes], object]) -> Figure:
    draw((figure := Figure(figsize=PANEL, layout="constrained")).subplots())
    return figure


def _png(figure: Figure) -> str:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=160, metadata={"Software": None})
    return base64.b64encode(buffer.getvalue()).decode()


PAGE = """\
<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
      content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>{{ title }}</title>
<style>
body { font: 16px/1.5 system-ui, sans-serif; color: #1a1a1a; background: #fff;
       max-width: 66rem; margin: 2rem auto; padding: 0 1rem; }
h1 { font-size: 1.6rem; }
h2 { font-size: 1.15rem; margin: 2rem 0 .5rem; }
summary { margin-top: 2rem; cursor: pointer; }
summary h2 { display: inline; }
h1, p { overflow-wrap: anywhere; }
p { margin: .4rem 0; }
.key { font-size: .9rem; color: #555; }
img { width: 100%; }
picture img { max-width: 56rem; }
.panels { display: grid; grid-template-columns: repeat(auto-fill, minmax(18rem, 1fr));
          gap: 1rem; margin: 1rem 0; align-items: end; }
figure { margin: 0; }
figcaption { font-size: .9rem; font-weight: 600; text-align: center; overflow-wrap: anywhere; }
.table { overflow-x: auto; margin-bottom: .8rem; }
table { border-collapse: collapse; font-size: .9rem; font-variant-numeric: tabular-nums; }
th, td { padding: .3rem .7rem; border-bottom: 1px solid #ddd; vertical-align: top;
         text-align: right; white-space: nowrap; }
th { border-bottom: 2px solid #1a1a1a; white-space: normal; vertical-align: bottom; }
th:first-child, td:first-child { text-align: left; padding-left: 0;
                                 position: sticky; left: 0; background: #fff; }
@media (max-width: 600px) {
  table { font-size: .85rem; }
  th, td { padding: .3rem .45rem; }
  td:first-child { white-space: normal; overflow-wrap: break-word; max-width: 8.5rem; }
}
</style>
</head>
<body>
<h1>{{ title }}</h1>
{% for section in sections %}
{% if section.folded %}
<details><summary><h2>{{ section.heading }}</h2></summary>
{% else %}
<h2>{{ section.heading }}</h2>
{% endif %}
{% if section.answer %}
<p><strong>{{ section.answer }}</strong></p>
{% endif %}
{% if section.draw is not none %}
<picture>
<source media="(max-width: 600px)"
        srcset="data:image/png;base64,{{ png(drawn(section.draw, true)) }}">
<img alt="{{ section.heading }}" src="data:image/png;base64,{{ png(drawn(section.draw, false)) }}">
</picture>
{% endif %}
{% if section.figure is not none %}
<img alt="{{ section.heading }}" src="data:image/png;base64,{{ png(section.figure) }}">
{% endif %}
{% if section.table is not none %}
<div class="table"><table>
<tr>{% for name in section.table.columns %}<th>{{ name }}</th>{% endfor %}</tr>
{% for row in section.table.values %}
<tr>{% for cell in row %}<td>{{ cell }}</td>{% endfor %}</tr>
{% endfor %}
</table></div>
{% endif %}
{% for line in section.text.splitlines() %}
<p>{% for part in parts(line) %}
{% if loop.index is even %}<code>{{ part }}</code>{% else %}{{ part }}{% endif %}
{% endfor %}</p>
{% endfor %}
{% if section.key %}
<p class="key">{{ section.key }}</p>
{% endif %}
{% if section.panels %}
<div class="panels">
{% for caption, draw in section.panels %}
<figure><figcaption>{{ caption }}</figcaption>
<img alt="The objective against {{ caption }}" src="data:image/png;base64,{{ png(panel(draw)) }}">
</figure>
{% endfor %}
</div>
{% endif %}
{% if section.folded %}
</details>
{% endif %}
{% endfor %}
</body>
</html>
"""
