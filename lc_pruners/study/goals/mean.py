"""The goal where the objective is a mean over folds: a better mean than the incumbent's."""

from __future__ import annotations

from functools import partial
from typing import Any

from lc_pruners.decision import Cause
from lc_pruners.forecast import Forecast
from lc_pruners.study.folds import Folds
from lc_pruners.study.goals.goal import Goal, Improvement
from lc_pruners.study.results import Result
from lc_pruners.study.run import Run


class MeanOverFolds(Goal):
    @property
    def _folds(self) -> Folds:
        folds = self.forecaster.state.ranking.folds
        assert folds
        return folds

    def is_done(self, run: Run) -> bool:
        """Folds may come in any order, so the highest step does not show how many are left."""
        return self._folds.done(run) == self._folds.count

    def why_no_forecast(self, run: Run) -> Cause | None:
        return None if self._folds.layout.fits(run) else "past_horizon"

    def rungs(self, run: Run) -> tuple[int, int]:
        """The end of each fold is one. A fold is no fluke, so the one before has no say."""
        if len(run.steps) % self._folds.layout.epochs:
            return 0, 0
        return 0, len(run.steps)

    def spent(self, run: Run, count: int) -> float:
        return self._folds.done(run) / self._folds.count

    def _inputs(self, run: Run) -> object:
        return self.forecaster.state, len(run.steps)

    def _work_out(self, run: Run, count: int) -> Improvement | Cause:
        state, settings = self.forecaster.state, self.forecaster.settings
        if self.incumbent is None:
            return "too_few_trials"
        mean = state.mean_of(run)
        if mean is None:
            return "not_finite"
        chance = mean.chance_to_beat(self.incumbent.objective - settings.min_delta)
        grounds = partial(self._grounds, run, mean, self.incumbent)
        return Improvement(
            chance, settings.top_k, self.spent(run, count), self._folds.done(run), grounds
        )

    def _grounds(self, run: Run, mean: Forecast, incumbent: Result) -> dict[str, Any]:
        forecaster, folds = self.forecaster, self._folds
        median, interval = forecaster.described(mean.score())
        grounds = {
            "horizon": folds.layout.steps[-1],
            "forecast": median,
            "interval": interval,
            "bar": forecaster.ledger.reports.value(incumbent.objective),
            "bar_trial": incumbent.run.name,
        }
        # A mean so far may be a short, flat learning curve, so it is not called folds.
        if not folds.layout.so_far:
            grounds["folds"] = folds.done(run), folds.count
        if forecaster.settings.min_delta:
            grounds["note"] = f"by at least {forecaster.settings.min_delta:g}"
        return grounds
