"""Optuna's distributions as a search space."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from optuna.distributions import CategoricalDistribution, IntDistribution
from optuna.trial import FrozenTrial

from lc_pruners.sampling.space import Dimension, Space


def declared_space(trials: Sequence[FrozenTrial]) -> Space:
    """Each parameter that may vary, with its latest range."""
    latest = {name: one for trial in trials for name, one in trial.distributions.copy().items()}
    return Space(*(dimension_of(k, latest[k]) for k in sorted(latest) if not latest[k].single()))


def dimension_of(name: str, distribution: Any) -> Dimension:
    if isinstance(distribution, CategoricalDistribution):
        return Dimension.categorical(name, distribution.choices)
    step = distribution.step
    step = (
        step
        if step is None
        else (int if isinstance(distribution, IntDistribution) else float)(step)
    )
    return Dimension(name, distribution.low, distribution.high, distribution.log, step)
