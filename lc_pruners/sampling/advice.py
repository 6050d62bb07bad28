"""What a search has found, and what to do next."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import islice
from typing import Any

from lc_pruners.cache import Cache
from lc_pruners.curves import Curve, Direction
from lc_pruners.predictors.bounds import customary_bounds
from lc_pruners.sampling.convergence import Prospect, prospect_of
from lc_pruners.sampling.noise import looks_noisy, repeats_differ
from lc_pruners.sampling.posterior import Belief, averages, posterior
from lc_pruners.sampling.ranges import Widening, widenings
from lc_pruners.sampling.recommendation import Recommendation
from lc_pruners.sampling.space import Space, space_of
from lc_pruners.sampling.surrogate import Surrogate
from lc_pruners.sampling.targets import has_result
from lc_pruners.sampling.threads import one_thread
from lc_pruners.stopping.controller import Controller
from lc_pruners.study.estimates import estimate, known_estimate
from lc_pruners.study.forecaster import Forecaster
from lc_pruners.study.ledger import Run
from lc_pruners.study.repeats import configurations
from lc_pruners.study.saved import forecaster_of

# This many of the first trials show what an untuned configuration scores.
FIRST = 10
# A parameter with more choices than this, and than half the trials, is taken for a label.
MOST_CHOICES = 20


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
        # With their declared steps, as a live study has them.
        steps = {name: own.get("step") for curve in curves for name, own in curve.ranges.items()}
        found = (d._replace(step=d.step or steps.get(d.name)) for d in space_of(curves).dimensions)
        return cls(forecaster, Space(*found), lambda run: curves[run.number])

    @cached_property
    def surrogate(self) -> Surrogate | None:
        """None if no parameter varied."""
        runs = [run for run in self.forecaster.ledger.runs.values() if run.params]
        # A label, such as the run's name, differs in most trials and says nothing.
        most = max(MOST_CHOICES, len(runs) // 2)
        space = Space(*(d for d in self._space.dimensions if len(d.choices) <= most))
        if not space.dimensions:
            return None
        points = {run: space.point(run.params) for run in runs}
        with one_thread():
            return Surrogate(space, points, [self.forecaster], Cache())

    @cached_property
    def recommendation(self) -> Recommendation | None:
        """None until a feasible trial has finished with a finite result."""
        if not self._losses:
            return None
        best, *others = self._beliefs
        sign, run = self.forecaster.objective_sign, self._best_of(best)
        low, high = sorted([sign * best.low, sign * best.high])
        return Recommendation(
            params=dict(run.params),
            trial=self._trial_of(run),
            name=str(run.name),
            value=sign * self._losses[run],
            expected=sign * best.mean,
            interval=(low, high),
            ties=[self._trial_of(self._best_of(other)) for other in others if other.tied],
            noise=best.noise,
            runs=len(best.runs),
        )

    @property
    def noise(self) -> float:
        return self._beliefs[0].noise if self._losses else 0.0

    def prospect(self, min_gain: float | None = None) -> Prospect | None:
        """None until there is a recommendation, and enough trials for a model."""
        if not (self._losses and (surrogate := self.surrogate) and surrogate.has_model):
            return None
        with one_thread():
            found = (estimate(run, self.forecaster) for run in self._ended)
            first = list(islice((one.median for one in found if one and has_result(one)), FIRST))
        room = self._beliefs[0].mean - self._perfect
        return prospect_of(self._beliefs, self._ended, first, self.forecaster.sign, room, min_gain)

    @cached_property
    def ranges(self) -> list[Widening]:
        if not (self._losses and (surrogate := self.surrogate)):
            return []
        estimates = surrogate.estimates[0]
        losses = {run: one.median for run in surrogate.runs if (one := estimates[run])}
        ranked = sorted((run for run in losses if run.feasible), key=losses.__getitem__)
        return list(widenings(surrogate.space, [group[0] for group in configurations(ranked)]))

    def lines(self) -> list[str]:
        return [str(one) for one in (self.recommendation, self.prospect(), *self.ranges) if one]

    @cached_property
    def _ended(self) -> list[Run]:
        state, runs = self.forecaster.state, self.forecaster.ledger.runs.values()
        return [
            r for r in runs if r.status != "running" and (state.counts(r) or r is state.doubted)
        ]

    @cached_property
    def _losses(self) -> dict[Run, float]:
        """Of the runs that may be recommended."""
        finished = (run for run in self._ended if run.status == "finished" and run.feasible)
        found = {run: known_estimate(run, self.forecaster) for run in finished}
        return {run: one.median for run, one in found.items() if one and has_result(one)}

    @cached_property
    def _perfect(self) -> float:
        """The loss of a perfect score, such as an accuracy of 1, if the results suggest one."""
        sign = self.forecaster.objective_sign
        values = [sign * loss for loss in self._losses.values()]
        return min(sign * end for end in customary_bounds(min(values), max(values)))

    @cached_property
    def _beliefs(self) -> list[Belief]:
        """Best first."""
        losses, surrogate = self._losses, self.surrogate
        groups, noisy = configurations(losses), repeats_differ(self._ended, losses)
        with one_thread():
            if surrogate and surrogate.has_model and losses.keys() & surrogate.runs:
                noisy = looks_noisy(surrogate, losses) if noisy is None else noisy
                if noisy:
                    return posterior(groups, losses, surrogate, self._perfect)
        return averages(groups, losses)

    def _best_of(self, belief: Belief) -> Run:
        return min(belief.runs, key=self._losses.__getitem__)


def lead_of(controller: Controller, space: Space) -> list[str]:
    """The advice that a live search's `summary` begins with. Several objectives have none."""
    with controller.guard("the sampler's model failed, so there is no recommendation"):
        return [] if controller.front else Advice(controller.forecaster, space).lines()
    return []
