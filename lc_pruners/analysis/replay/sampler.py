"""A sampler that can only suggest runs that were recorded."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from numbers import Real
from typing import Any

import numpy as np
import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution
from optuna.trial import FrozenTrial

from lc_pruners.curves import LARGEST, Curve
from lc_pruners.predictors.params import LOG_RATIO

Space = dict[str, BaseDistribution]


class Configurations:
    """The parameters of recorded runs, in a search space that Optuna accepts.

    Args:
        complete: Whether to fill in absent parameters, as TPE needs.
    """

    def __init__(self, curves: Sequence[Curve], complete: bool = False) -> None:
        self.rows: list[dict[str, Any]] = [{} for _ in curves]
        self.space: Space = {}
        for name in dict.fromkeys(name for curve in curves for name in curve.params):
            given = {i: c.params[name] for i, c in enumerate(curves) if name in c.params}
            numeric = all(_is_number(v) and not isinstance(v, bool) for v in given.values())
            given = {i: v if _is_number(v) else str(v) for i, v in given.items()}
            filler = min(given.values()) if numeric else None
            values: list[Any] = [given.get(i, filler) for i in range(len(curves))]
            choices = sorted(set(values), key=str)
            if len(choices) == 1 and len(given) == len(curves):
                continue
            if numeric:
                low, high = min(values), max(values)
                self.space[name] = FloatDistribution(low, high, log=0 < LOG_RATIO * low < high)
            else:
                self.space[name] = CategoricalDistribution(choices)
            for i, value in enumerate(values):
                if complete or i in given:
                    self.rows[i][name] = value

    def distances(self, rows: Sequence[int], wanted: dict[str, Any]) -> np.ndarray:
        """Squared distances in the unit cube, where two categories lie 1/√2 apart."""
        total = np.zeros(len(rows))
        for name, target in wanted.items():
            values, space = [self.rows[row][name] for row in rows], self.space[name]
            if isinstance(space, FloatDistribution):
                scale = np.log if space.log else np.asarray
                span = scale(space.high) - scale(space.low)
                total += ((scale(values) - scale(target)) / (span or 1.0)) ** 2
            else:
                total += [0.5 * (value != target) for value in values]
        return total


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and -LARGEST < float(value) < LARGEST


class RecordedSampler(optuna.samplers.RandomSampler):
    """Suggests each run once: in the given order, or the one nearest to what `guide` suggests."""

    def __init__(
        self,
        configurations: Configurations,
        order: Iterable[int],
        guide: optuna.samplers.BaseSampler | None = None,
    ) -> None:
        super().__init__(seed=0)
        self._configurations, self._untried, self._guide = configurations, list(order), guide
        self._row = -1

    def ask(self, study: optuna.Study) -> tuple[optuna.Trial, int]:
        """Begin a trial, and say which run it repeats."""
        known, self._row = self._configurations, self._untried[0]
        trial = study.ask({name: known.space[name] for name in known.rows[self._row]})
        self._untried.remove(self._row)
        return trial, self._row

    def infer_relative_search_space(self, study: optuna.Study, trial: FrozenTrial) -> Space:
        return {k: v for k, v in self._configurations.space.items() if not v.single()}

    def sample_relative(
        self, study: optuna.Study, trial: FrozenTrial, search_space: Space
    ) -> dict[str, Any]:
        if self._guide and (wanted := self._guide.sample_relative(study, trial, search_space)):
            distances = self._configurations.distances(self._untried, wanted)
            self._row = self._untried[distances.argmin()]
        return self._configurations.rows[self._row]
