"""A job's search space as other libraries need it: known in advance, and without branches."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import optuna
from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)
from optuna.samplers import RandomSampler
from optuna.trial import FrozenTrial

from lc_pruners.bench.race.search import Search

# A job shows its parameters only by running, so this many random trials make one step each.
PROBES = 30

Config = Mapping[str, Any]


class FlatSpace:
    """Learning it costs a search none of its budget.

    Attributes:
        ranges: What a peer searches. A choice is its place, written as a string, and a value in a
            stepped range is its place. Parameters of every branch are there.
    """

    def __init__(self, search: Search) -> None:
        self._sampler = _ConfigSampler(search.seed)
        self._study = optuna.create_study(sampler=self._sampler)
        own: dict[str, BaseDistribution] = {}
        for _ in range(PROBES):
            probe = self._study.ask()
            next(search.losses(probe), None)
            own = probe.distributions | own
        self._own = {name: own[name] for name in sorted(own) if not own[name].single()}
        if not self._own:
            raise ValueError("The job suggests no parameter, so there is nothing to search.")
        self.ranges = {name: _flat(distribution) for name, distribution in self._own.items()}

    def trial(self, config: Config) -> optuna.Trial:
        """One that answers with a peer's values."""
        trial = self._study.ask()
        self._sampler.values[trial.number] = {
            (name, distribution): _value(distribution, config[name])
            for name, distribution in self._own.items()
        }
        return trial


class _ConfigSampler(RandomSampler):
    """A parameter that the probes missed, or saw with another range, is drawn at random."""

    def __init__(self, seed: int) -> None:
        super().__init__(seed)
        self.values: dict[int, dict[tuple[str, BaseDistribution], Any]] = {}

    def sample_independent(
        self,
        study: optuna.Study,
        trial: FrozenTrial,
        param_name: str,
        param_distribution: BaseDistribution,
    ) -> Any:
        values = self.values.get(trial.number, {})
        if (param_name, param_distribution) in values:
            return values[param_name, param_distribution]
        return super().sample_independent(study, trial, param_name, param_distribution)


def _is_stepped(distribution: Any) -> bool:
    return bool(distribution.step) and not distribution.log


def _flat(distribution: Any) -> BaseDistribution:
    if isinstance(distribution, CategoricalDistribution):
        return CategoricalDistribution([str(place) for place in range(len(distribution.choices))])
    if _is_stepped(distribution):
        return IntDistribution(0, round((distribution.high - distribution.low) / distribution.step))
    return distribution


def _value(distribution: Any, flat: Any) -> Any:
    if isinstance(distribution, CategoricalDistribution):
        return distribution.choices[int(flat)]
    value = distribution.low + flat * distribution.step if _is_stepped(distribution) else flat
    value = min(max(value, distribution.low), distribution.high)
    return float(value) if isinstance(distribution, FloatDistribution) else int(value)
