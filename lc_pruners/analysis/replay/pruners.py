"""The pruners that are compared, by name."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from importlib.util import find_spec
from typing import NamedTuple

import numpy as np
from optuna import pruners

from lc_pruners.adapters.optuna.pruner import RolloutPruner
from lc_pruners.analysis.replay.search import Recording
from lc_pruners.curves import Direction
from lc_pruners.predictors.registry import CLASSES

DEFAULT_RISK = 0.1


class Lengths(NamedTuple):
    """What a user would know about the runs' length before the search."""

    # A tenth of a typical run, in steps.
    warmup: int
    most_reports: int
    # Told only where trials run in parallel, as none has then finished to learn it from.
    last_step: int | None


def _ray_asha(lengths: Lengths) -> pruners.BasePruner:
    from lc_pruners.analysis.replay.ray_asha import RayAsha

    return RayAsha(lengths.most_reports)


OPTUNA: dict[str, Callable[[Lengths], pruners.BasePruner]] = {
    "median": lambda _: pruners.MedianPruner(),
    "median-warmup": lambda n: pruners.MedianPruner(n_warmup_steps=n.warmup),
    "percentile": lambda _: pruners.PercentilePruner(25),
    "hyperband": lambda n: pruners.HyperbandPruner(max_resource=n.last_step or "auto"),
    "halving": lambda n: pruners.SuccessiveHalvingPruner(
        max(1, n.last_step // 100) if n.last_step else "auto"
    ),
    "halving-warmup": lambda n: pruners.SuccessiveHalvingPruner(max(1, n.warmup), 3),
}
PEERS = OPTUNA | {"ray-asha": _ray_asha}
NAMES = [*CLASSES, *PEERS]


def default_names() -> list[str]:
    """All that are installed and quick: the VRNN takes seconds at every refit."""
    return [n for n in NAMES if n != "vrnn" and (n != "ray-asha" or find_spec("ray"))]


@dataclass(frozen=True)
class Contender:
    """One of `NAMES`, or "none". The other fields are arguments of `RolloutPruner`."""

    name: str
    risk: float = DEFAULT_RISK
    direction: Direction | None = None
    top_k: int = 1
    min_delta: float = 0.0

    @property
    def ours(self) -> bool:
        return self.name in CLASSES

    def __str__(self) -> str:
        plain = not self.ours or self.risk == DEFAULT_RISK
        return self.name if plain else f"{self.name} risk={self.risk:g}"

    def build(self, recording: Recording, workers: int = 1) -> pruners.BasePruner:
        ends = [int(steps[-1]) for steps in recording.steps]
        last_step = max(1, *ends) if workers > 1 else None
        if self.ours:
            return RolloutPruner(
                risk=self.risk,
                predictor=self.name,
                max_step=last_step,
                direction=self.direction,
                top_k=self.top_k,
                min_delta=self.min_delta,
            )
        if self.name == "none":
            return pruners.NopPruner()
        pairs = zip(ends, recording.curves, strict=True)
        typical = np.median([end for end, curve in pairs if curve.status == "finished"] or ends)
        most_reports = max(map(len, recording.curves))
        return PEERS[self.name](Lengths(int(typical) // 10, most_reports, last_step))
