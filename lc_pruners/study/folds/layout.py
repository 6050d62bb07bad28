"""Which reports the objective is the mean of, as the finished trials show."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from lc_pruners.curves import Array
from lc_pruners.study.folds.order import evidence_for_folds, steadiness
from lc_pruners.study.ledger import Run
from lc_pruners.study.results import PODIUM, Result

# It takes this many finished trials to recognise folds.
ENOUGH = 3
# With fewer folds, their order says nothing.
FEW = 5
# A mean so far ends at the objective, as a learning curve does, so only its shape tells them apart.
# Longer runs are always read as curves, and so are those that improve this steadily.
MOST_SO_FAR, STEADY = 10, 0.9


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

    def losses(self, run: Run, sign: float) -> Array:
        """The loss on each fold, of a run that `fits`. NaN where it is not known, or not finite."""
        reports = np.full(len(self.steps), math.nan)
        reports[np.searchsorted(self.steps, run.steps)] = run.values
        return self.by_fold(np.where(np.isfinite(reports), sign * reports, math.nan))

    def by_fold(self, losses: Array) -> Array:
        if self.so_far:
            return np.diff(losses * np.arange(1, len(losses) + 1), prepend=0)
        folds = losses.reshape(-1, self.epochs)
        return folds.min(axis=1) if self.by_best else folds[:, -1]


def recognise(results: Sequence[Result]) -> tuple[Layout, Array] | None:
    """The layout that most of the best results follow, and their losses on each fold."""
    best = sorted(results, key=mean_of)[:PODIUM]
    steps = tuple(max((result.run.steps for result in best), key=len, default=()))
    whole = [r for r in best if tuple(r.run.steps) == steps and len(r.losses) == len(steps)]
    if len(whole) < ENOUGH:
        return None
    reports, means = np.array([r.losses for r in whole]), np.array([mean_of(r) for r in whole])
    # Loose enough for a mean that was taken in single precision.
    tolerance = 1e-6 * np.abs(reports).mean(axis=1)
    # A trial that scores the same on every fold fits any layout.
    telling = np.ptp(reports, axis=1) > tolerance
    for layout in _candidates(steps):
        folds = np.array([layout.by_fold(row) for row in reports])
        fit = np.abs(folds.mean(axis=1) - means) <= tolerance
        shown = fit & (np.ptp(folds, axis=1) > tolerance)
        if 2 * fit.sum() > len(best) and shown.sum() >= max(ENOUGH, 0.75 * telling.sum()):
            rows = reports if layout.so_far else folds
            return (layout, folds[fit]) if _unordered(rows[shown], layout) else None
    return None


def mean_of(result: Result) -> float:
    """Its objective. Where the framework has none, only a mean so far can be recognised."""
    return result.last if math.isnan(result.objective) else result.objective


def _candidates(steps: tuple[float, ...]) -> Iterator[Layout]:
    n = len(steps)
    if FEW <= n <= MOST_SO_FAR and steps in (tuple(range(n)), tuple(range(1, n + 1))):
        yield Layout(steps, so_far=True)
    for epochs in range(1, n // 2 + 1):
        if n % epochs == 0:
            yield Layout(steps, epochs)
            if epochs > 1:
                yield Layout(steps, epochs, by_best=True)


def _unordered(rows: Array, layout: Layout) -> bool:
    """The more steadily the best rows improve, the more evidence it takes."""
    steady = steadiness(rows[: max(2, len(rows) // 2)])
    if layout.so_far:
        return steady < STEADY and evidence_for_folds(rows, so_far=True) > 0
    return rows.shape[1] < FEW or evidence_for_folds(rows, so_far=False) > 2 * max(steady, 0) - 1
