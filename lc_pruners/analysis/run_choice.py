"""Which runs `lc-pruners forecast` answers for, how far, and which others it looks at."""

from __future__ import annotations

import copy
import math
import re
from contextlib import suppress
from pathlib import Path

import numpy as np

from lc_pruners._checks import as_number
from lc_pruners.curves import Curve, CurveSet, origin_of
from lc_pruners.readers.choices import choose
from lc_pruners.readers.sources import read_curves

# Of the folders beside a run's, this many of the latest are read.
MOST_NEIGHBOURS = 30


def named(curves: CurveSet) -> list[Curve]:
    """The runs that have a finite report. One without a name is called by its place."""
    runs = []
    for place, curve in enumerate(map(copy.copy, curves)):
        curve.name = str(place if curve.name is None else curve.name)
        runs += [curve] if np.isfinite(curve.values).any() else []
    if not runs:
        raise ValueError("No run has a finite report to forecast from.")
    return runs


def chosen_runs(runs: list[Curve], name: str | None, until: float | None) -> list[Curve]:
    """The one named; else the running ones, the stopped ones, the short ones, or the latest."""
    if name is not None:
        by_name = {str(run.name): run for run in runs}
        return [by_name[choose("run", name, by_name)]]
    furthest = max(run.steps[-1] for run in runs)
    ahead = [run for run in runs if until is None or run.steps[-1] < until]
    running = [run for run in ahead if run.status == "running"]
    stopped = [run for run in ahead if run.status == "stopped"]
    short = [run for run in ahead if run.steps[-1] < furthest and run.status != "failed"]
    return running or stopped or short or runs[-1:]


def default_until(run: Curve, every: list[Curve]) -> tuple[float, str]:
    """The step to forecast to, and how it was chosen."""
    now = run.steps[-1]
    # Steps 0, 1, 2 and so on are epochs, as in Lightning, while `max_steps` counts batches.
    in_epochs = np.array_equal(run.steps, np.arange(len(run)))
    if not in_epochs and now < (planned := as_number(run.params.get("max_steps"))) < math.inf:
        return planned, "to the run's max_steps"
    ends = [other.steps[-1] for other in every if other.status == "finished"]
    if (end := max(ends, default=now)) > now:
        return float(end), "to the end of the longest finished run"
    return float(2 * now - origin_of(run.steps)), "twice as far as the run has come"


def runs_beside(source: str, run: Curve, metric: str | None, step: str | None) -> list[Curve]:
    """Where the source is one run's folder, the other runs in folders like it beside it."""
    folder = Path(source).expanduser().resolve()
    if not folder.is_dir():
        return []
    own, neighbours = _kinds(folder), []
    for path in folder.parent.glob("[!.]*"):
        with suppress(OSError):
            if (
                path.is_dir()
                and path.resolve() != folder
                and 2 * len(own & _kinds(path)) >= len(own)
            ):
                neighbours.append((path.stat().st_mtime, path))
    runs = []
    for _, path in sorted(neighbours)[-MOST_NEIGHBOURS:]:
        # What cannot be read as one run with this metric is no context.
        with suppress(ValueError, OSError):
            [other] = named(read_curves(path, metric, step=step))
            runs += [] if _same_run(run, other) else [other]
    return runs


def _kinds(folder: Path) -> set[str]:
    """What a folder holds, without the dates and numbers in the names."""
    return {re.split(r"[\d.-]", path.name)[0] for path in folder.iterdir()}


def _same_run(one: Curve, other: Curve) -> bool:
    """As two checkpoints of one run are."""
    shared = min(len(one), len(other))
    return np.array_equal(one.values[:shared], other.values[:shared], equal_nan=True)
