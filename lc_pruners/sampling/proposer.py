"""The next trial's parameters, for every framework."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from lc_pruners.cache import Cache
from lc_pruners.curves import Curve, History
from lc_pruners.sampling.history import earlier_studies
from lc_pruners.sampling.opening import opening, unless_misled
from lc_pruners.sampling.propose import RECENT, propose
from lc_pruners.sampling.space import Dimension, Space, space_of
from lc_pruners.sampling.surrogate import Surrogate
from lc_pruners.sampling.threads import one_thread
from lc_pruners.sampling.transfer import trust
from lc_pruners.stopping.controller import Controller
from lc_pruners.study.run import Run


class Proposer:
    """Proposes from a controller's ledger. The same ledger and seed give the same proposal."""

    def __init__(self, controller: Controller, seed: int, history: History) -> None:
        self._controller, self._seed = controller, seed
        self._history = history or controller.settings.history
        self._space: Space | None = None
        self._cache = Cache()

    def plan(self, run: Run, dimensions: Sequence[Dimension], fixed: Mapping[str, Any]) -> None:
        """Give `run.planned` a value for each dimension, keeping those `fixed`. It never raises."""
        if self._space is None or self._space.dimensions != tuple(dimensions):
            self._space = Space(*dimensions)
        space, rng = self._space, np.random.default_rng([self._seed, run.number, len(fixed)])
        point = space.rounded(space.from_unit(rng.random((1, len(dimensions))))[0])
        self._cache.age()
        controller, cached = self._controller, self._cache
        with controller.guard("the sampler's model failed, so points are drawn at random"):
            points = self._points(space, run)
            tried = np.array(list(points.values())).reshape(len(points), len(dimensions))
            with one_thread():
                earlier = earlier_studies(self._history, controller.ledger.objective.direction)
                surrogate = Surrogate(space, points, controller.forecasters, cached, earlier)
                pinned = opening(surrogate, np.array(space.point(fixed)))
                point, repeat = propose(unless_misled(surrogate), tried, pinned, rng)
            if self._history and surrogate.results and not surrogate.earlier:
                controller.warn_once(
                    "history",
                    "history has no results for any parameter of this study, so it guides no "
                    f"proposal. Names must match: {', '.join(d.name for d in dimensions)}.",
                )
            if repeat and not fixed:
                controller.warn_once(
                    "exhausted",
                    "every point of the search space has been tried, so further trials repeat "
                    "earlier ones. End the search, or widen the space.",
                )
        run.planned = space.params(point) | dict(fixed)
        run.revision += 1

    def _points(self, space: Space, run: Run) -> dict[Run, list[float]]:
        """Where each of the other trials lies."""
        ledger = self._controller.ledger
        others = [r for r in ledger.runs.values() if r is not run and (r.params or r.planned)]
        points = {other: self._cache(_point, space, other, other.revision) for other in others}
        # Until it reports, a trial may be part of the way through asking. It will keep to its plan
        # for the parameters that are not conditional.
        latest = [other.params for other in others if other.status != "running"][-RECENT:]
        for other in ledger.running.values():
            if other in points and other.params and not other.steps:
                sure = {k: v for k, v in other.planned.items() if all(k in one for one in latest)}
                points[other] = space.point(sure | other.params)
        return points


def trust_in_history(controller: Controller, history: History) -> list[str]:
    """A line for `summary`, on how much each earlier study counts in proposals."""
    runs = [run for run in controller.ledger.runs.values() if run.params]
    space = space_of(Curve([], run.params) for run in runs)
    if not (history and space.dimensions):
        return []
    with one_thread():
        earlier = earlier_studies(history, controller.ledger.objective.direction)
        points = {run: space.point(run.params) for run in runs}
        surrogate = Surrogate(space, points, controller.forecasters, Cache(), earlier)
        if not (surrogate.has_model and surrogate.earlier):
            return []
        weights = dict.fromkeys(surrogate.earlier, 0.0)
        if (surrogate := unless_misled(surrogate)).earlier:
            weights.update(zip(surrogate.earlier, trust(surrogate), strict=True))
    shares = (f"{s.name} {weights[s]:.0%}" for s in sorted(weights, key=lambda s: -weights[s]))
    return [f"Weight of earlier studies in proposals: {', '.join(shares)}."]


def _point(space: Space, run: Run, revision: int) -> list[float]:
    return space.point(run.params or run.planned)
