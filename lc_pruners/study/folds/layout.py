"""Which reports the objective is the mean of, as the finished trials show."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from lc_pruners.curves import Array
from lc_pruners.study.folds.order import early_gain, evidence_for_folds, steadiness
from lc_pruners.study.results import PODIUM, SAMPLE, Result
from lc_pruners.study.run import Run

# It takes this many finished trials to recognise folds.
ENOUGH = 3
# With fewer folds, their order says nothing.
FEW = 5
# Scores that improve by this many standard errors are a noisy learning curve. One order of many
# folds in forty does so by chance, and then saves nothing.
LEARNING = 2.0
# A mean so far ends at the objective, as a learning curve does, so only its shape tells them apart.
# Runs are read as curves if they are longer than this, if they improve this steadily, or if luck on
# a fold would be this share of the spread between trials. Higher misreads more noisy curves.
MOST_SO_FAR, STEADY, MOST_LUCK = 10, 0.6, 0.8


@dataclass(frozen=True)
class Layout:
    """Attributes:
    steps: Those at which a whole trial reports.
    epochs: How many reports each fold makes.
    by_best: Whether a fold scores the best of them, and not the last.
    so_far: Whether a report is the mean of the folds so far.
    """

    steps: tuple[float, ...]
    epochs: int = 1
    by_best: bool = False
    so_far: bool = False

    def fits(self, run: Run) -> bool:
        return set(run.steps) <= set(self.steps)

    def losses(self, run: Run) -> Array:
        """The loss on each fold, of a run that `fits`. NaN where it is not known, or not finite."""
        reports = np.full(len(self.steps), math.nan)
        reports[np.searchsorted(self.steps, run.steps)] = run.losses
        return self.by_fold(np.where(np.isfinite(reports), reports, math.nan))

    def by_fold(self, losses: Array) -> Array:
        if self.so_far:
            return np.diff(losses * np.arange(1, len(losses) + 1), prepend=0)
        folds = losses.reshape(-1, self.epochs)
        return folds.min(axis=1) if self.by_best else folds[:, -1]


def recognise(results: Sequence[Result]) -> tuple[Layout, Array] | None:
    """The layout that most of the best results follow, and their losses on each fold."""
    best = sorted(results, key=lambda result: result.objective)[:PODIUM]
    steps = max((result.run.steps for result in best), key=len, default=[])
    reports, objectives = _table(best, steps)
    if len(reports) < ENOUGH:
        return None
    # Loose enough for a mean that was taken in single precision.
    tolerance = 1e-6 * np.abs(reports).mean(axis=1)
    # A trial that always reports the same fits any layout.
    telling = np.ptp(reports, axis=1) > tolerance
    for layout in _candidates(tuple(steps)):
        folds = np.array([layout.by_fold(row) for row in reports])
        fit = np.abs(folds.mean(axis=1) - objectives) <= tolerance
        shown = fit & (np.ptp(folds, axis=1) > tolerance)
        if 2 * fit.sum() > len(best) and shown.sum() >= max(ENOUGH, 0.75 * telling.sum()):
            if layout.so_far:
                # The earliest trials differ the most, and the poor ones show best if trials learn.
                unordered = _like_means_so_far(_table(results[:SAMPLE], steps)[0], layout)
            else:
                unordered = _like_scores(folds[shown])
            return (layout, folds[fit]) if unordered else None
    return None


def _table(results: Sequence[Result], steps: list[float]) -> tuple[Array, Array]:
    """The losses and objectives of the results that have a finite report at just these steps."""
    whole = [r for r in results if len(r.losses) == len(steps) and r.run.steps == steps]
    reports = np.array([r.losses for r in whole]).reshape(len(whole), len(steps))
    return reports, np.array([r.objective for r in whole])


def _candidates(steps: tuple[float, ...]) -> Iterator[Layout]:
    n = len(steps)
    if FEW <= n <= MOST_SO_FAR and steps in (tuple(range(n)), tuple(range(1, n + 1))):
        yield Layout(steps, so_far=True)
    for epochs in range(1, n // 2 + 1):
        if n % epochs == 0:
            yield Layout(steps, epochs)
            if epochs > 1:
                yield Layout(steps, epochs, by_best=True)


def _like_scores(folds: Array) -> bool:
    """The more steadily the best rows improve, the more evidence it takes."""
    if folds.shape[1] < FEW:
        return True
    needed = 2 * max(0, steadiness(folds[: max(2, len(folds) // 2)])) - 1
    return early_gain(folds) < LEARNING and evidence_for_folds(folds, so_far=False) > needed


def _like_means_so_far(reports: Array, layout: Layout) -> bool:
    reports = reports[np.ptp(reports, axis=1) > 0]
    if len(reports) < ENOUGH or steadiness(reports) >= STEADY:
        return False
    folds = np.array([layout.by_fold(row) for row in reports])
    means = folds.mean(axis=1)
    luck = (folds - folds.mean(axis=0) - means[:, None]).std()
    return bool(luck < MOST_LUCK * means.std()) and evidence_for_folds(reports, so_far=True) > 0
