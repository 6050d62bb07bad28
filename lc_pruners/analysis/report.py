"""`analyze`: the findings on a saved search, as text, as JSON and as a page."""

from __future__ import annotations

from dataclasses import asdict
from pathlib import Path
from typing import Any

from lc_pruners.analysis.activity import Activity
from lc_pruners.analysis.findings import Findings
from lc_pruners.analysis.next_steps import next_steps
from lc_pruners.analysis.notes import read_notes
from lc_pruners.analysis.page import Head, Section, as_html, as_text, write_page
from lc_pruners.analysis.results import plain_params
from lc_pruners.analysis.running_section import RunningSection
from lc_pruners.analysis.sections import sections_of
from lc_pruners.analysis.sources import read_source, source_name
from lc_pruners.analysis.tiles import final_tiles
from lc_pruners.analysis.trials import Trial, Trials, finite
from lc_pruners.curves import CurveSet, Direction
from lc_pruners.decision import to_fields
from lc_pruners.readers.choices import Wanted

# The version of what `to_dict` gives.
FORMAT = 1


class Analysis(Findings):
    """What `analyze` found. It prints as text; `to_dict` and `write_html` give the other forms.

    Attributes:
        name: Of the study, file or folder.
        advice: What to do next, as the sentences that the report begins with.
        recommendation: What `recommend` gives; None if no trial finished.
        ranges: The ranges to widen, each with its `name`, and `declared` and `proposed` ends.
        importances: Each parameter's share of the effect on the objective, the largest first.
            It is empty if the trials do not show which matter.
        counts: How many trials are "finished", "stopped", "infeasible", "failed" or "running";
            or "unfinished", where the logs do not say which.
        best: The ten best finished trials, with their `value` and `params`.
        progress: The results against time.
        spending: Steps and seconds, spent and saved.
        stops: Each stopped trial with its forecast, the closest to winning first.
        trends: Whether the five best trials were still improving.
        another: The `gain` to expect from as much budget again, and the `chance` of any.
        front: With several objectives, the Pareto front's `members`, and the `stops` beside it.
            Then whatever ranks by one objective is empty. Otherwise None.
    """

    @property
    def advice(self) -> list[str]:
        return next_steps(self)

    def sections(self) -> list[Section]:
        return sections_of(self)

    def write_html(self, path: str | Path) -> None:
        """Write one self-contained page, with no scripts."""
        if Path(path).suffix.lower() not in (".html", ".htm"):
            # No source of curves has such a suffix, so none can be overwritten by a slip.
            raise ValueError(f"path must end in .html or .htm; got {str(path)!r}.")
        activity = Activity()
        activity.update(self.trials.curves, now=0.0)
        write_final_page(self, Path(path), activity.live(self.trials, now=0.0))

    def __str__(self) -> str:
        return as_text(self.sections())

    def __repr__(self) -> str:
        return f"Analysis({self.name!r}, {self.counts})"

    def to_dict(self) -> dict[str, Any]:
        """The facts as JSON values, as `lc-pruners report --json` prints them."""
        stops = [
            vars(stop)
            | {"interval": stop.interval and list(stop.interval)}
            | {"decision": stop.decision and to_fields(stop.decision, "")}
            for stop in self.stops
        ]
        facts = {
            "format": FORMAT,
            "name": self.name,
            "advice": self.advice,
            "recommendation": self._recommended(),
            "ranges": [
                vars(one) | {"declared": list(one.declared), "proposed": list(one.proposed)}
                for one in self.ranges
            ],
            "importances": self.importances,
            "metric": self.trials.curves.metric,
            "direction": self.trials.direction,
            "judge_by": self.trials.judge_by,
            "bar": self.trials.bar,
            "counts": self.counts,
            "best": list(map(asdict, self.best)),
            "fixed_params": self.fixed_params,
            "progress": asdict(self.progress),
            "spending": asdict(self.spending),
            "stops": stops,
            "checks": asdict(self.checks),
            "trends": list(map(asdict, self.trends)),
            "another": self.another and asdict(self.another),
            "skipped": self.trials.curves.skipped,
            "warnings": self.warnings,
            "winner": self.notes.winner and asdict(self.notes.winner),
        }
        if self.front:
            facts |= dict.fromkeys(["metric", "direction", "judge_by", "bar"])
            facts["front"] = self.front.to_dict()
        return facts

    def _recommended(self) -> dict[str, Any] | None:
        if (pick := self.recommendation) is None or self.chosen is None:
            return None
        return {
            "trial": self.chosen.name,
            "params": plain_params(self.chosen),
            **{key: getattr(pick, key) for key in ("value", "expected", "runs", "basis")},
            "noise": finite(pick.noise),
            "interval": list(map(finite, pick.interval)),
            "doubts": list(pick.doubts),
            "ties": self.ties,
        }


def analyze(
    source: Any,
    *,
    metric: str | None = None,
    direction: Direction | None = None,
    study: str | None = None,
    step: str | None = None,
) -> Analysis:
    """What a search found and spent, and what to do next, whichever pruner it had.

    >>> from lc_pruners import Curve
    >>> runs = [Curve([0.9, 0.6, 0.5], {"lr": 0.1}), Curve([0.8, 0.4, 0.3], {"lr": 0.01})]
    >>> analyze(runs, direction="minimize").best[0].params
    {'lr': 0.01}

    Args:
        source: An Optuna study, anything else that `read_curves` takes, or a list of `Curve`s.
            It is never changed.
        metric: Which metric to read, where there are several.
        direction: "minimize" or "maximize", for the reports, if the source does not say.
        study: Which study or experiment to read, where there are several.
        step: What counts the steps in a log or a table, if the default is not wanted.
    """
    trials = Trials(*read_search(source, Wanted(metric, direction, study, step)))
    return Analysis(study or source_name(source), trials, read_notes(source))


def read_search(source: Any, wanted: Wanted) -> tuple[CurveSet, Direction]:
    """A curve for each trial, and the direction of the objective."""
    curves, way = read_source(source, wanted, need_reports=False)
    if curves.objectives and wanted.direction:
        raise ValueError("With several objectives, leave out direction.")
    # An empty curve stands for a trial only if it has a name or a result.
    curves = curves.where(lambda curve: len(curve) or curve.name or curve.objective is not None)
    if not curves:
        raise ValueError("There is nothing to analyze: no curve has a report.")
    return curves, way


def write_final_page(found: Analysis, path: Path, live: list[Trial]) -> None:
    """It does not reload. It shows these trials as running, unless the search is over."""
    parts = [as_html(found.sections())]
    if live and found.notes.ended is None:
        running = RunningSection().as_html(found.trials, live, found.notes, found.importances)
        parts.insert(0, running)
    head = Head(f"Report on {found.name}", f"A search to {found.trials.goal}.", final_tiles(found))
    write_page(path, head, parts)
