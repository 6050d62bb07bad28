"""A change in what the trials report, such as another loss, part of the way through a study.

This is Chow's predictive test (Chow 1960): a model of the earlier trials' reports is tried on the
later ones. Since it reads the parameters, it also notices reports that lie in the old range.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lc_pruners.curves import LARGEST, Array, Trace
from lc_pruners.predictors.params import ParamSpace
from lc_pruners.study.ledger import Ledger, Run
from lc_pruners.study.results import noise_of

# The reports that are tested, by their count.
TESTED = 1, 2, 4, 8
# The model reads at least and at most this many earlier trials, and is tried on this many later.
LEAST_BEFORE, MOST_BEFORE, MOST_AFTER = 4, 32, 12
# It takes this many to use the parameters, or any report but the first.
ENOUGH = 7
# A run of errors must be rarer than one in this. Lower notices sooner, and finishes more trials.
# The user is told at its square.
ODDS = 1000.0
# The errors after a change are within this factor of one another.
ALIKE = 2.5
# Reports that grow or shrink by this factor are in other units.
UNITS = 20.0
# A change matters if later trials miss the old best by this share of what that trial learned.
OUT_OF_REACH = 0.1
# An error of this share of the earlier reports' range is never a surprise.
SLIGHT = 0.05
# The ridge's. The last ignores the parameters, and is used alone while there are few trials.
PENALTIES = np.array([1e-3, 0.03, 1.0, 1e6])


class Change(NamedTuple):
    """`since` is the first run on the new scale. `certain` is whether to tell the user."""

    since: Run
    certain: bool


class ReportModel:
    """Ridge regression of one report on the parameters, their squares and the first report."""

    def __init__(self, earlier: Sequence[Run], count: int) -> None:
        self.earlier, self.count = earlier, count
        self._space = ParamSpace.of(_traces(earlier))
        reports = _reports(earlier, count)
        if enough := len(earlier) >= ENOUGH:
            # One run that exploded must not hide a change.
            low, high = np.sort(reports, axis=0)[[1, -2]]
            reports = reports.clip(low - 5 * (high - low), high + 5 * (high - low))
        self._centre, self._unit = reports.mean(axis=0), np.ptp(reports, axis=0) + 1e-100
        x, y = self._table(earlier, reports)
        self._means = x.mean(axis=0)
        u, s, self._axes = np.linalg.svd(x - self._means, full_matrices=False)
        penalties = PENALTIES if enough else PENALTIES[-1:]
        shrinkage = s**2 / (s**2 + penalties[:, None])
        leverage = shrinkage @ (u**2).T + 1 / len(y)
        left_out = np.abs(y - shrinkage * (y @ u) @ u.T) / (1 - leverage)
        best = left_out.mean(axis=1).argmin()
        self._solve = (s / (s**2 + penalties[best]))[:, None] * u.T
        self._y, self._worst = y, left_out[best].max() + SLIGHT

    def errors(self, later: Sequence[Run]) -> Array:
        """Each run's error, as a multiple of the worst leave-one-out error."""
        x, y = self._table(later, _reports(later, self.count))
        weights = (x - self._means) @ self._axes.T @ self._solve
        return (y - weights @ self._y) / self._worst / np.hypot(1, np.linalg.norm(weights, axis=1))

    def _table(self, runs: Sequence[Run], reports: Array) -> tuple[Array, Array]:
        points = self._space.encode(_traces(runs)) - 0.5
        first, tested = ((reports - self._centre) / self._unit).T
        return np.c_[points, points**2, first * (self.count > 1)], tested


class ChangeFinder:
    """Keeps, for each ended run that its predecessors did not foresee, the model that missed it."""

    def __init__(self, ledger: Ledger, sign: float) -> None:
        self._ledger, self._sign = ledger, sign
        self._missed: dict[tuple[int, int, Run], ReportModel | None] = {}

    def latest(self) -> Change | None:
        ended = [run for run in self._ledger.ended if not run.left_out]
        running = [run for run in self._ledger.running.values() if run.lowest < math.inf]
        running.sort(key=lambda run: run.number)
        changes: list[Change] = []
        for count in TESTED:
            ended = [
                r for r in ended if len(r.steps) >= count and math.isfinite(r.values[count - 1])
            ]
            for index in range(LEAST_BEFORE if count == 1 else ENOUGH, len(ended)):
                if model := self._model_that_missed(ended, index, count):
                    later = [*ended[index : index + MOST_AFTER], *running * (count == 1)]
                    if change := self._change(model, later[:MOST_AFTER]):
                        changes.append(change)
        # Several tests find the same change, each a little later than the one before.
        last = max((change.since.number for change in changes), default=0)
        same = [change for change in changes if change.since.number > last - MOST_AFTER]
        return min(same, key=lambda change: change.since.number, default=None)

    def _model_that_missed(self, runs: list[Run], index: int, count: int) -> ReportModel | None:
        if (key := (count, index, runs[index])) not in self._missed:
            model = ReportModel(runs[max(0, index - MOST_BEFORE) : index], count)
            self._missed[key] = model if abs(model.errors([runs[index]])[0]) > 1 else None
        return self._missed[key]

    def _change(self, model: ReportModel, later: list[Run]) -> Change | None:
        first = (errors := model.errors(later))[0]
        # They must err the same way, though a quarter may look ordinary.
        errors = np.sort(errors * np.sign(first))[len(later) // 4 :]
        k, n = len(errors), len(model.earlier)
        # A change comes at once and moves all alike, unlike explosions or a drift.
        if k < 2 or errors[0] <= 1 or errors[-1 - k // 4] > ALIKE * min(errors[0], abs(first)):
            return None
        rarity = math.log(math.comb(n + k, k), ODDS) + k * math.log(errors[0], ODDS)
        # The first few trials are often a user's own guesses, and so alike.
        if (rarity := rarity if n >= ENOUGH else rarity / 2) < 1:
            return None
        since = min((run for run in later if run.status != "running"), key=lambda run: run.number)
        old, new = (float(np.median([r.first for r in runs])) for runs in (model.earlier, later))
        certain = rarity >= 2 and k >= LEAST_BEFORE
        if max(abs(old), abs(new)) > UNITS * min(abs(old), abs(new)):
            return Change(since, certain)
        # Samplers do find better regions, and where nothing learns, trials differ by their level.
        ended, sign = self._ledger.ended, self._sign
        before = [run for run in ended if run.number < since.number] or model.earlier
        best = min(before, key=lambda run: run.best_loss(sign))
        learned = sign * best.first - best.best_loss(sign)
        lowest = min(run.best_loss(sign) for run in ended if run.number >= since.number)
        miss = lowest - best.best_loss(sign)
        stands = miss > OUT_OF_REACH * learned and noise_of([best]) is None
        return Change(since, certain) if stands else None


def _reports(runs: Sequence[Run], count: int) -> Array:
    """Each run's first finite report, and its report of this count."""
    pairs = [(run.first, run.values[count - 1] if count > 1 else run.first) for run in runs]
    return np.clip(pairs, -LARGEST, LARGEST)


def _traces(runs: Sequence[Run]) -> list[Trace]:
    return [Trace(np.zeros(0), np.zeros(0), run.params, finished=False) for run in runs]
