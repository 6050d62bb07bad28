"""LCNet (Klein et al., 2017): a Bayesian network from θ to a weighted sum of basis functions."""

from __future__ import annotations

import numpy as np

from lc_pruners.bench.baselines.draws import LEAST_NOISE, PATHS, mirrored_normal
from lc_pruners.bench.baselines.lcnet_ensemble import LINEAR, MEMBERS, Ensemble
from lc_pruners.curves import Array, Trace
from lc_pruners.forecast import GaussianRollouts, Rollouts
from lc_pruners.predictors.base import Predictor, TrainingSet
from lc_pruners.predictors.frame import MOVES, Frame
from lc_pruners.predictors.params import ParamSpace

# The ridge on the weights that are fitted to a training curve's residuals.
RIDGE = 0.01


class LCNet(Predictor):
    """The original sees a prefix by training again with it, which takes seconds a forecast.

    Here each member updates its asymptote and weights on the prefix by Bayes' rule instead. The
    prior for that is how far the training curves lie from what the members predict for them.
    """

    def learn(self, data: TrainingSet) -> None:
        self._frame = frame = Frame.of(data.traces, data.horizons, "last")
        self._space = ParamSpace.of(data.traces)
        first = frame.positions(data.traces[0].steps[:1], data.horizons[0])[0]
        self._positions = np.linspace(min(first, 1), 1, MOVES)
        spent, thetas = self._positions**2, self._thetas(data.traces)
        states = frame.tabulate(data.traces, data.horizons, self._positions)
        self._ensemble = Ensemble.fit(thetas, spent, states, np.random.default_rng(self.seed))

        curves, basis = self._ensemble.curves(thetas, spent)
        seen = np.isfinite(states)
        residuals, basis = np.nan_to_num(states - curves)[..., None], basis * seen[..., None]
        across = basis.swapaxes(-1, -2)
        shifts = np.linalg.solve(across @ basis + RIDGE * np.eye(LINEAR), across @ residuals)
        self._prior = (shifts @ shifts.swapaxes(-1, -2)).mean(axis=1) + 1e-4 * np.eye(LINEAR)
        squares = ((residuals - basis @ shifts) ** 2).sum() / MEMBERS / max(seen.sum(), 1)
        self._noise = float(np.sqrt(squares)) + LEAST_NOISE

    def roll(self, trace: Trace, until: float) -> Rollouts:
        frame, steps = self._frame, self._frame.steps_ahead(trace.steps, until)
        past = frame.positions(trace.steps, until)
        at = np.append(self._positions[self._positions < past[-1]], past[-1])
        n, spent = len(at), np.r_[at, frame.positions(steps, until)] ** 2
        curves, basis = (x[:, 0] for x in self._ensemble.curves(self._thetas([trace]), spent))

        residuals = (np.interp(at, past, frame.states(trace)) - curves[:, :n])[..., None]
        across = basis[:, :n].swapaxes(1, 2) / self._noise**2
        posterior = np.linalg.inv(np.linalg.inv(self._prior) + across @ basis[:, :n])
        draws = np.random.default_rng([self.seed, 1]).normal(
            size=(MEMBERS, LINEAR, PATHS // MEMBERS)
        )
        shifts = posterior @ across @ residuals + np.linalg.cholesky(posterior) @ draws
        means = (curves[:, n:, None] + basis[:, n:] @ shifts).swapaxes(1, 2).reshape(PATHS, -1)
        states = means + self._noise * mirrored_normal(self.seed, len(steps))
        paths = frame.losses(np.clip(states, *frame.limits(trace)))
        return GaussianRollouts(steps, paths, means, np.full_like(means, self._noise), frame.state)

    def _thetas(self, traces: list[Trace]) -> Array:
        return 4 * self._space.encode(traces) - 2
