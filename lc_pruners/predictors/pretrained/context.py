"""A study as the network sees it.

Every input is a difference of losses over a scale taken from the study, or a rank. That is why one
network serves any metric: shifting or stretching the losses changes none of them.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from lc_pruners.curves import Array
from lc_pruners.predictors.pretrained.grid import BEST, MEAN, RAW, Cells, Grid, Indices
from lc_pruners.predictors.pretrained.param_model import ParamModel, standing
from lc_pruners.predictors.pretrained.past import Past

# A curve is compared with this many that went furthest, and this many more that are most like it.
LEADERS, LOOKALIKES = 10, 6
PEERS = LEADERS + LOOKALIKES
# Differences are cut off at this many e-folds of the scale.
LIMIT = 14.0
# Brings the squashed differences to about the size that a network trains well on.
GAIN = 0.5


def squash(ratios: Array) -> Array:
    """Linear near zero, logarithmic far from it."""
    return np.minimum(np.maximum(np.arcsinh(ratios), -LIMIT), LIMIT)


class Hints(NamedTuple):
    """What their hyperparameters say about some curves."""

    ranks: Array  # (curves, 5): two ranks in this study, their variance, two ranks in the past.
    likeness: Array  # (curves, context curves)


class Inputs(NamedTuple):
    own: Array  # (curves, features): each curve and the study as a whole.
    peers: Array  # (context curves, features): their past and their future.
    chosen: Indices  # (curves, peers): rows of `peers`, leaders first.
    pairs: Array  # (curves, peers, features)
    bases: Array  # (curves, 3): the outcome if it kept its level, its gap, or its best.


class Context:
    """The other curves of a study, measured against the incumbent.

    Until one finishes, the lowest loss at each cell stands in for the incumbent's.

    Attributes:
        anchor, unit: An outcome is forecast as squash((loss - anchor) / unit).
        reference: The incumbent's values, (3, cells).
    """

    def __init__(
        self,
        grid: Grid,
        cells: Cells,
        points: Array,
        by_best: bool,
        past: Past | None = None,
        past_points: Array | None = None,
    ) -> None:
        self.grid, self.cells, self.by_best, self.past = grid, cells, by_best, past
        values, reach = cells.values, cells.reach
        judged, level = (BEST, BEST) if by_best else (RAW, MEAN)
        standings = standing(cells, judged)
        self._order = standings.argsort(kind="stable")
        leader = self._order[0]
        furthest = reach[leader]
        reached = reach[:, None] >= np.arange(grid.size)
        self._n_reached = reached.sum(axis=0)
        if furthest == grid.size - 1:
            self.reference = values[leader]
        else:
            self.reference = np.where(reached[:, None], values, np.inf).min(axis=0)
            self.reference[:, furthest:] = self.reference[:, furthest, None]
        self.anchor = float(self.reference[judged, -1])
        self._log_horizon = cells.log_horizon[leader]

        raw = self.reference[RAW, furthest // 3 : furthest + 1]
        noise = _median(np.abs(raw[2:] - 2 * raw[1:-1] + raw[:-2])) / 2
        left = np.abs(self.reference[level] - self.anchor)
        travel = _median(left[: furthest + 1]) or float(left.max())
        gaps = np.where(reached, np.abs(values[:, level] - self.reference[level]), np.inf)
        gaps.sort(axis=0)
        # The lower quartile of the others' distances: the spread among the contenders.
        quartile = np.minimum(1 + (self._n_reached - 1) // 4, len(gaps) - 1)
        spread = gaps[quartile, np.arange(grid.size)]
        spread[self._n_reached < 2] = 0.1 * travel
        if (cap := 2 * travel + 10 * noise) > 0:
            spread = np.minimum(spread, cap)
        scale = spread + noise + 0.002 * travel + 0.02 * np.minimum(left, 10 * travel)
        self._scale = np.maximum(scale, 1e-12 * abs(self.anchor) + 1e-100)
        self.unit = float(self._scale[-1])
        self._sizes = np.array([noise, travel, self.unit])

        self._params = ParamModel(points, cells, standings)
        self._ranks = np.zeros((len(reach), 5))
        self._ranks[:, :2] = self._params.left_out
        past_facts = [0.0] * 5
        if past is not None and past_points is not None:
            old = self._ranks[:, 3:] = past.model.predict(past_points)[0][:, :2]
            centred = old[:, 1] - old[:, 1].mean()
            trust = centred @ standings / (np.sqrt(centred @ centred * (len(old) + 3)) + 1)
            end = past.rank(self.reference[MEAN, -1:], -1)[0]
            past_facts = [1.0, trust, old[:, 1].mean(), past.model.skill[1], end]
        n_finished = self._n_reached[-1]
        self._facts = [
            float(by_best),
            np.log(len(reach)) / 2,
            np.log1p(n_finished) / 2,
            float(n_finished > 0),
            np.log(grid.counts[-1]) / 3,
            np.log1p(points.shape[1]) / 2,
            cells.length.min(),
            *self._params.skill,
            *past_facts,
        ]

    def hints(self, points: Array, past_points: Array | None) -> Hints:
        ranks, likeness = self._params.predict(points)
        old = np.zeros((len(points), 2))
        if self.past is not None and past_points is not None:
            old = self.past.model.predict(past_points)[0][:, :2]
        return Hints(np.concatenate([ranks, old], axis=1), likeness)

    def inputs(self, curves: Cells, hints: Hints, cell: int) -> Inputs:
        """Describe `curves` as they stood at `cell`, beside the context curves that got there."""
        grid, cells, n = self.grid, self.cells, len(curves.reach)
        rows = self._order[: self._n_reached[cell]]
        behind, scale = grid.behind[cell], self._scale[cell]
        theirs = cells.values[rows]
        seen = np.concatenate([curves.values, theirs])[:, :, behind]
        now, means, raws = seen[:, :, -1], seen[:, MEAN], seen[:, RAW]
        reference = self.reference[:, behind]
        gap = now - reference[:, -1]
        changes = [
            gap,
            means[:, :-1] - means[:, 1:],
            means[:, :4] - now[:, :1],
            raws[:, 4:6] - raws[:, 5:],
            now[:, :2] - now[:, 2:],
            np.maximum(raws[:, 3:] - seen[:, BEST, 3:], 0).sum(axis=1, keepdims=True) / 4,
        ]
        # Where most runs sit on one plateau, a small step off it says more than the gap does.
        crowd = np.sort(now[n:, MEAN]) if len(rows) else reference[MEAN, -1:]
        off_middle = means[:, 5:] - crowd[len(rows) // 2]
        usual = _median(np.abs(off_middle[n:, 1])) + 0.01 * scale
        ratios = [
            (now - self.anchor) / self.unit,
            (means - reference[MEAN]) / self._scale[behind],
            np.concatenate(changes, axis=1) / scale,
            (means[:, ::3] - self.anchor) / self.unit,
            off_middle / usual,
        ]
        states = squash(np.concatenate(ratios, axis=1))
        # Soft ranks among the peers at the first cell, half way here, and here.
        levels = states[:, [3, 6, 9]]
        ahead = (0.5 + 0.5 * np.tanh(30 * (levels[:, None] - levels[n:]))).sum(axis=1)
        ranks = GAIN * np.log((ahead + 0.5) / (len(rows) + 0.5 - ahead))
        # How much sooner the incumbent reached each level, as a log ratio of steps.
        sooner = np.interp(-seen[:, BEST, 3::3], -self.reference[BEST], grid.log_shares)
        past = np.zeros((len(now), 1))
        if self.past is not None:
            past[:, 0] = self.past.rank(now[:, MEAN], cell)
        horizons = np.concatenate([curves.log_horizon, cells.log_horizon[rows]])[:, None]
        traits = np.concatenate(
            [
                GAIN * states,
                ranks,
                GAIN * (sooner - grid.log_shares[behind[3::3]]),
                np.concatenate([hints.ranks, self._ranks[rows]]),
                past,
                np.tanh(horizons - self._log_horizon),
            ],
            axis=1,
        )

        reach = cells.reach[rows, None]
        later = np.minimum(grid.ahead[cell], reach)
        index = np.arange(len(rows))[:, None]
        future, ending = theirs[index, MEAN, later], theirs[index, [RAW, BEST], reach]
        ratios = [
            (future - self.reference[MEAN, later]) / self._scale[later],
            (future - now[n:, :1]) / self._scale[later],
            (ending - self.anchor) / self.unit,
            (ending - future[:, -1:]) / self.unit,
        ]
        outcomes = [
            traits[n:],
            GAIN * squash(np.concatenate(ratios, axis=1)),
            reach == grid.size - 1,
            (grid.log_shares[reach] - grid.log_shares[cell]) / 2,
            cells.length[rows, None],
            index == 0,
        ]

        chosen = np.arange(min(len(rows), PEERS)) + np.zeros((n, 1), dtype=np.intp)
        if len(rows) > PEERS:
            distance = np.abs(levels[:n, None] - levels[n + LEADERS :]) @ [0.2, 0.3, 1.0]
            # Rounded, so that equal distances stay equal when the metric is rescaled.
            nearest = distance.round(5).argsort(axis=1, kind="stable")
            chosen[:, LEADERS:] = LEADERS + nearest[:, :LOOKALIKES]
        marks = np.concatenate([now, means[:, [0, 3, 5]]], axis=1)
        likeness = hints.likeness[np.arange(n)[:, None], rows[chosen], None]
        differences = squash((marks[:n, None] - marks[n + chosen]) * (3 / scale))
        pairs = np.concatenate([GAIN * differences, likeness, likeness**8], axis=2)

        ordered = np.sort(levels[n:, 2]) if len(rows) else np.zeros(1)
        share = grid.shares[cell]
        facts = [
            *self._facts,
            2 * share,
            grid.log_shares[cell] / 3,
            np.log(grid.counts[cell]) / 2,
            float(cell == 0),
            np.log1p(len(rows)) / 2,
            *(GAIN * squash(self._sizes / scale)).tolist(),
            *(GAIN * ordered[[0, len(rows) // 8, len(rows) // 2, -1 - len(rows) // 8]]).tolist(),
            # Where the best few, and the next few, stood here: how much a rank now foretells.
            ranks[n : n + 3, 2].sum() / 3,
            ranks[n + 3 : n + LEADERS, 2].sum() / LEADERS,
            *(self.past.habits[cell].tolist() if self.past else [0.0] * 4),
        ]
        own = np.empty((n, traits.shape[1] + len(facts)))
        own[:, : -len(facts)], own[:, -len(facts) :] = traits[:n], facts
        bases = np.array([states[:n, 0], squash(gap[:n, MEAN] / self.unit), states[:n, 2]]).T
        return Inputs(own, np.concatenate(outcomes, axis=1), chosen, pairs, bases)


def _median(values: Array) -> float:
    return sorted(values.tolist())[len(values) // 2] if len(values) else 0.0
