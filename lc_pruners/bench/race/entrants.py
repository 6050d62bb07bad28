"""The ways to search that race."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib.metadata import distributions, version
from pathlib import Path

from optuna import pruners, samplers

from lc_pruners.adapters.optuna.pruner import RolloutPruner
from lc_pruners.adapters.optuna.sampler import RolloutSampler
from lc_pruners.bench.race.ordinary_loop import OrdinaryLoop
from lc_pruners.bench.race.search import Search, Searcher
from lc_pruners.bench.race.store import PACKAGE, digest

OURS, DEFAULTS = "rollout", "defaults"
LIBRARIES = "optuna", "numpy", "scipy", "scikit-learn"


@dataclass(frozen=True)
class Entrant:
    """A way to search.

    Attributes:
        patterns: For the files of this package that it runs, beside the race's own loop.
        needs: Packages that the base install lacks.
        most_seeds: A limit for a slow entrant, unless the user asks for more.
    """

    label: str
    build: Callable[[Search], Searcher]
    patterns: Sequence[str] = ()
    needs: Sequence[str] = ()
    most_seeds: int | None = None

    def missing(self) -> list[str]:
        return [name for name in self.needs if not list(distributions(name=name))]

    def files(self) -> list[Path]:
        found = [path for pattern in self.patterns for path in PACKAGE.glob(pattern)]
        return sorted(path for path in found if _is_source(path))

    def digest(self) -> str:
        versions = [version(name) for name in (*LIBRARIES, *self.needs)]
        return digest(inspect.getsource(self.build), *versions, files=self.files())


def _is_source(path: Path) -> bool:
    """Code or data, and not what Python or an editor leaves beside it."""
    return path.is_file() and path.suffix != ".pyc" and not path.name.startswith(".")


def rollout(search: Search) -> OrdinaryLoop:
    return OrdinaryLoop(search, RolloutSampler(seed=search.seed), RolloutPruner())


def defaults(search: Search) -> OrdinaryLoop:
    return OrdinaryLoop(search, samplers.TPESampler(seed=search.seed), pruners.MedianPruner())


def hyperband(search: Search) -> OrdinaryLoop:
    pruner = pruners.HyperbandPruner(1, search.n_reports)
    return OrdinaryLoop(search, samplers.TPESampler(seed=search.seed), pruner)


def tpe_halving(search: Search) -> OrdinaryLoop:
    pruner = pruners.SuccessiveHalvingPruner(1, 3)
    return OrdinaryLoop(search, samplers.TPESampler(seed=search.seed), pruner)


def halving(search: Search) -> OrdinaryLoop:
    pruner = pruners.SuccessiveHalvingPruner(1, 3)
    return OrdinaryLoop(search, samplers.RandomSampler(search.seed), pruner)


def gp(search: Search) -> OrdinaryLoop:
    # It ignores pruned trials, so beside a pruner it proposes the same point again.
    sampler = samplers.GPSampler(seed=search.seed)
    return OrdinaryLoop(search, sampler, pruners.NopPruner(), log_loss=True)


def bohb(search: Search) -> Searcher:
    from lc_pruners.bench.race.syne import SyneTune

    return SyneTune(search, "BOHB")


def asha_cqr(search: Search) -> Searcher:
    from lc_pruners.bench.race.syne import SyneTune

    return SyneTune(search, "ASHACQR")


def priorband(search: Search) -> Searcher:
    from lc_pruners.bench.race.priorband import PriorBand

    return PriorBand(search)


def smac(search: Search) -> Searcher:
    from lc_pruners.bench.race.smac3 import Smac3

    return Smac3(search)


FLAT_SPACE, PAUSING = "bench/race/flat_space.py", "bench/race/pausing.py"
SYNE = [FLAT_SPACE, "bench/race/syne.py"]
ENTRANTS = {
    OURS: Entrant("RolloutSampler + RolloutPruner", rollout, ["**/*"]),
    DEFAULTS: Entrant("TPE + Median (defaults)", defaults),
    "hyperband": Entrant("TPE + Hyperband", hyperband),
    "tpe-halving": Entrant("TPE + halving", tpe_halving),
    "halving": Entrant("Random + halving", halving),
    "gp": Entrant("GPSampler", gp, needs=["torch"], most_seeds=4),
    "bohb": Entrant("BOHB", bohb, SYNE, ["syne-tune", "statsmodels"], most_seeds=4),
    "asha-cqr": Entrant(
        "ASHACQR", asha_cqr, SYNE, ["syne-tune", "xgboost", "huggingface-hub"], most_seeds=0
    ),
    "priorband": Entrant(
        "PriorBand",
        priorband,
        [FLAT_SPACE, PAUSING, "bench/race/priorband.py"],
        ["neural-pipeline-search", "torch"],
        most_seeds=4,
    ),
    "smac": Entrant(
        "SMAC3", smac, [FLAT_SPACE, PAUSING, "bench/race/smac3.py"], ["smac"], most_seeds=4
    ),
}
