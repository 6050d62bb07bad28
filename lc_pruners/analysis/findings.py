"""The answers to every question about a saved search, as data."""

from __future__ import annotations

from collections import Counter
from dataclasses import asdict
from typing import Any

from lc_pruners.analysis.hindsight import checks_of, stops_of
from lc_pruners.analysis.prospects import another_of, trends_of
from lc_pruners.analysis.results import best_of, fixed_params, progress_of
from lc_pruners.analysis.spending import spending_of
from lc_pruners.analysis.trials import Trials
from lc_pruners.bench.direction import direction_warning
from lc_pruners.decision import to_fields

# The version of what `to_dict` gives.
FORMAT = 1


class Findings:
    """Each is a function of the trials. `sections.SECTIONS` puts them into words."""

    def __init__(self, name: str, trials: Trials) -> None:
        self.name, self.trials = name, trials
        self.counts = dict(Counter(trial.state for trial in trials).most_common())
        self.best = best_of(trials)
        self.fixed_params = fixed_params(trials)
        self.progress = progress_of(trials)
        self.spending = spending_of(trials)
        self.stops = stops_of(trials)
        self.checks = checks_of(trials)
        self.trends = trends_of(trials)
        self.another = another_of(trials)
        self.warnings = list(filter(None, [direction_warning(trials.curves, trials.direction)]))

    def to_dict(self) -> dict[str, Any]:
        """The facts as JSON values, as `lc-pruners report --json` prints them."""
        stops = [
            vars(stop)
            | {"interval": stop.interval and list(stop.interval)}
            | {"decision": stop.decision and to_fields(stop.decision, "")}
            for stop in self.stops
        ]
        return {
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
