"""What a search has found, and what to do next."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from lc_pruners.cache import Cache
from lc_pruners.curves import Curve, Direction
from lc_pruners.sampling.convergence import Prospect
from lc_pruners.sampling.noise import configurations
from lc_pruners.sampling.posterior import Posterior
from lc_pruners.sampling.ranges import Widening, widenings
from lc_pruners.sampling.recommendation import Recommendation
from lc_pruners.sampling.space import Space, space_of
from lc_pruners.sampling.surrogate import Surrogate
from lc_pruners.sampling.threads import one_thread
from lc_pruners.study.estimates import known_estimate
from lc_pruners.study.forecaster import Forecaster
from lc_pruners.study.ledger import Run
from lc_pruners.study.saved import forecaster_of


class Advice:
    """On a search with one objective, as it stands. Each answer is worked out when first asked for.

    Args:
        trial_of: Gives what the user knows a run as.
    """

    def __init__(
        self, forecaster: Forecaster, space: Space, trial_of: Callable[[Run], Any] = Run.curve
    ) -> None:
        self.forecaster, self._space, self._trial_of = forecaster, space, trial_of

    @classmethod
    def of_saved(cls, curves: Sequence[Curve], direction: Direction) -> Advice:
        forecaster = forecaster_of(curves, direction)
        for run, curve in zip(forecaster.ledger.runs.values(), curves, strict=True):
            run.name = run.name if curve.name is None else curve.name
        return cls(forecaster, space_of(curves), lambda run: curves[run.number])

    @cached_property
    def surrogate(self) -> Surrogate | None:
        if not self._space.dimensions:
            return None
        runs = self.forecaster.ledger.runs.values()
        points = {run: self._space.point(run.params) for run in runs if run.params}
        with one_thread():
            return Surrogate(self._space, points, [self.forecaster], Cache())

    @cached_property
    def _losses(self) -> dict[Run, float]:
        runs = self.forecaster.ledger.runs.values()
        finished = (r for r in runs if r.status == "finished" and r.feasible and not r.left_out)
        found = {run: known_estimate(run, self.forecaster) for run in finished}
        return {run: one.median for run, one in found.items() if one and one.median < math.inf}

    @cached_property
    def recommendation(self) -> Recommendation | None:
        if not (losses := self._losses):
            return None
        sign, best = self.forecaster.objective_sign, min(losses, key=losses.__getitem__)
        low = mean = high = losses[best]
        noise, surrogate = 0.0, self.surrogate
        if surrogate and surrogate.has_model:
            with one_thread():
                posterior = Posterior(surrogate)
            runs = [run for run in surrogate.runs if run in losses]
            means, deviations = posterior.model.predict(surrogate.features(runs))
            best, y, spread = runs[means.argmin()], means.min(), deviations[means.argmin()]
            steps = np.array([-1.645 * spread, 0, 1.645 * spread, posterior.model.noise**0.5])
            low, mean, high, above = posterior.loss(y + steps).tolist()
            noise = above - mean
        low, high = sorted([sign * low, sign * high])
        repeats = next(group for group in configurations(losses) if best in group)
        trial, value = self._trial_of(best), sign * losses[best]
        return Recommendation(
            dict(best.params),
            trial,
            str(best.name),
            value,
            sign * mean,
            (low, high),
            [],
            noise,
            len(repeats),
        )

    @property
    def noise(self) -> float:
        return self.recommendation.noise if self.recommendation else 0.0

    def prospect(self, min_gain: float | None = None) -> Prospect | None:
        if not (self.recommendation and self.surrogate and self.surrogate.has_model):
            return None
        losses = list(self._losses.values())
        gain = (min(losses[: (len(losses) + 1) // 2]) - min(losses)) / 2
        least = self.noise if min_gain is None else min_gain
        chance = math.exp(-least / gain) if gain else 0.0
        return Prospect(gain, max(chance, 0.5), least, chance, chance < 0.1, True)

    @cached_property
    def ranges(self) -> list[Widening]:
        if not (surrogate := self.surrogate):
            return []
        ranked = sorted(surrogate.results, key=lambda run: surrogate.estimates[0][run].median)  # type: ignore[union-attr]
        return list(widenings(self._space, [group[0] for group in configurations(ranked)]))

    def lines(self) -> list[str]:
        return [str(one) for one in (self.recommendation, self.prospect(), *self.ranges) if one]
