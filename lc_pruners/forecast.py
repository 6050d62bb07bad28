"""What a predictor returns: many possible futures of one curve."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import get_args

import numpy as np
from scipy.special import log_ndtr, ndtr

from lc_pruners._checks import as_number, check_choice
from lc_pruners.curves import SIGNS, Array, Direction, JudgeBy


class Rollouts(ABC):
    """Sampled futures of one curve, as losses."""

    # The chance of ending below every running curve that the predictor was conditioned on.
    # Separate forecasts cannot give it, since their errors are shared; a model may know it.
    chance_to_lead: float | None = None

    @property
    @abstractmethod
    def steps(self) -> Array:
        """The future steps, ending with the horizon."""

    @property
    @abstractmethod
    def paths(self) -> Array:
        """One row for each rollout, one column for each step."""

    @abstractmethod
    def chance_below(self, bar: float, judge_by: JudgeBy) -> float:
        """The chance that the last, or the lowest, future loss is under `bar`."""

    def score_quantiles(self, levels: Array, judge_by: JudgeBy) -> Array:
        """Quantiles of the last, or the lowest, future loss."""
        scores = self.paths[:, -1] if judge_by == "last" else self.paths.min(axis=1)
        return np.quantile(scores, levels)


class GaussianRollouts(Rollouts):
    """Rollouts whose every step was drawn from a Gaussian.

    Args:
        steps: The future steps.
        paths: The drawn losses, (rollouts, steps).
        means: The mean of the Gaussian behind each draw, in the model's space; same shape.
        stds: Its standard deviation, above zero; same shape.
        to_model: The increasing map from a loss to the model's space; it may differ by step.
    """

    def __init__(
        self,
        steps: Array,
        paths: Array,
        means: Array,
        stds: Array,
        to_model: Callable[[float], Array | float] = float,
    ) -> None:
        self._steps, self._paths = steps, paths
        self._means, self._stds, self._to_model = means, stds, to_model

    @property
    def steps(self) -> Array:
        return self._steps

    @property
    def paths(self) -> Array:
        return self._paths

    def chance_below(self, bar: float, judge_by: JudgeBy) -> float:
        # Averaging distribution functions, not counting paths, keeps the far tail above zero.
        z = (self._to_model(bar) - self._means) / self._stds
        if judge_by == "last":
            return float(ndtr(z[:, -1]).mean())
        return float(-np.expm1(log_ndtr(-z).sum(axis=1)).mean())


class Forecast:
    """Possible futures of one curve, in the user's units. Made by a predictor's `forecast`."""

    def __init__(self, rollouts: Rollouts, direction: Direction, best_loss: float) -> None:
        self._rollouts = rollouts
        self._sign = SIGNS[direction]
        self._best_loss = best_loss

    @property
    def steps(self) -> Array:
        """The steps that are forecast. The last is `until`; long gaps are thinned."""
        return self._rollouts.steps

    @cached_property
    def paths(self) -> Array:
        """One row for each rollout, one column for each of `steps`."""
        return self._sign * self._rollouts.paths

    @property
    def mean(self) -> Array:
        """The mean of the rollouts at each step."""
        return self.paths.mean(axis=0)

    @property
    def std(self) -> Array:
        """The standard deviation of the rollouts at each step."""
        return self.paths.std(axis=0)

    def quantile(self, q: float) -> Array:
        """The value that a share `q` of the rollouts lie below, at each step."""
        if not 0 <= as_number(q) <= 1:
            raise ValueError(f"q must be between 0 and 1; got {q!r}.")
        return np.quantile(self.paths, q, axis=0)

    def chance_to_beat(self, bar: float, judge_by: JudgeBy = "last") -> float:
        """The chance that the run's "last" report, or its "best", is strictly better than `bar`."""
        check_choice("judge_by", judge_by, get_args(JudgeBy))
        if np.isnan(as_number(bar)):
            raise ValueError(f"bar must be a number; got {bar!r}.")
        if judge_by == "best" and self._best_loss < self._sign * bar:
            return 1.0
        return self._rollouts.chance_below(self._sign * bar, judge_by)

    @property
    def chance_to_lead(self) -> float | None:
        """The chance of ending ahead of all the running curves given to `fit`, if it is known."""
        return self._rollouts.chance_to_lead

    def score(self, judge_by: JudgeBy = "last") -> tuple[float, float, float]:
        """The 5%, 50% and 95% points of the run's "last" report, or of its "best"."""
        check_choice("judge_by", judge_by, get_args(JudgeBy))
        losses = self._rollouts.score_quantiles(np.array([0.05, 0.5, 0.95]), judge_by)
        if judge_by == "best":
            losses = np.minimum(losses, self._best_loss)
        low, median, high = sorted((self._sign * losses).tolist())
        return low, median, high

    def as_losses(self) -> Forecast:
        """The same forecast, with its values negated if higher is better."""
        return Forecast(self._rollouts, "minimize", self._best_loss)

    def __repr__(self) -> str:
        low, median, high = self.score()
        return f"Forecast({median:.4g} at step {self.steps[-1]:g}, 90%: {low:.4g} to {high:.4g})"
