"""A study as the network sees it.

Every input is a difference of losses over a scale taken from the study, or a rank. That is why one
network serves any metric: shifting or stretching the losses changes none of them.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from lc_pruners.curves import Array
from lc_pruners.predictors.pretrained.gain_model import GUIDES, GainModel
from lc_pruners.predictors.pretrained.grid import BEST, MEAN, RAW, Cells, Grid, Indices, make_grid
from lc_pruners.predictors.pretrained.param_model import ParamModel, rank_curves

# A curve is compared with this many that went furthest, and this many more that are most like it.
LEADERS, LOOKALIKES = 10, 6
PEERS = LEADERS + LOOKALIKES
# Differences are cut off at this many e-folds of the scale.
LIMIT = 14.0
# Brings the squashed differences to about the size that a network trains well on.
GAIN = 0.5

Named = dict[str, Any]


def squash(ratios: Array) -> Array:
    """Linear near zero, logarithmic far from it."""
    return np.minimum(np.maximum(np.arcsinh(ratios), -LIMIT), LIMIT)


class Hints(NamedTuple):
    """What their hyperparameters say about some curves."""

    ranks: Array  # (curves, 3): two ranks, and their variance.
    likeness: Array  # (curves, context curves)
    kinship: Any = None  # (curves, guides + 1). Older pickles hold none.


class Inputs(NamedTuple):
    own: Array  # (curves, features): each curve and the study as a whole.
    peers: Array  # (context curves, features): their past and their future.
    chosen: Indices  # (curves, peers): rows of `peers`, leaders first.
    pairs: Array  # (curves, peers, features)
    bases: Array  # (curves, bases): outcomes that a forecast may start from.


class Context:
    """The other curves of a study, measured against the incumbent.

    Until one finishes, the lowest loss at each cell stands in for the incumbent's.

    Attributes:
        anchor, unit: An outcome is forecast as squash((loss - anchor) / unit).
        reference: The incumbent's values, (3, cells).
    """

    def __init__(self, grid: Grid, cells: Cells, points: Array, by_best: bool) -> None:
        self.grid, self.cells, self.by_best = grid, cells, by_best
        values, reach = cells.values, cells.reach
        judged, level = (BEST, BEST) if by_best else (RAW, MEAN)
        ranking = rank_curves(cells, judged)
        self._order = ranking.argsort(kind="stable")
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

        self._params = ParamModel(points, cells, ranking)
        self._ranks = np.c_[self._params.left_out, np.zeros(len(reach))]
        n_finished = self._n_reached[-1]
        self._facts = {
            "judged by best": float(by_best),
            "trials": math.log(len(reach)) / 2,
            "finished trials": math.log1p(n_finished) / 2,
            "any finished": float(n_finished > 0),
            "reports in a run": math.log(grid.counts[-1]) / 3,
            "parameters": math.log1p(points.shape[1]) / 2,
            "shortest run": cells.length.min(),
            **dict(zip(["skill at first", "skill at last"], self._params.skill, strict=True)),
        }
        self._gaps = squash((values[self._order, MEAN] - self.reference[MEAN]) / self._scale)
        guides = self._order[: min(n_finished, GUIDES)]
        self._level, self._guides = level, points[guides]
        self._gains = GainModel(
            (values[guides, level] - self.reference[level]) / self._scale,
            self._params.kinship(self._guides, self._guides),
        )

    def hints(self, points: Array) -> Hints:
        return Hints(*self._params.predict(points), self._params.kinship(points, self._guides))

    def inputs(self, curves: Cells, hints: Hints, cell: int) -> Inputs:
        """Describe `curves` as they stood at `cell`, beside the context curves that got there."""
        chosen, named = self._named(curves, hints, cell)
        n, own, facts = len(chosen), named["own"], list(named["facts"].values())
        traits = np.concatenate(list(named["traits"].values()), axis=1)
        return Inputs(
            np.concatenate([traits[:n], *own.values(), np.array([facts] * n)], axis=1),
            np.concatenate([traits[n:], *named["fates"].values()], axis=1),
            chosen,
            np.concatenate(list(named["pairs"].values()), axis=2),
            np.concatenate(list(named["bases"].values()), axis=1),
        )

    def _named(self, curves: Cells, hints: Hints, cell: int) -> tuple[Indices, dict[str, Named]]:
        """Each curve's peers, and all the inputs by group and name."""
        grid, cells, n = self.grid, self.cells, len(curves.reach)
        behind, scale, m = grid.behind[cell], self._scale[cell], self._n_reached[cell]
        # Levels at the first cell, half way here, and here.
        thirds = behind[::3]
        field = self._gaps[:m, thirds]
        places, chosen = self._peers(curves, thirds, field)
        rows = self._order[places]
        seen = np.concatenate([curves.values, cells.values[rows]])[:, :, behind]
        now, means, raws = seen[:, :, -1], seen[:, MEAN], seen[:, RAW]
        reference = self.reference[:, behind]
        gap = now - reference[:, -1]
        # Where most runs sit on one plateau, a small step off it says more than the gap does.
        crowd = np.sort(cells.values[self._order[:m], MEAN, cell]) if m else reference[MEAN, -1:]
        usual = _median(np.abs(crowd - crowd[m // 2])) + 0.01 * scale
        above_best = np.maximum(raws[:, 3:] - seen[:, BEST, 3:], 0)
        traits = _squashed(
            {
                "now, from the anchor": (now - self.anchor) / self.unit,
                "past, from the incumbent": (means - reference[MEAN]) / self._scale[behind],
                "now, from the incumbent": gap / scale,
                "moves": (means[:, :-1] - means[:, 1:]) / scale,
                "falls": (means[:, :4] - now[:, :1]) / scale,
                "latest moves": (raws[:, 4:6] - raws[:, 5:]) / scale,
                "now, from its best": (now[:, :2] - now[:, 2:]) / scale,
                "lately, from its best": above_best.sum(axis=1, keepdims=True) / (4 * scale),
                "past, from the anchor": (means[:, ::3] - self.anchor) / self.unit,
                "from the crowd": (means[:, 5:] - crowd[m // 2]) / usual,
            }
        )
        levels = (30 / GAIN) * traits["past, from the incumbent"][:, ::3, None]
        ahead = (m + np.tanh(levels - 30 * field.T).sum(axis=2)) / 2
        ranks = GAIN * np.log((ahead + 0.5) / (m + 0.5 - ahead))
        sooner = np.interp(-seen[:, BEST, 3::3], -self.reference[BEST], grid.log_shares)
        horizons = np.concatenate([curves.log_horizon, cells.log_horizon[rows]])[:, None]
        traits |= {
            "soft ranks": ranks,
            "lag behind the incumbent": GAIN * (sooner - grid.log_shares[thirds[1:]]),
            "ranks by parameters": np.concatenate([hints.ranks, self._ranks[rows]]),
            "horizon": np.tanh(horizons - self._log_horizon),
        }

        marks = np.concatenate([now, means[:, [0, 3, 5]]], axis=1)
        likeness = hints.likeness[np.arange(n)[:, None], rows[chosen], None]
        pairs = {
            "differences": GAIN * squash((marks[:n, None] - marks[n + chosen]) * (3 / scale)),
            "likeness": likeness,
            "sameness": likeness**8,
        }
        kept = traits["now, from the anchor"][:n] / GAIN
        bases = {
            "keeps its level": kept[:, :1],
            "keeps its gap": squash(gap[:n, :1] / self.unit),
            "keeps its best": kept[:, 2:],
        }
        gaps = (seen[:n, self._level, 3::3] - reference[self._level, 3::3]) / self._scale[
            thirds[1:]
        ]
        own = {
            "gap at the end": GAIN * squash(self._gains.predict(gaps, hints.kinship, thirds[1:]))
        }
        bases["gains as its like did"] = own["gap at the end"][:, :1] / GAIN
        return chosen, {
            "traits": traits,
            "own": own,
            "facts": self._facts | self._facts_at(cell, field[:, 2], ranks[n:, 2]),
            "fates": self._fates(rows, cell),
            "pairs": pairs,
            "bases": bases,
        }

    def _peers(self, curves: Cells, thirds: Indices, field: Array) -> tuple[Indices, Indices]:
        """The places, in order of rank, of all that are peers; and each curve's among them."""
        chosen = np.arange(min(len(field), PEERS)) + np.zeros((len(curves.reach), 1), dtype=np.intp)
        if len(field) <= PEERS:
            return chosen[0], chosen
        gaps = curves.values[:, MEAN, thirds] - self.reference[MEAN, thirds]
        distance = np.abs(squash(gaps / self._scale[thirds])[:, None] - field[LEADERS:])
        # Rounded, so that equal distances stay equal when the metric is rescaled.
        nearest = (distance @ [0.2, 0.3, 1.0]).round(5).argsort(axis=1, kind="stable")
        chosen[:, LEADERS:] = LEADERS + nearest[:, :LOOKALIKES]
        places = np.flatnonzero(np.bincount(chosen.ravel()))
        return places, places.searchsorted(chosen)

    def _fates(self, rows: Indices, cell: int) -> Named:
        """What became of these context curves after `cell`."""
        grid, values, rows = self.grid, self.cells.values, rows[:, None]
        reach = self.cells.reach[rows]
        later = np.minimum(grid.ahead[cell], reach)
        future, ending = values[rows, MEAN, later], values[rows, [RAW, BEST], reach]
        scales = self._scale[later]
        return _squashed(
            {
                "future, from the incumbent": (future - self.reference[MEAN, later]) / scales,
                "future, from now": (future - values[rows, MEAN, cell]) / scales,
                "ending, from the anchor": (ending - self.anchor) / self.unit,
                "ending, from its level": (ending - future[:, -1:]) / self.unit,
            }
        ) | {
            "finished": reach == grid.size - 1,
            "how much further": (grid.log_shares[reach] - grid.log_shares[cell]) / 2,
            "length": self.cells.length[rows],
            "leads": rows == self._order[0],
        }

    def _facts_at(self, cell: int, levels: Array, ranks: Array) -> dict[str, float]:
        grid, m = self.grid, len(levels)
        field = sorted((GAIN * levels).tolist()) or [0.0]
        noise, travel, unit = (GAIN * squash(self._sizes / self._scale[cell])).tolist()
        return {
            "share": 2 * grid.shares[cell],
            "log share": grid.log_shares[cell] / 3,
            "reports": math.log(grid.counts[cell]) / 2,
            "first cell": float(cell == 0),
            "curves here": math.log1p(m) / 2,
            "noise": noise,
            "travel": travel,
            "unit": unit,
            "lowest level": field[0],
            "low level": field[m // 8],
            "middle level": field[m // 2],
            "high level": field[-1 - m // 8],
            # How much a rank here foretells.
            "ranks of the best": sum(ranks[:3].tolist()) / 3,
            "ranks of the next best": sum(ranks[3:LEADERS].tolist()) / LEADERS,
        }


@cache
def input_names() -> list[str]:
    """The group, name and width of every input, in order. Weights fit only these."""
    cells = Cells(np.ones((1, 3, 2)), np.ones(1, dtype=np.intp), np.ones(1), np.zeros(1))
    context = Context(make_grid(2, 0.5), cells, np.zeros((1, 1)), by_best=False)
    _, named = context._named(cells, context.hints(np.zeros((1, 1))), 0)
    return [
        f"{group}/{name}/{np.atleast_1d(columns).shape[-1]}"
        for group, inputs in named.items()
        for name, columns in inputs.items()
    ]


def _squashed(ratios: Mapping[str, Array]) -> Named:
    """All in one call, which is several times quicker."""
    whole = GAIN * squash(np.concatenate(list(ratios.values()), axis=1))
    named, start = {}, 0
    for name, columns in ratios.items():
        named[name] = whole[:, start : (start := start + columns.shape[1])]
    return named


def _median(values: Array) -> float:
    return sorted(values.tolist())[len(values) // 2] if len(values) else 0.0
