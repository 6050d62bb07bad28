"""SMAC3's MultiFidelityFacade (Lindauer et al. 2022), with its defaults."""

from __future__ import annotations

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import ConfigSpace
from optuna.distributions import CategoricalDistribution, IntDistribution
from smac import MultiFidelityFacade, Scenario
from smac.runhistory import TrialValue

from lc_pruners.bench.race.pausing import PausingSearcher, Request
from lc_pruners.bench.race.search import Search


class Smac3(PausingSearcher):
    """Hyperband, with a random forest to propose."""

    def __init__(self, search: Search) -> None:
        super().__init__(search)
        space = ConfigSpace.ConfigurationSpace(seed=search.seed)
        space.add([_parameter(name, flat) for name, flat in self.space.ranges.items()])
        self._folder = TemporaryDirectory()
        scenario = Scenario(
            space,
            output_directory=Path(self._folder.name),
            deterministic=True,
            min_budget=1,
            max_budget=search.n_reports,
            seed=search.seed,
            # More would start a Dask cluster. The race's workers all ask this one optimiser.
            n_workers=1,
        )
        self._peer = MultiFidelityFacade(scenario, None, overwrite=True, logging_level=False)

    def ask(self) -> Request:
        trial = self._peer.ask()
        return Request(dict(trial.config), round(trial.budget), trial)

    def tell(self, request: Request, log_loss: float) -> None:
        self._peer.tell(request.own, TrialValue(log_loss), save=False)


def _parameter(name: str, flat: Any) -> Any:
    if isinstance(flat, CategoricalDistribution):
        return ConfigSpace.Categorical(name, list(flat.choices))
    if isinstance(flat, IntDistribution):
        return ConfigSpace.Integer(name, (flat.low, flat.high), log=flat.log)
    return ConfigSpace.Float(name, (flat.low, flat.high), log=flat.log)
