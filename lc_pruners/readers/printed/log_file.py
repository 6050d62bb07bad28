"""A file of printed output, as a source of one run's curve."""

from __future__ import annotations

import re
from pathlib import Path

from lc_pruners.curves import Curve, CurveSet
from lc_pruners.readers import columns, metric_names
from lc_pruners.readers.choices import NoSuchChoice, Wanted, listed, refuse_study
from lc_pruners.readers.printed.choice import PrintedCurve, Unclear, read_curve
from lc_pruners.readers.printed.listing import shortened, survey
from lc_pruners.readers.printed.metric import Metric
from lc_pruners.readers.printed.output import PrintedOutput

# What `lc-pruners tune` calls a trial's log.
OUTPUT = "output.log"
SUFFIXES = (".log", ".out", ".err", ".txt")
CHUNK = 2**18


def is_printed(path: Path, head: bytes) -> bool:
    """Such suffixes are also given to tables, which begin with a header, and to JSON lines."""
    # A shared disk may leave a few zeros in a log. Many mean that it is no UTF-8 text.
    if path.suffix.lower() not in SUFFIXES or 4 * head.count(b"\0") > len(head):
        return False
    if path.name == OUTPUT:
        return True
    lines = head.decode("utf-8-sig", errors="replace").strip().splitlines()
    if all(re.match(r'\s*(\{\s*"|$)', line) for line in lines):
        return False
    return not any(map(_is_header_of_table, lines[:50]))


def _is_header_of_table(line: str) -> bool:
    cells = [cell.strip() for cell in re.split(r"[,;\t|]", line)]
    if len(cells) < 2 or line.lstrip().startswith("|") or re.search(r"[:=]|\s-?\d", line):
        return False
    if columns.find_step(cells, None) or columns.find(cells, columns.RUN + columns.VALUE):
        return True
    return any(map(metric_names.direction_of, cells))


def feed_file(output: PrintedOutput, path: Path) -> None:
    with path.open("rb") as file:
        while chunk := file.read(CHUNK):
            output.feed(chunk)


def read_printed(path: Path, wanted: Wanted) -> CurveSet:
    refuse_study(wanted.study)
    if wanted.step is not None:
        raise ValueError(f"printed output shows its own steps; leave out the step {wanted.step!r}.")
    metric = wanted.metric or _default_metric(path)
    found = _read_metric(path, metric)
    steps = found.steps.values if found.steps else None
    name = path.parent.name if path.name == OUTPUT else path.stem
    curve = Curve(found.values, steps=steps, name=name)
    curves = CurveSet([curve], metric=Metric(metric).as_read(found.choice.key.split))
    curves.direction = None if wanted.direction else metric_names.direction_of(metric.split("#")[0])
    curves.first_line = shortened(found.first_line)
    return curves


def _read_metric(path: Path, metric: str) -> PrintedCurve:
    output = PrintedOutput(Metric(metric))
    feed_file(output, path)
    output.finish()
    try:
        found = read_curve(output, ended=True)
    except Unclear as error:
        raise ValueError(f"{error}; choose with --metric: {_choices(path, metric)}.") from None
    if found is None:
        raise NoSuchChoice(f"it has no metric {metric!r}; the choices are {_choices(path)}.")
    return found


def _default_metric(path: Path) -> str:
    named = survey(path)
    names = [one.name for one in named if one.n_reports > 1] or [one.name for one in named]
    if not names:
        raise ValueError("it is no table, and none of its lines has a name with a number.")
    return metric_names.pick(None, names)


def _choices(path: Path, metric: str | None = None) -> str:
    """For a metric that fits several series, each with a line that shows it."""
    named = survey(path)
    if metric is None:
        return listed(one.name for one in named) or "none"
    wanted = Metric(metric).quantity
    alike = [one for one in named if wanted <= Metric(one.name).quantity]
    return "; ".join(f"{one.name!r}, as in {shortened(one.line)!r}" for one in alike[:10])
