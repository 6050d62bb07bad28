"""A change in what the trials report, such as another loss, part of the way through a study.

This is Chow's predictive test (Chow 1960): a model of the earlier trials' reports is tried on the
later ones. Since it reads the parameters, it also notices reports that lie in the old range.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from lc_pruners.cache import Cache
from lc_pruners.curves import LARGEST, Array, Trace
from lc_pruners.predictors.params import ParamSpace
from lc_pruners.study.regression import Ridge
from lc_pruners.study.results import noise_of
from lc_pruners.study.run import Run

# The reports that are tested, by their count.
TESTED = 1, 2, 4, 8
# The model reads at least and at most this many earlier trials, and is tried on this many later.
LEAST_BEFORE, MOST_BEFORE, MOST_AFTER = 4, 32, 12
# It takes this many to use the parameters, or any report but the first.
ENOUGH = 7
# From this many trials on, one model serves a block of as many, to save time.
BLOCK = 8
# A run of errors must be rarer than one in this. Lower notices sooner, and finishes more trials.
ODDS = 1000.0
# The user is told once this many trials have shown the change.
CONVINCING = 8
# The errors after a change are within this factor of one another.
ALIKE = 2.5
# Reports that grow or shrink by this factor are in other units.
UNITS = 20.0
# A change matters if later trials miss the old best by this share of what that trial learned.
OUT_OF_REACH = 0.1
# An error of this share of the earlier reports' range is never a surprise.
SLIGHT = 0.05
# The noises among which the regression chooses, for weights of size 1. The last leaves a mean.
NOISES = 0.03, 0.17, 1.0, 1000.0

Runs = tuple[Run, ...]


class Change(NamedTuple):
    """`since` is the first run on the new scale. `certain` is whether to tell the user."""

    since: Run
    certain: bool


class Stretch(NamedTuple):
    """Runs in a row that the model of the `earlier` ones missed, and the log odds against that."""

    earlier: Runs
    later: Runs
    rarity: float


class ReportModel:
    """Regression of one report on the parameters, their squares and the first report."""

    def __init__(self, earlier: Runs, count: int) -> None:
        self.earlier, self.count = earlier, count
        self._space = ParamSpace.of(_traces(earlier))
        reports = _reports(earlier, count)
        noises: Sequence[float] = NOISES[-1:]
        if len(earlier) >= ENOUGH:
            noises = NOISES
            # One run that exploded must not hide a change.
            low, high = np.sort(reports, axis=0)[[1, -2]]
            reports = reports.clip(low - 5 * (high - low), high + 5 * (high - low))
        self._centre, self._unit = reports.mean(axis=0), np.ptp(reports, axis=0) + 1e-100
        x, y = self._table(earlier, reports)
        # The last column is the intercept's, which is left free.
        fits = {
            noise: Ridge(x, y, np.r_[np.ones(x.shape[1] - 1), 100 * noise], noise)
            for noise in noises
        }
        self._noise = min(fits, key=lambda noise: np.abs(fits[noise].leave_one_out_errors).mean())
        self._ridge = fits[self._noise]
        self._worst = np.abs(self._ridge.leave_one_out_errors).max() + SLIGHT

    def errors(self, later: Runs) -> Array:
        """Each run's error, as a multiple of the largest that is to be expected there."""
        x, y = self._table(later, _reports(later, self.count))
        widening = np.sqrt(1 + self._ridge.variance(x) / self._noise**2)
        return (y - self._ridge.mean(x)) / (self._worst * widening)

    def _table(self, runs: Runs, reports: Array) -> tuple[Array, Array]:
        points = self._space.encode(_traces(runs)) - 0.5
        first, tested = ((reports - self._centre) / self._unit).T
        inputs = [points, points**2]
        if self.count > 1:
            inputs.append(first)
        return np.column_stack([*inputs, np.ones(len(runs))]), tested


class ChangeFinder:
    """Tries each ended run as the first on a new scale. Runs are tested in blocks."""

    def __init__(self) -> None:
        self._cache = Cache()
        # A block is settled once enough runs follow it. `_read` is all that those blocks read.
        self._read: Runs = ()
        self._settled: list[Stretch] = []
        self._start = LEAST_BEFORE

    def latest(self, ended: Runs, running: Runs) -> Change | None:
        """All these runs have a finite report."""
        self._cache.age()
        if ended[: len(self._read)] != self._read:
            self._read, self._settled, self._start = (), [], LEAST_BEFORE
        start, unsettled = self._start, []
        while start < len(ended):
            end = start + (1 if start < 2 * BLOCK else BLOCK)
            if end + MOST_AFTER <= len(ended):
                self._settled += self._stretches(ended, start, end, ())
                self._read, self._start = ended[: end + MOST_AFTER], end
            else:
                unsettled += self._stretches(ended, start, end, running)
            start = end
        return _latest_change([*self._settled, *unsettled], ended)

    def _stretches(self, ended: Runs, start: int, end: int, running: Runs) -> list[Stretch]:
        """Those that begin in the block from `start` to `end`."""
        earlier, block = ended[max(0, start - MOST_BEFORE) : start], ended[start:end]
        cache, stretches = self._cache, []
        for model in cache(_models_that_miss, cache(_models, earlier), block):
            later = _with_report(ended[start : end + MOST_AFTER], model.count)
            if model.count == 1:
                later += running
            stretches += cache(_missed, model, later, len(_with_report(block, model.count)))
        return stretches


def _latest_change(stretches: list[Stretch], ended: Runs) -> Change | None:
    if not stretches:
        return None
    near = _latest_near_the_best(ended)
    changes = []
    for stretch in stretches:
        witnesses = [run for run in stretch.later if run.status != "running"]
        since = min(witnesses, key=lambda run: run.number)
        if since.number > near or _in_other_units(stretch):
            certain = stretch.rarity >= 2 and len(witnesses) >= CONVINCING
            changes.append(Change(since, certain))
    if not changes:
        return None
    # Several tests find the same change, each a little later than the one before.
    last = max(change.since.number for change in changes)
    same = [change for change in changes if change.since.number > last - MOST_AFTER]
    first = min(same, key=lambda change: change.since.number)
    return Change(first.since, any(change.certain for change in same))


def _models(earlier: Runs) -> tuple[ReportModel, ...]:
    models = []
    for count in TESTED:
        runs = _with_report(earlier, count)
        if len(runs) >= (LEAST_BEFORE if count == 1 else ENOUGH):
            models.append(ReportModel(runs, count))
    return tuple(models)


def _models_that_miss(models: Sequence[ReportModel], block: Runs) -> list[ReportModel]:
    missing = []
    for model in models:
        runs = _with_report(block, model.count)
        if runs and np.abs(model.errors(runs)).max() > 1:
            missing.append(model)
    return missing


def _missed(model: ReportModel, later: Runs, n_starts: int) -> list[Stretch]:
    """The stretches that begin with one of the first `n_starts` runs."""
    errors, stretches = model.errors(later), []
    for start in np.flatnonzero(np.abs(errors[:n_starts]) > 1).tolist():
        rows = slice(start, start + MOST_AFTER)
        rarity = _rarity(errors[rows], len(model.earlier))
        if rarity >= 1:
            stretches.append(Stretch(model.earlier, later[rows], rarity))
    return stretches


def _rarity(errors: Array, n_earlier: int) -> float:
    """The log to `ODDS` of the odds against such errors, or 0 if they do not look like a change."""
    # They must err the same way as the first, though a quarter may look ordinary.
    sizes = np.sort(errors * np.sign(errors[0]))[len(errors) // 4 :]
    count, least = len(sizes), sizes[0]
    if count < 2 or least <= 1:
        return 0.0
    # A change comes at once and moves all alike, unlike explosions or a drift.
    if sizes[-1 - count // 4] > ALIKE * min(least, abs(errors[0])):
        return 0.0
    rarity = math.log(math.comb(n_earlier + count, count), ODDS) + count * math.log(least, ODDS)
    # The first few trials are often a user's own guesses, and so alike.
    return rarity if n_earlier >= ENOUGH else rarity / 2


def _latest_near_the_best(ended: Runs) -> float:
    """The number of that run. A change before it did no harm, or was a sampler's progress."""
    best = min(ended, key=attrgetter("lowest"))
    if noise_of([best]) is not None:
        # Flat curves differ only by their level.
        return math.inf
    reach = best.lowest + OUT_OF_REACH * (best.first - best.lowest)
    return max([run.number for run in ended if run.lowest <= reach])


def _in_other_units(stretch: Stretch) -> bool:
    """Whether every quartile of the first reports has moved. A sampler's progress moves some."""
    old = np.percentile(abs(_reports(stretch.earlier, 1)), [25, 50, 75])
    new = np.percentile(abs(_reports(stretch.later, 1)), [25, 50, 75])
    return bool((new > UNITS * old).all() or (old > UNITS * new).all())


def _with_report(runs: Runs, count: int) -> Runs:
    return tuple(
        run for run in runs if len(run.losses) >= count and math.isfinite(run.losses[count - 1])
    )


def _reports(runs: Runs, count: int) -> Array:
    """Each run's first finite loss, and its loss of this count."""
    pairs = [(run.first, run.losses[count - 1] if count > 1 else run.first) for run in runs]
    return np.clip(pairs, -LARGEST, LARGEST)


def _traces(runs: Runs) -> list[Trace]:
    return [Trace(np.zeros(0), np.zeros(0), run.params, finished=False) for run in runs]
