"""An Optuna sampler and pruner, in the ordinary loop of reporting and asking whether to stop."""

from __future__ import annotations

import math
from collections.abc import Iterator

import optuna
from optuna.pruners import BasePruner
from optuna.samplers import BaseSampler
from optuna.trial import TrialState

from lc_pruners.bench.race.search import Run, Search, Searcher


class OrdinaryLoop(Searcher):
    """Args:
    log_loss: Whether a trial's result is `Search.log_loss`, and not the loss as it is.
    """

    def __init__(
        self, search: Search, sampler: BaseSampler, pruner: BasePruner, log_loss: bool = False
    ) -> None:
        self._search, self._log_loss = search, log_loss
        self.study = optuna.create_study(
            # Hyperband draws its brackets from the study's name.
            study_name=f"study-{search.seed}",
            storage=search.clock.storage(),
            sampler=sampler,
            pruner=pruner,
        )

    def work(self) -> Iterator[float]:
        while self._search.can_start():
            with self._search.clock.shown():
                trial = self.study.ask()
            yield from self._train(self._search.start(trial))

    def _train(self, run: Run) -> Iterator[float]:
        while not run.finished:
            reported = yield from self._search.advance(run)
            with self._search.clock.shown():
                if reported:
                    run.trial.report(run.reports[-1], len(run.reports))
                if run.finished:
                    self.study.tell(run.trial, self._result(run.reports[-1]))
                elif run.trial.should_prune():
                    self.study.tell(run.trial, state=TrialState.PRUNED)
                    break
        self._search.stop(run)

    def _result(self, loss: float) -> float:
        if self._log_loss:
            return self._search.log_loss(loss)
        # Told NaN, Optuna fails the trial, and its samplers learn nothing from it.
        return math.inf if math.isnan(loss) else loss
