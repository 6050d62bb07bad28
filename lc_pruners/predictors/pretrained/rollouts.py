"""Rollouts that draw their ending first, then each next value in turn, feeding it back.

In that order the chance of any ending is known exactly, however far into the tail, and a stopping
decision need not wait for the paths.
"""

from __future__ import annotations

from functools import cached_property

import numpy as np
from scipy.special import expit, logit

from lc_pruners.curves import Array, JudgeBy
from lc_pruners.forecast import Rollouts
from lc_pruners.predictors.pretrained import network
from lc_pruners.predictors.pretrained.context import GAIN, LIMIT, Context, Hints, squash
from lc_pruners.predictors.pretrained.grid import BEST, MEAN, RAW, Cells, Indices

N_PATHS = 200
# Where each component's distribution function is evaluated to invert the mixture's, in widths.
KNOTS = np.sinh(np.linspace(-2.9, 2.9, 9))


class Bridge:
    """The frame in which curves move from their values at `cell` to given endings."""

    def __init__(self, context: Context, values: Array, cell: int, endings: Array) -> None:
        self._context, self._cell, self._endings = context, cell, endings
        recent = values[:, :, max(cell - 3, 0) : cell + 1]
        noise = np.sort(recent[:, RAW] - recent[:, BEST], axis=1)[:, (recent.shape[2] - 1) // 2]
        noise += 0.1 * np.abs(recent[:, RAW, -1] - recent[:, RAW, 0]) + 0.1 * context.unit
        distance = values[:, MEAN, cell] - endings
        self._unit = 0.3 * np.abs(distance) + noise
        outcome = squash((endings - context.anchor) / context.unit)
        self._fixed = distance / self._unit, np.log(self._unit / context.unit) / 3, outcome / 3

    def to_state(self, losses: Array) -> Array:
        return squash((losses - self._endings) / self._unit)

    def to_loss(self, states: Array) -> Array:
        return self._endings + self._unit * np.sinh(np.clip(states, -LIMIT, LIMIT))

    def progress(self, to: Indices, before: Array, latest: Array) -> Array:
        """The inputs for the move into the cells `to`, from the two states before it."""
        shares, reference = self._context.grid.shares, self._context.reference[MEAN]
        start, here, there = shares[self._cell], shares[to - 1], shares[to]
        left = reference - reference[-1]
        size = 0.3 * abs(left[self._cell]) + self._context.unit
        columns = [
            *self._fixed,
            before,
            latest,
            latest * (there - here) / (1 - here),
            np.log(there / start) / np.log(1 / start),
            (there - start) / (1 - start),
            (there - here) / (1 - here),
            squash(left[to - 1] / size),
            squash(left[to] / size),
            GAIN * squash((left[to] - left[to - 1]) / self._unit),
            to - 1 == self._cell,
        ]
        return np.array(columns).T


class NetworkRollouts(Rollouts):
    """The futures of one curve, from `cell` on.

    Args:
        steps: The step at which each cell ends.
        after: The curve's latest step.
    """

    def __init__(
        self, context: Context, curve: Cells, hints: Hints, steps: Array, after: float, seed: int
    ) -> None:
        self._context, self._curve, self._seed = context, curve, seed
        self._cell = int(curve.reach[0])
        self._all_steps, self._after = steps, after
        self._weights = network.load_weights()
        inputs = context.inputs(curve, hints, self._cell)
        own, peers, pairs = (
            x.astype(np.float32) for x in (inputs.own, inputs.peers[inputs.chosen], inputs.pairs)
        )
        self._state = network.encode(np, self._weights, own, peers, pairs, 0)
        self._bases = inputs.bases
        self._endings: dict[str, tuple[Array, Array, Array]] = {}

    @property
    def chance_to_lead(self) -> float:  # type: ignore[override]
        return float(expit(network.lead_logit(self._weights, self._state).mean()))

    @property
    def steps(self) -> Array:
        steps = self._all_steps[self._cell + 1 :]
        return steps[steps > self._after]

    def chance_below(self, bar: float, judge_by: JudgeBy) -> float:
        outcome = np.arcsinh([(bar - self._context.anchor) / self._context.unit])
        return float(expit(self._log_odds(outcome, judge_by)[0]))

    def score_quantiles(self, levels: Array, judge_by: JudgeBy) -> Array:
        _, centres, widths = self._ending(judge_by)
        knots = np.sort((centres + widths * KNOTS[:, None, None]).ravel())
        outcomes = np.interp(logit(levels), self._log_odds(knots, judge_by), knots)
        return self._context.anchor + self._context.unit * np.sinh(outcomes)

    @cached_property
    def paths(self) -> Array:
        rng = np.random.default_rng(self._seed)
        # Evenly spread endings leave less to chance than independent ones.
        endings = self.score_quantiles((rng.permutation(N_PATHS) + 0.5) / N_PATHS, "last")
        cell, rows = self._cell, np.arange(N_PATHS)
        values = self._curve.values.repeat(N_PATHS, axis=0)
        bridge = Bridge(self._context, values, cell, endings)
        before, latest = (bridge.to_state(values[:, RAW, c]) for c in (max(cell - 1, 0), cell))
        columns = []
        for to in range(cell + 1, self._context.grid.size - 1):
            progress = bridge.progress(np.full(N_PATHS, to), before, latest)
            move = network.next_move(np, self._weights, self._state[0], progress)
            pick = (move.logits + rng.gumbel(size=move.logits.shape)).argmax(axis=1)
            draws = rng.logistic(size=N_PATHS).clip(-4, 4)
            before, latest = (
                latest,
                latest + (move.centres + move.widths * draws[:, None])[rows, pick],
            )
            columns.append(bridge.to_loss(latest))
        return np.array([*columns, endings]).T[:, -len(self.steps) :]

    def _log_odds(self, outcomes: Array, judge_by: JudgeBy) -> Array:
        """Of ending under each outcome: the mean of what the networks say."""
        weights, centres, widths = self._ending(judge_by)
        odds = np.exp(((outcomes[:, None, None] - centres) / widths).clip(-300, 300))
        above = weights / (1 + odds)
        each = np.log((above * odds).sum(axis=2) / above.sum(axis=2))
        return np.asarray(each.sum(axis=1) / each.shape[1])

    def _ending(self, judge_by: JudgeBy) -> tuple[Array, Array, Array]:
        if judge_by not in self._endings:
            mixture = network.ending(np, self._weights, self._state, self._bases, judge_by)
            logits, centres, widths = (part.astype(float) for part in mixture)
            self._endings[judge_by] = np.exp(logits), centres, widths
        return self._endings[judge_by]
