"""The answers to every question about a saved search, as data."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace
from functools import cached_property

from lc_pruners.advice.advice import Advice
from lc_pruners.advice.importance import importances_of
from lc_pruners.analysis.front import front_of
from lc_pruners.analysis.hindsight import Checks, Tally, checks_of, endings_of, stops_of
from lc_pruners.analysis.prospects import another_of, trends_of
from lc_pruners.analysis.results import best_of, fixed_params, progress_of
from lc_pruners.analysis.sources import direction_warning
from lc_pruners.analysis.spending import spending_of
from lc_pruners.analysis.trials import Trials
from lc_pruners.study.saved import forecaster_of


class Findings:
    """`Analysis` describes the attributes."""

    def __init__(self, name: str, trials: Trials) -> None:
        self.name, self.trials = name, trials
        self.counts = dict(
            Counter(t.state if t.curve.status_known else "unfinished" for t in trials).most_common()
        )
        self.fixed_params = fixed_params(trials)
        self.progress = progress_of(trials)
        self.spending = spending_of(trials)
        self.front = front_of(trials) if trials.curves.objectives else None
        # The rest rank trials by one objective, which means nothing where there are several.
        one = self.front is None
        if one:
            model = Advice.of_saved(trials.curves, trials.forecaster)
        else:
            # Of no trials, the model says nothing.
            model = Advice.of_saved([], forecaster_of([], trials.direction))
        self.recommendation, self.ranges = model.recommendation, model.ranges
        self.prospect, self.importances = model.prospect(), importances_of(model.surrogate)
        self.dimensions = model.surrogate.space.dimensions if model.surrogate else ()
        pick, trial_of = self.recommendation, {trial.curve: trial for trial in trials}
        self.chosen = trial_of[pick.trial] if pick else None
        self.ties = [trial_of[curve].name for curve in pick.ties] if pick else []
        self.endings = endings_of(trials) if one else {}
        self.best = best_of(trials) if one else []
        self.stops = stops_of(trials) if one else []
        self.trends = trends_of(trials) if one else []
        self.another = another_of(trials, self.prospect) if one else None
        self.warnings = _warnings(trials) if one else []
        if not one:
            self.progress = replace(self.progress, finishes=[])
            self.spending = replace(self.spending, dry_best_kept=None)

    @cached_property
    def checks(self) -> Checks:
        """How often forecasts held."""
        return Checks(*[Tally(0, 0, 0, 0)] * 2) if self.front else checks_of(self.trials)


def _warnings(trials: Trials) -> list[str]:
    lines = list(filter(None, [direction_warning(trials.curves, trials.direction)]))
    if any(trial.record.stop and trial.record.stop.objectives for trial in trials):
        lines.append(
            f"the search had several objectives, but this report is on {trials.curves.metric} "
            "alone. Only an Optuna study's shows the Pareto front."
        )
    return lines
