"""NePS's PriorBand (Mallik et al. 2023), with its defaults."""

from __future__ import annotations

import math
from typing import Any

import neps
import numpy as np
import torch
from optuna.distributions import CategoricalDistribution, IntDistribution

from lc_pruners.bench.race.pausing import PausingSearcher, Request
from lc_pruners.bench.race.search import Search

FIDELITY = "lc_pruners_report"


class PriorBand(PausingSearcher):
    """It needs a user's guess. Each number's is the centre of its range, and a choice has none."""

    def __init__(self, search: Search) -> None:
        super().__init__(search)
        np.random.seed(search.seed)
        torch.manual_seed(search.seed)
        space = {name: _parameter(flat) for name, flat in self.space.ranges.items()}
        space[FIDELITY] = neps.HPOInteger(1, search.n_reports, is_fidelity=True)
        self._peer = neps.AskAndTell(neps.algorithms.priorband(neps.SearchSpace(space)))

    def ask(self) -> Request:
        trial = self._peer.ask()
        return Request(trial.config, trial.config[FIDELITY], trial)

    def tell(self, request: Request, log_loss: float) -> None:
        self._peer.tell(request.own, log_loss)


def _parameter(flat: Any) -> Any:
    if isinstance(flat, CategoricalDistribution):
        return neps.HPOCategorical(list(flat.choices))
    centre = math.sqrt(flat.low * flat.high) if flat.log else (flat.low + flat.high) / 2
    if isinstance(flat, IntDistribution):
        return neps.HPOInteger(flat.low, flat.high, log=flat.log, prior=round(centre))
    return neps.HPOFloat(flat.low, flat.high, log=flat.log, prior=centre)
