"""The answers to every question about a saved search, as data."""

from __future__ import annotations

from collections import Counter
from dataclasses import asdict, replace
from typing import Any

from lc_pruners.analysis.front import front_of
from lc_pruners.analysis.hindsight import Checks, Tally, checks_of, stops_of
from lc_pruners.analysis.prospects import another_of, trends_of
from lc_pruners.analysis.results import best_of, fixed_params, progress_of
from lc_pruners.analysis.sources import direction_warning
from lc_pruners.analysis.spending import spending_of
from lc_pruners.analysis.trials import Trials
from lc_pruners.decision import to_fields

# The version of what `to_dict` gives.
FORMAT = 1


class Findings:
    """Each is a function of the trials. `sections.SECTIONS` puts them into words."""

    def __init__(self, name: str, trials: Trials) -> None:
        self.name, self.trials = name, trials
        self.counts = dict(Counter(trial.state for trial in trials).most_common())
        self.fixed_params = fixed_params(trials)
        self.progress = progress_of(trials)
        self.spending = spending_of(trials)
        self.front = front_of(trials) if trials.curves.objectives else None
        # The rest rank trials by one objective, which means nothing where there are several.
        one = self.front is None
        self.best = best_of(trials) if one else []
        self.stops = stops_of(trials) if one else []
        self.checks = checks_of(trials) if one else Checks(*[Tally(0, 0, 0, 0)] * 2)
        self.trends = trends_of(trials) if one else []
        self.another = another_of(trials) if one else None
        self.warnings = _warnings(trials) if one else []
        if not one:
            self.progress = replace(self.progress, finishes=[])
            self.spending = replace(self.spending, dry_best_kept=None)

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
        }
        if self.front:
            facts |= dict.fromkeys(["metric", "direction", "judge_by", "bar"])
            facts["front"] = self.front.to_dict()
        return facts


def _warnings(trials: Trials) -> list[str]:
    lines = list(filter(None, [direction_warning(trials.curves, trials.direction)]))
    if any(trial.record.stop and trial.record.stop.objectives for trial in trials):
        lines.append(
            f"the search had several objectives, but this report is on {trials.curves.metric} "
            "alone. Only an Optuna study's shows the Pareto front."
        )
    return lines
