"""From any source to its analysis, and on to text or a page."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

from optuna import Study

from lc_pruners.analysis.findings import Findings
from lc_pruners.analysis.page import Section, as_text, write_report
from lc_pruners.analysis.records import records_of
from lc_pruners.analysis.sections import sections_of
from lc_pruners.analysis.sources import read_source, source_name
from lc_pruners.analysis.trials import Trials
from lc_pruners.curves import Curve, CurveSet, Direction
from lc_pruners.readers.sources import read_curves


class Analysis(Findings):
    """What `analyze` found. It prints as text; `to_dict` and `write_html` give the other forms.

    Attributes:
        name: Of the study, file or folder.
        counts: How many trials are "finished", "stopped", "infeasible", "failed" or "running".
        best: The ten best finished trials, with their `value` and `params`.
        progress: The results against time.
        spending: Steps and seconds, spent and saved.
        stops: Each stopped trial with its forecast, the closest to winning first.
        checks: How often forecasts held.
        trends: Whether the five best trials were still improving.
        another: The `chance` that as many trials again would find a better one.
        front: With several objectives, the Pareto front's `members`, and the `stops` beside it.
            Then `best`, `stops`, `checks`, `trends` and `another` are empty. Otherwise None.
    """

    def sections(self) -> list[Section]:
        return sections_of(self)

    def write_html(self, path: str | Path) -> None:
        """Write one self-contained page, with no scripts."""
        if Path(path).suffix.lower() not in (".html", ".htm"):
            # No source of curves has such a suffix, so none can be overwritten by a slip.
            raise ValueError(f"path must end in .html or .htm; got {str(path)!r}.")
        write_report(path, f"Report on {self.name}", self.sections())

    def __str__(self) -> str:
        return as_text(self.sections())

    def __repr__(self) -> str:
        return f"Analysis({self.name!r}, {self.counts})"


def analyze(
    source: Any,
    *,
    metric: str | None = None,
    direction: Direction | None = None,
    study: str | None = None,
) -> Analysis:
    """What a search found and spent, and what more would bring, whichever pruner it had.

    >>> runs = [Curve([0.9, 0.6, 0.5], {"lr": 0.1}), Curve([0.8, 0.4, 0.3], {"lr": 0.01})]
    >>> analyze(runs, direction="minimize").best[0].params
    {'lr': 0.01}

    Args:
        source: An Optuna study, anything else that `read_curves` takes, or a list of `Curve`s.
            It is never changed.
        metric: Which metric to read, where there are several.
        direction: "minimize" or "maximize", for the reports, if the source does not say.
        study: Which study or experiment to read, where there are several.
    """
    name = study or (source.study_name if isinstance(source, Study) else "a search")
    if isinstance(source, str | os.PathLike):
        curves, _ = read_source(os.fspath(source), metric, direction, study)
        name = study or source_name(os.fspath(source))
    elif isinstance(source, CurveSet | list | tuple):
        curves = _given(source, metric, direction)
    else:
        curves = read_curves(source, metric, direction, study)
    if curves.objectives and direction:
        raise ValueError("With several objectives, leave out direction.")
    if curves.direction is None:
        raise ValueError(
            f"The source does not say which way {curves.metric or 'its metric'} improves; "
            'pass direction="minimize" or direction="maximize".'
        )
    return Analysis(name, Trials(curves, curves.direction, records_of(source, curves, study)))


def _given(source: Any, metric: str | None, direction: Direction | None) -> CurveSet:
    known = source if isinstance(source, CurveSet) else CurveSet(source)
    if strangers := [item for item in known if not isinstance(item, Curve)]:
        raise TypeError(
            f"Expected a Curve; got a {type(strangers[0]).__name__}. Use Curve(values)."
        )
    if not any(map(len, known)):
        raise ValueError("There is nothing to analyze: no curve has a report.")
    return CurveSet(
        filter(len, known),
        metric=metric or known.metric,
        direction=direction or known.direction,
        skipped=known.skipped,
        objectives=known.objectives,
    )
