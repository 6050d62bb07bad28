"""Keeps a predictor conditioned on a study, in a way that any process can repeat."""

from __future__ import annotations

import copy
import math
from collections.abc import Hashable
from operator import attrgetter

from lc_pruners.curves import as_trace
from lc_pruners.predictors.base import Evidence, Predictor
from lc_pruners.stopping.ledger import Ledger
from lc_pruners.stopping.run import Run

# A trained predictor is refitted each time the ended trials have grown by this factor.
REFIT_GROWTH = 1.3
# A predictor that reads context gets this many of the latest trials, and of the best finished.
# More costs time at every trial.
LATEST, BEST = 64, 16


def refit_size(n_ended: int) -> int:
    """How many of the first trials to have ended a trained predictor learns from."""
    size = 0
    while (larger := max(size + 1, math.floor(size * REFIT_GROWTH))) <= n_ended:
        size = larger
    return size


class Refitter:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._key: Hashable = None
        self._evidence: object = None
        self._fitted: Predictor | Exception | None = None

    def key(self, run: Run) -> Hashable:
        """Changes whenever the predictor for this run, or the bar, may have."""
        ledger = self._ledger
        if len(ledger.running) == 1 and run.status == "running":
            return len(ledger.ended)
        return len(ledger.ended), run, *(other.curve() for other in self._others(run))

    def predictor_for(self, run: Run, set_aside: frozenset[Run]) -> Predictor | None:
        """A predictor conditioned on the other runs, or None if there is nothing to learn from.

        Runs that are `set_aside` are kept out of its context, where they would count as rivals.
        """
        ledger, template = self._ledger, self._ledger.settings.template
        if template._fitted:
            if template.direction != ledger.direction:
                raise ValueError(
                    f"the predictor was fitted with direction={template.direction!r}, "
                    f"but the reports' is {ledger.direction!r}"
                )
            return template
        if (key := (self.key(run), set_aside)) != self._key:
            self._refit(run, set_aside)
            self._key = key
        if isinstance(self._fitted, Exception):
            raise self._fitted.with_traceback(None)
        return self._fitted

    def _refit(self, run: Run, set_aside: frozenset[Run]) -> None:
        ledger = self._ledger
        if ledger.settings.template._reads_context:
            best = [result.run for result in ledger.outlook.ranked[:BEST]]
            chosen = {*best, *ledger.ended[-LATEST:], *self._others(run)[-LATEST:]} - {run}
            runs = sorted(chosen - set_aside, key=attrgetter("number"))
        else:
            runs = ledger.ended[: refit_size(len(ledger.ended))]
        curves = [other.curve() for other in runs]
        horizons = [max(ledger.horizon(other) or 0.0, other.steps[-1]) for other in runs]
        if (evidence := (curves, horizons, ledger.outlook.judge_by)) != self._evidence:
            self._evidence, self._fitted = evidence, None
            if any(len(as_trace(curve, ledger.direction).steps) for curve in curves):
                self._fitted = self._fit(Evidence(*evidence, ledger.settings.history))

    def _fit(self, evidence: Evidence) -> Predictor | Exception:
        """A failure is kept like a result, so that a costly fit is not retried at every report."""
        predictor = copy.copy(self._ledger.settings.template)
        predictor.direction = self._ledger.direction
        try:
            return predictor.fit(evidence)
        except Exception as error:
            return error

    def _others(self, run: Run) -> list[Run]:
        others = [r for r in self._ledger.running.values() if r is not run and r.steps]
        return sorted(others, key=attrgetter("number"))
