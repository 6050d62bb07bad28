"""A scheduler of Syne Tune (Salinas et al. 2022), with its defaults."""

from __future__ import annotations

from collections.abc import Iterator
from datetime import datetime
from itertools import count
from typing import Any

import numpy as np
from optuna.distributions import CategoricalDistribution, IntDistribution
from syne_tune import config_space
from syne_tune.backend.trial_status import Trial
from syne_tune.optimizer import baselines

from lc_pruners.bench.race.flat_space import FlatSpace
from lc_pruners.bench.race.search import Search, Searcher


class SyneTune(Searcher):
    def __init__(self, search: Search, method: str) -> None:
        self._search, self._space, self._numbers = search, FlatSpace(search), count()
        domains = {name: _domain(flat) for name, flat in self._space.ranges.items()}
        np.random.seed(search.seed)  # BOHB draws from the global generator too.
        self._scheduler = getattr(baselines, method)(
            domains, "loss", "step", search.n_reports, random_seed=search.seed
        )

    def work(self) -> Iterator[float]:
        while self._search.can_start():
            trial = Trial(next(self._numbers), self._scheduler.suggest().config, datetime.now())
            self._scheduler.on_trial_add(trial)
            yield from self._train(trial)

    def _train(self, trial: Trial) -> Iterator[float]:
        run = self._search.start(self._space.trial(trial.config))
        # It answers STOP to a full run's last report too.
        while (yield from self._search.advance(run)):
            result = {"step": len(run.reports), "loss": self._search.log_loss(run.reports[-1])}
            if self._scheduler.on_trial_result(trial, result) == "STOP":
                break
        self._search.stop(run)


def _domain(flat: Any) -> Any:
    if isinstance(flat, CategoricalDistribution):
        return config_space.choice(list(flat.choices))
    if isinstance(flat, IntDistribution):
        domain = config_space.lograndint if flat.log else config_space.randint
    else:
        domain = config_space.loguniform if flat.log else config_space.uniform
    return domain(flat.low, flat.high)
