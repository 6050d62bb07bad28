"""The Pareto front of a saved search with several objectives, and the stops beside it."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from lc_pruners.analysis.results import plain_params
from lc_pruners.analysis.trials import Trials
from lc_pruners.curves import SIGNS, Array, Direction
from lc_pruners.decision import Decision, to_fields
from lc_pruners.study.dominance import on_front
from lc_pruners.study.scoring import objective_losses


@dataclass(frozen=True)
class Member:
    """A finished trial that no other dominates.

    Attributes:
        kept: False if a dry run or a replay would have stopped it, and any that equal it.
    """

    trial: str
    values: list[float]
    params: dict[str, Any]
    kept: bool


@dataclass(frozen=True)
class ParetoFront:
    """Attributes:
    members: The best on the first objective comes first.
    dominated: The values of the other finished trials, a row for each.
    stops: Our decisions by trial, the closest to the front first.
    """

    names: list[str]
    directions: list[Direction]
    members: list[Member]
    dominated: Array
    stops: dict[str, Decision]

    @property
    def kept(self) -> int:
        return sum(member.kept for member in self.members)

    def to_dict(self) -> dict[str, Any]:
        return {
            "names": self.names,
            "directions": self.directions,
            "members": list(map(asdict, self.members)),
            "stops": [{"trial": name, **to_fields(stop, "")} for name, stop in self.stops.items()],
        }


def front_of(trials: Trials) -> ParetoFront:
    parts = trials.curves.objectives
    directions: list[Direction] = [part.direction or "minimize" for part in parts]
    signs = np.array([SIGNS[direction] for direction in directions])
    losses = np.transpose(list(map(objective_losses, parts, directions)))
    scored = np.flatnonzero(np.isfinite(losses).all(axis=1)).tolist()
    points = _points(losses, (scored[i] for i in on_front(losses[scored])))
    rows = sorted((r for r in scored if tuple(losses[r]) in points), key=lambda r: tuple(losses[r]))
    kept = _points(losses, [row for row in rows if not trials[row].record.stop])
    members = [
        Member(
            trials[row].name,
            (signs * losses[row]).tolist(),
            plain_params(trials[row]),
            tuple(losses[row]) in kept,
        )
        for row in rows
    ]
    stops = [(trial.name, trial.record.stop) for trial in trials if trial.record.stop]
    stops.sort(key=lambda pair: (not pair[1].objectives, -(pair[1].chance or 0.0)))
    dominated = signs * losses[sorted({*scored} - {*rows})]
    return ParetoFront([str(p.metric) for p in parts], directions, members, dominated, dict(stops))


def _points(losses: Array, rows: Iterable[int]) -> set[tuple[float, ...]]:
    return {tuple(losses[row]) for row in rows}
