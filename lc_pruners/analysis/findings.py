"""The answers to every question about a saved search, as data."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

from lc_pruners.advice.advice import Advice
from lc_pruners.advice.convergence import Prospect
from lc_pruners.advice.importance import importances_of
from lc_pruners.advice.ranges import Widening
from lc_pruners.advice.recommendation import Recommendation
from lc_pruners.analysis.front import front_of
from lc_pruners.analysis.hindsight import Checks, Stop, Tally, checks_of, endings_of, stops_of
from lc_pruners.analysis.notes import Notes
from lc_pruners.analysis.prospects import Another, Trend, another_of, trends_of
from lc_pruners.analysis.results import (
    Best,
    best_of,
    counts_of,
    fixed_params,
    plain_params,
    progress_of,
    varied_params,
)
from lc_pruners.analysis.sources import direction_warning
from lc_pruners.analysis.spending import spending_of
from lc_pruners.analysis.trials import Trial, Trials
from lc_pruners.sampling.space import Dimension


class Findings:
    """`Analysis` describes the attributes."""

    def __init__(self, name: str, trials: Trials, notes: Notes | None = None) -> None:
        self.name, self.trials, self.notes = name, trials, notes or Notes()
        self.counts = counts_of(trials, is_over=self.notes.ended is not None)
        self.fixed_params = fixed_params(trials)
        self.progress = progress_of(trials)
        self.spending = spending_of(trials)
        self.front = front_of(trials) if trials.curves.objectives else None
        self.recommendation: Recommendation | None = None
        self.chosen: Trial | None = None
        self.ties: list[str] = []
        self.repeated: list[list[Trial]] = []
        self.ranges: list[Widening] = []
        self.prospect: Prospect | None = None
        self.importances: dict[str, float] = {}
        self.dimensions: Sequence[Dimension] = ()
        self.endings: dict[Trial, float] = {}
        self.best: list[Best] = []
        self.stops: list[Stop] = []
        self.trends: list[Trend] = []
        self.another: Another | None = None
        self.warnings: list[str] = []
        if self.front:
            self.progress = replace(self.progress, finishes=[])
            self.spending = replace(self.spending, dry_best_kept=None)
        else:
            self._rank()
        self.varied_params = varied_params(trials, self.importances)

    def _rank(self) -> None:
        """All that ranks the trials by one objective."""
        trials = self.trials
        model = Advice.of_saved(trials.curves, trials.forecaster)
        self.recommendation, self.ranges = model.recommendation, model.ranges
        self.prospect, self.importances = model.prospect(), importances_of(model.surrogate)
        if model.surrogate:
            self.dimensions = model.surrogate.space.dimensions
        if self.recommendation:
            trial_of = {trial.curve: trial for trial in trials}
            self.chosen = trial_of[self.recommendation.trial]
            self.ties = [trial_of[curve].name for curve in self.recommendation.ties]
            self.repeated = [[trial_of[curve] for curve in group] for group in model.repeated]
        self.endings = endings_of(trials)
        self.best = best_of(trials)
        self.stops = stops_of(trials)
        self.trends = trends_of(trials)
        self.another = another_of(trials, self.prospect)
        self.warnings = _warnings(trials)

    def own_params(self, trial: Trial) -> dict[str, Any]:
        """Those of `varied_params` that it has, in their order."""
        params = plain_params(trial)
        return {name: params[name] for name in self.varied_params if name in params}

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
