"""The searches that race: each is a sampler and a pruner, given a seed and a run's length."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from importlib.util import find_spec

from optuna import Study, create_study, pruners, samplers

from lc_pruners.adapters.optuna.pruner import RolloutPruner
from lc_pruners.adapters.optuna.sampler import RolloutSampler
from lc_pruners.bench.race.store import PACKAGE, digest

Pair = tuple[samplers.BaseSampler, pruners.BasePruner]
OURS, DEFAULTS = "rollout", "defaults"


@dataclass(frozen=True)
class Entrant:
    """A way to search.

    Attributes:
        files: Patterns for the files of this package that it runs.
        needs: Modules that the base install lacks.
        most_seeds: A limit for a slow entrant, unless the user asks for more.
    """

    label: str
    build: Callable[[int, int], Pair]
    files: Sequence[str] = ()
    needs: Sequence[str] = ()
    most_seeds: int | None = None

    def study(self, seed: int, steps: int) -> Study:
        sampler, pruner = self.build(seed, steps)
        # Hyperband draws its brackets from the study's name.
        return create_study(study_name=f"study-{seed}", sampler=sampler, pruner=pruner)

    def missing(self) -> list[str]:
        return [module for module in self.needs if not find_spec(module)]

    def digest(self) -> str:
        versions = map(version, ("optuna", "numpy", "scipy", "scikit-learn", *self.needs))
        files = sorted(file for x in self.files for file in PACKAGE.glob(x))
        code = inspect.getsource(self.build), inspect.getsource(Entrant.study)
        return digest(*code, *versions, files=files)


def _rollout(seed: int, steps: int) -> Pair:
    return RolloutSampler(seed=seed), RolloutPruner(max_step=steps)


def _defaults(seed: int, steps: int) -> Pair:
    return samplers.TPESampler(seed=seed), pruners.MedianPruner()


def _hyperband(seed: int, steps: int) -> Pair:
    return samplers.TPESampler(seed=seed), pruners.HyperbandPruner(1, steps)


def _halving(seed: int, steps: int) -> Pair:
    return samplers.RandomSampler(seed), pruners.SuccessiveHalvingPruner(1, 3)


def _gp(seed: int, steps: int) -> Pair:
    # It ignores pruned trials, so beside a pruner it proposes the same point again.
    return samplers.GPSampler(seed=seed), pruners.NopPruner()


def _bohb(seed: int, steps: int) -> Pair:
    from lc_pruners.bench.race.syne import SyneTune

    return (both := SyneTune("BOHB", seed, steps)), both


def _asha_cqr(seed: int, steps: int) -> Pair:
    from lc_pruners.bench.race.syne import SyneTune

    return (both := SyneTune("ASHACQR", seed, steps)), both


SYNE = ["bench/race/syne.py"]
ENTRANTS = {
    OURS: Entrant("RolloutSampler + RolloutPruner", _rollout, ["**/*.py", "**/*.npz"]),
    DEFAULTS: Entrant("TPE + Median (defaults)", _defaults),
    "hyperband": Entrant("TPE + Hyperband", _hyperband),
    "halving": Entrant("Random + halving", _halving),
    "gp": Entrant("GPSampler", _gp, (), ["torch"], most_seeds=4),
    "bohb": Entrant("BOHB", _bohb, SYNE, ["syne_tune", "statsmodels"], most_seeds=4),
    "asha-cqr": Entrant("ASHACQR", _asha_cqr, SYNE, ["syne_tune", "xgboost"], most_seeds=0),
}
