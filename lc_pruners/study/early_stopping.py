"""How long a run will be, in a study whose trainers stop themselves."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from lc_pruners._checks import as_number
from lc_pruners.curves import Array, origin_of
from lc_pruners.study.regression import Ridge
from lc_pruners.study.run import Run

# A run's pace is how far it moves in this many reports.
OPENING = 4
# The prior on log length: at half the pace a run takes nearly twice as long. Then the deviations
# of that exponent, of a parameter's, and of what neither explains.
EXPONENT, EXPONENT_SD, PARAM_SD, NOISE_SD = -0.9, 0.2, 0.15, 0.3
# How much the log length of a run varies until its pace is known.
UNKNOWN_PACE_SD = 1.0
# The name of that feature, which no parameter has.
PACE = ""
# Trainers wait at least this many reports for progress.
LEAST_PATIENCE = 3
# A parameter is measured in its spread among the finished runs, plus this.
LEAST_SPREAD = 0.3
# Features are cut off this far from their mean.
WIDEST = 4.0


def stalled_alike(finished: Sequence[Run]) -> bool:
    """Whether most runs ended the same number of reports after their best, at different steps."""
    waits = [len(run.losses) - 1 - _turning_point(run) for run in finished]
    patience = max(waits, key=waits.count)
    ends = {run.steps[-1] for run, wait in zip(finished, waits, strict=True) if wait == patience}
    most = 2 * waits.count(patience) > len(finished)
    return most and patience >= LEAST_PATIENCE and len(ends) >= min(2, len(finished))


def _turning_point(run: Run) -> int:
    """The index of its best report, or of its worst if that is later, as in a run that broke."""
    return int(max(np.nanargmin(run.losses), np.nanargmax(run.losses)))


class LengthModel:
    """Bayesian linear regression of log length on the logs of a run's pace and its parameters.

    The pace stands for the learning rate, whatever that is called, and needs no finished run to
    show what it does.

    Attributes:
        noise: The variance of log length that the model does not explain.
    """

    def __init__(self, finished: Sequence[Run]) -> None:
        self._origin = origin_of(finished[0].steps)
        rows = [_features(run) for run in finished]
        self._names = sorted({PACE}.union(*rows))
        table = np.array([[row.get(name, np.nan) for name in self._names] for row in rows])
        known = np.maximum(np.isfinite(table).sum(axis=0), 1)
        is_pace = np.array(self._names) == PACE
        self._centre = np.nansum(table, axis=0) / known
        spreads = (np.nansum((table - self._centre) ** 2, axis=0) / known) ** 0.5
        self._units = np.where(is_pace, 1.0, spreads + LEAST_SPREAD)
        x = self._centred(table)
        y = np.log([max(run.steps[-1] - self._origin, 1e-9) for run in finished])
        self._mean, self._prior_weights = y.mean(), np.where(is_pace, EXPONENT, 0.0)
        unexplained = y - self._mean - x @ self._prior_weights
        self._ridge = Ridge(x, unexplained, np.where(is_pace, EXPONENT_SD, PARAM_SD), NOISE_SD)
        errors = self._ridge.residuals
        self.noise = float(errors @ errors + 2 * NOISE_SD**2) / len(y)

    def end_of(self, run: Run, deviations: float) -> float:
        """The step that lies this many standard deviations past the run's median end."""
        row = _features(run)
        x = self._centred(np.array([row.get(name, np.nan) for name in self._names]))
        variance = self.noise + self._ridge.variance(x)
        if PACE not in row:
            variance += UNKNOWN_PACE_SD**2
        median = self._mean + x @ self._prior_weights + self._ridge.mean(x)
        log_length = float(median + deviations * variance**0.5)
        return float(math.ceil(self._origin + math.exp(min(log_length, 99))))

    def _centred(self, table: Array) -> Array:
        return np.nan_to_num((table - self._centre) / self._units).clip(-WIDEST, WIDEST)


def _features(run: Run) -> dict[str, float]:
    numbers = {str(name): as_number(value) for name, value in run.params.items()}
    opening = run.losses[:OPENING]
    if len(opening) > 1:
        numbers[PACE] = (max(opening) - min(opening)) / (run.steps[len(opening) - 1] - run.steps[0])
    return {name: math.log(x) for name, x in numbers.items() if 0 < x < math.inf}
