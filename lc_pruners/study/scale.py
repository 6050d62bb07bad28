"""A change in what the trials report, such as another loss, part of the way through a study.

This is Chow's predictive test (Chow 1960): a model of the earlier trials' reports is tried on the
later ones. Since it reads the parameters, it also notices reports that lie in the old range.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from lc_pruners.cache import Cache
from lc_pruners.curves import LARGEST, Array, Trace, as_trace
from lc_pruners.predictors.params import ParamSpace
from lc_pruners.study.ledger import Ledger, Run
from lc_pruners.study.results import noise_of

# The reports that are tested, by their count.
TESTED = 1, 2, 4, 8
# The model reads at least and at most this many earlier trials, and is tried on this many later.
LEAST_BEFORE, MOST_BEFORE, MOST_AFTER = 4, 32, 12
# It takes this many to use the parameters, or any report but the first.
ENOUGH = 7
# From this many trials on, one model serves a block of trials, to save time.
BLOCKS_FROM, BLOCK = 16, 8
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

# Earlier runs, the later ones that their model missed, and the rarity of that.
Candidate = tuple[Sequence[Run], Sequence[Run], float]


class Change(NamedTuple):
    """`since` is the first run on the new scale. `certain` is whether to tell the user."""

    since: Run
    certain: bool


class ReportModel:
    """Ridge regression of one report on the parameters, their squares and the first report."""

    def __init__(self, earlier: Sequence[Run], count: int) -> None:
        self._count = count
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
        x, y = self._table(later, _reports(later, self._count))
        weights = (x - self._means) @ self._axes.T @ self._solve
        return (y - weights @ self._y) / self._worst / np.hypot(1, np.linalg.norm(weights, axis=1))

    def misses_any(self, later: Sequence[Run]) -> bool:
        return bool(np.abs(self.errors(later)).max() > 1)

    def _table(self, runs: Sequence[Run], reports: Array) -> tuple[Array, Array]:
        points = self._space.encode(_traces(runs)) - 0.5
        first, tested = ((reports - self._centre) / self._unit).T
        return np.hstack([points, points**2, first[:, None] * (self._count > 1)]), tested


class ChangeFinder:
    """Tries each ended run as the first on a new scale."""

    def __init__(self, ledger: Ledger, sign: float) -> None:
        self._ledger, self._sign, self._cache = ledger, sign, Cache()
        self._ended: list[Run] = []
        self._scans = [_Scan(count) for count in TESTED]

    def latest(self) -> Change | None:
        self._cache.age()
        found, changes = list(self._candidates()), []
        near = self._latest_near_the_best() if found else math.inf
        for earlier, later, rarity in found:
            since = min((r for r in later if r.status != "running"), key=lambda run: run.number)
            if since.number > near or _in_other_units(earlier, later):
                changes.append(Change(since, rarity >= 2 and len(later) > LEAST_BEFORE))
        # Several tests find the same change, each a little later than the one before.
        last = max((change.since.number for change in changes), default=0)
        same = [change for change in changes if change.since.number > last - MOST_AFTER]
        return min(same, key=lambda change: change.since.number, default=None)

    def _candidates(self) -> Iterator[Candidate]:
        ended = [run for run in self._ledger.ended if not run.left_out]
        if ended[: len(self._ended)] != self._ended:
            self._ended, self._scans = [], [_Scan(count) for count in TESTED]
        new, self._ended = ended[len(self._ended) :], ended
        running = [run for run in self._ledger.running.values() if run.lowest < math.inf]
        running.sort(key=lambda run: run.number)
        for scan in self._scans:
            new = [r for r in new if len(r.steps) >= scan.count]
            new = [r for r in new if math.isfinite(r.values[scan.count - 1])]
            yield from scan.candidates(new, running if scan.count == 1 else [], self._cache)

    def _latest_near_the_best(self) -> float:
        """The number of that run. A change before it did no harm, or was a sampler's progress."""
        ended, sign = self._ledger.ended, self._sign
        losses = [run.lowest if sign > 0 else -run.highest for run in ended]
        best = ended[losses.index(min(losses))]
        if noise_of([best]) is not None:
            # Flat curves differ only by their level.
            return math.inf
        reach = best.best_loss(sign) + OUT_OF_REACH * (sign * best.first - best.best_loss(sign))
        return max([run.number for run, loss in zip(ended, losses, strict=True) if loss <= reach])


class _Scan:
    """Tests the report of one count, block by block. A block is settled once enough runs follow."""

    def __init__(self, count: int) -> None:
        self.count, self._start = count, LEAST_BEFORE if count == 1 else ENOUGH
        self._runs: list[Run] = []
        self._settled: list[Candidate] = []

    def candidates(self, new: list[Run], running: list[Run], cache: Cache) -> list[Candidate]:
        """`new` holds the runs with such a report that have ended since the last call."""
        self._runs += new
        runs, start, unsettled = self._runs, self._start, []
        while start < len(runs):
            end = start + (1 if start < BLOCKS_FROM else BLOCK)
            earlier, found = tuple(runs[max(0, start - MOST_BEFORE) : start]), []
            model, block = cache(ReportModel, earlier, self.count), tuple(runs[start:end])
            settled = len(runs) >= end + MOST_AFTER
            if cache(model.misses_any, block):
                later = (*runs[start : end + MOST_AFTER], *(() if settled else running))
                misses = cache(_misses, model, len(earlier), later, len(block))
                found = [(earlier, missed, rarity) for missed, rarity in misses]
            if settled:
                self._start, self._settled = end, self._settled + found
            else:
                unsettled += found
            start = end
        return [*self._settled, *unsettled]


def _misses(
    model: ReportModel, n: int, later: Sequence[Run], starts: int
) -> list[tuple[Sequence[Run], float]]:
    """The stretches of runs that a model of `n` missed, with the log to ODDS of their rarity."""
    found, every = [], model.errors(later)
    for start in np.flatnonzero(np.abs(every[:starts]) > 1).tolist():
        # They must err the same way, though a quarter may look ordinary.
        errors = np.sort(every[start : start + MOST_AFTER] * np.sign(every[start]))
        k = len(errors := errors[len(errors) // 4 :])
        # A change comes at once and moves all alike, unlike explosions or a drift.
        if (
            k > 1
            and errors[0] > 1
            and errors[-1 - k // 4] <= ALIKE * min(errors[0], abs(every[start]))
        ):
            rarity = math.log(math.comb(n + k, k), ODDS) + k * math.log(errors[0], ODDS)
            # The first few trials are often a user's own guesses, and so alike.
            if (rarity := rarity if n >= ENOUGH else rarity / 2) >= 1:
                found.append((later[start : start + MOST_AFTER], rarity))
    return found


def _in_other_units(earlier: Sequence[Run], later: Sequence[Run]) -> bool:
    """Whether every quartile of the first reports has moved. A sampler's progress moves some."""
    old, new = (np.percentile(abs(_reports(runs, 1)), [25, 50, 75]) for runs in (earlier, later))
    return bool((new > UNITS * old).all() or (old > UNITS * new).all())


def _reports(runs: Sequence[Run], count: int) -> Array:
    """Each run's first finite report, and its report of this count."""
    pairs = [(run.first, run.values[count - 1] if count > 1 else run.first) for run in runs]
    return np.clip(pairs, -LARGEST, LARGEST)


def _traces(runs: Sequence[Run]) -> list[Trace]:
    return [as_trace(run.curve(), "minimize") for run in runs]
