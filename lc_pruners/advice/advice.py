"""What a search has found, and what to do next."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import islice
from typing import Any

from lc_pruners.advice.confirmation import FEWEST_REPEATS, is_measured, measured
from lc_pruners.advice.convergence import Prospect, prospect_of
from lc_pruners.advice.doubts import comparable, doubts_of, sentences_on
from lc_pruners.advice.noise import repeats_differ
from lc_pruners.advice.posterior import Belief, Posterior, averages, best_first, unknown
from lc_pruners.advice.ranges import Widening, widenings
from lc_pruners.advice.recommendation import Basis, Recommendation
from lc_pruners.cache import Cache
from lc_pruners.curves import Curve
from lc_pruners.predictors.bounds import customary_bounds
from lc_pruners.sampling.space import Space, space_of
from lc_pruners.sampling.surrogate import Surrogate
from lc_pruners.sampling.targets import has_result
from lc_pruners.sampling.threads import one_thread
from lc_pruners.stopping.controller import Controller
from lc_pruners.stopping.safeguards.doubts import Doubts
from lc_pruners.study.estimates import estimate, result_of
from lc_pruners.study.forecaster import Forecaster
from lc_pruners.study.repeats import configurations
from lc_pruners.study.run import Run

# This many of the first trials show what an untuned configuration scores.
FIRST = 10
# A parameter with more choices than this, and than half the trials, is taken for a label.
MOST_CHOICES = 20
# It takes this many results or forecasts for a model to tell noise from the parameters' effects.
FEWEST_RESULTS = 4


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
    def of_saved(cls, curves: Sequence[Curve], forecaster: Forecaster) -> Advice:
        """`forecaster` is what `forecaster_of` gives for these curves."""
        for run, curve in zip(forecaster.ledger.runs.values(), curves, strict=True):
            run.name = run.name if curve.name is None else curve.name
        # With their declared steps, as a live study has them.
        steps = {name: own.get("step") for curve in curves for name, own in curve.ranges.items()}
        found = (d._replace(step=d.step or steps.get(d.name)) for d in space_of(curves).dimensions)
        return cls(forecaster, Space(*found), lambda run: curves[run.number])

    @cached_property
    def surrogate(self) -> Surrogate | None:
        """None if no parameter varied."""
        runs = list(self.forecaster.ledger.runs.values())
        # A label, such as the run's name, differs in most trials and says nothing.
        most = max(MOST_CHOICES, len(runs) // 2)
        space = Space(*(d for d in self._space.dimensions if len(d.choices) <= most))
        if not space.dimensions:
            return None
        points = {run: space.point(run.params) for run in runs if run.params}
        with one_thread():
            return Surrogate(space, points, [self.forecaster], Cache())

    @cached_property
    def recommendation(self) -> Recommendation | None:
        """None until a feasible trial has finished with a finite result."""
        if not self._losses:
            return None
        basis, (best, *others) = self._beliefs
        objective, run = self.forecaster.ledger.objective, self._best_of(best)
        doubts = sentences_on(run, self._losses, self._doubts, objective.value)
        return Recommendation(
            params=dict(run.params),
            trial=self._trial_of(run),
            name=str(run.name),
            value=objective.value(self._losses[run]),
            expected=objective.value(best.mean),
            interval=objective.value_interval(max(best.low, self._perfect), best.high),
            ties=[self._trial_of(self._best_of(other)) for other in others if other.tied],
            noise=best.noise,
            runs=len(best.runs),
            basis=basis,
            doubts=(*doubts, *self._failures_of(run)),
        )

    def prospect(self, min_gain: float | None = None) -> Prospect | None:
        """None until there is a recommendation, and enough trials for a model."""
        if not (self._losses and self._has_model):
            return None
        with one_thread():
            found = (estimate(run, self.forecaster) for run in self._ended)
            first = list(islice((one.median for one in found if one and has_result(one)), FIRST))
        basis, beliefs = self._beliefs
        if basis == "unknown":
            return None
        room = beliefs[0].mean - self._perfect
        return prospect_of(beliefs, self._ended, self._ranked, first, room, min_gain)

    @cached_property
    def ranges(self) -> list[Widening]:
        if not (self._losses and (surrogate := self.surrogate)):
            return []
        return list(widenings(surrogate.space, self._ranked))

    @property
    def _has_model(self) -> bool:
        return self.surrogate is not None and len(self.surrogate.results) >= FEWEST_RESULTS

    @cached_property
    def _ranked(self) -> list[Run]:
        """A feasible run for each configuration that the model reads, by result or forecast."""
        assert self.surrogate
        estimates = self.surrogate.estimates[0]
        losses = {run: one.median for run in self.surrogate.runs if (one := estimates[run])}
        ranked = sorted((run for run in losses if run.feasible), key=losses.__getitem__)
        return [group[0] for group in configurations(ranked)]

    @property
    def repeated(self) -> list[list[Any]]:
        """The finished trials of each configuration that has several, the best one first."""
        groups = self._finished_groups if self._losses else []
        return [list(map(self._trial_of, group)) for group in groups if len(group) > 1]

    def lines(self) -> list[str]:
        return [str(one) for one in (self.recommendation, self.prospect(), *self.ranges) if one]

    @cached_property
    def _ended(self) -> list[Run]:
        runs = self.forecaster.ledger.runs.values()
        return [run for run in runs if run.status != "running" and not run.left_out]

    @cached_property
    def _losses(self) -> dict[Run, float]:
        """Of the runs that may be recommended."""
        finished = [run for run in self._ended if run.status == "finished" and run.feasible]
        results = {run: result_of(run, self.forecaster) for run in finished}
        return {run: loss for run, loss in results.items() if math.isfinite(loss)}

    @cached_property
    def _doubts(self) -> Doubts:
        return doubts_of(self.forecaster)

    @cached_property
    def _perfect(self) -> float:
        """The loss of a perfect score, such as an accuracy of 1, if the results suggest one."""
        objective, losses = self.forecaster.ledger.objective, self._losses.values()
        bounds = customary_bounds(*objective.value_interval(min(losses), max(losses)))
        return objective.loss_interval(*bounds)[0]

    @cached_property
    def _beliefs(self) -> tuple[Basis, list[Belief]]:
        """What they rest on, and one for each configuration, the recommended one first."""
        losses, groups = self._losses, self._finished_groups
        noisy = repeats_differ(self._groups, losses)
        if noisy is False:
            return "exact", averages(groups, losses)
        if is_measured(groups[0]):
            return "measured", [measured(groups, losses), *averages(groups, losses)[1:]]
        n_repeats = len(losses) - len(groups)
        if not (self.surrogate and self._has_model and groups[0][0].params):
            if n_repeats >= FEWEST_REPEATS:
                return "repeats", averages(groups, losses)
            return "unknown", [unknown(groups[0], losses)]
        trained = any(run.steps for run in losses)
        with one_thread():
            posterior = Posterior(self.surrogate, losses, self._perfect)
            noisy = noisy or posterior.neighbours_differ(trained)
            if noisy is False:
                return "exact", averages(groups, losses)
            beliefs = posterior.beliefs(groups, lucky=noisy or trained)
        return ("repeats" if n_repeats else "neighbours"), beliefs

    @cached_property
    def _groups(self) -> list[list[Run]]:
        """The runs of each configuration, in order."""
        parts = comparable(self._ended, self._doubts)
        return [group for part in parts for group in configurations(part)]

    @cached_property
    def _finished_groups(self) -> list[list[Run]]:
        """The finished runs of each configuration that has any, the best configuration first.

        In that order, a run that diverged counts as the worst result of the search.
        """
        losses = self._losses
        groups = [group for group in self._groups if not losses.keys().isdisjoint(group)]
        diverged = [run for group in groups for run in group if _has_diverged(run)]
        scores = dict.fromkeys(diverged, max(losses.values())) | losses
        ranked = best_first([[run for run in group if run in scores] for group in groups], scores)
        return [[run for run in group if run in losses] for group in ranked]

    def _failures_of(self, run: Run) -> list[str]:
        """A sentence, if other runs of its configuration have failed."""
        group = next(group for group in self._groups if run in group)
        others = [other for other in group if other not in self._losses]
        n_failed = sum(other.status == "failed" or _has_diverged(other) for other in others)
        if not n_failed:
            return []
        return [f"Of {len(group)} runs with these values, {n_failed} failed or diverged."]

    def _best_of(self, belief: Belief) -> Run:
        return min(belief.runs, key=self._losses.__getitem__)


def _has_diverged(run: Run) -> bool:
    last = run.losses[-1:] if run.objective is None else [run.objective]
    return not all(map(math.isfinite, last))


def lead_of(controller: Controller, space: Space) -> list[str]:
    """The advice that a live search's `summary` begins with. Several objectives have none."""
    with controller.guard("the sampler's model failed, so there is no recommendation"):
        return [] if controller.front else Advice(controller.forecaster, space).lines()
    return []
