"""Gradient-boosted trees on binned features."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numba import njit
from scipy.special import expit

from lc_pruners.predictors.pretrained.training.draws import Array
from lc_pruners.predictors.pretrained.training.proxy_tasks.problems import Problem

BINS, HELD_OUT = 16, 400


class Recipe(NamedTuple):
    rate: float
    depth: int
    smallest_leaf: float
    ridge: float
    row_share: float
    column_share: float
    seed: int


def train_trees(p: Problem) -> Array:
    """The held-out loss and error after each round; (runs, 2, rounds)."""
    rounds, regression = int(p.log(50, 250)), p.chance(0.5)
    x, signal = p.data(HELD_OUT + int(p.log(400, 1500)), int(p.log(6, 20)), 1)
    bins = (x.argsort(axis=0).argsort(axis=0) * BINS // len(x)).astype(np.uint8)
    y = 1.0 * (p.rng.random(len(x)) < expit(signal[:, 0] * p.log(1.5, 30)))
    if regression:
        y = signal[:, 0] + p.log(0.05, 0.8) * p.normal(len(x))
    recipes = zip(
        p.knob(1, p.log(0.1, 3) / rounds, p.log(0.2, 1)),
        p.knob(p.even(3, 6), p.log(1.2, 3), p.even(4.5, 7.5), 0.9).astype(int),
        p.knob(p.log(1, 20), p.log(1, 5), p.log(20, 150), 0.6),
        p.knob(p.log(0.01, 3), p.log(0.001, 1), p.log(3, 100), 0.7),
        p.knob(p.even(0.7, 2), p.even(0.3, 0.7), 1, 0.6),
        p.knob(p.even(0.6, 2), p.even(0.15, 0.6), 1, 0.7),
        p.seeds(),
        strict=True,
    )
    return np.array([_boost(Recipe(*recipe), bins, y, regression, rounds) for recipe in recipes])


@njit(error_model="numpy")
def _boost(r: Recipe, bins: Array, y: Array, regression: bool, rounds: int) -> Array:
    np.random.seed(r.seed)
    guess, curve = np.zeros(len(y)), np.empty((2, rounds))
    for done in range(rounds):
        mean = guess if regression else 1 / (1 + np.exp(-guess))
        rows = HELD_OUT + np.flatnonzero(np.random.rand(len(y) - HELD_OUT) < r.row_share)
        columns = np.random.permutation(bins.shape[1])[
            : round(r.column_share * bins.shape[1] + 0.5)
        ]
        bend = np.ones(len(y)) if regression else mean * (1 - mean)
        guess += r.rate * _tree(r, bins, rows, columns, y - mean, bend)
        out, truth = guess[:HELD_OUT], y[:HELD_OUT]
        if regression:
            curve[:, done] = np.mean((out - truth) ** 2), np.mean(np.abs(out - truth))
        else:
            curve[:, done] = (
                np.mean(np.logaddexp(0, out) - truth * out),
                np.mean((out > 0) != truth),
            )
    return curve


@njit(error_model="numpy")
def _tree(r: Recipe, bins: Array, rows: Array, columns: Array, slope: Array, bend: Array) -> Array:
    """Grow a tree on these rows and columns, level by level. Give its output for every row."""
    node = np.zeros(len(bins), np.intp)
    for level in range(r.depth):
        sums = np.zeros((2**level, len(columns), BINS, 3), np.float32)
        for i in rows:
            for j, column in enumerate(columns):
                at = node[i], j, bins[i, column]
                sums[at[0], j, at[2], 0] += slope[i]
                sums[at[0], j, at[2], 1] += bend[i]
                sums[at[0], j, at[2], 2] += 1
        splits = [_best_split(r, sums[k]) for k in range(2**level)]
        for i in range(len(bins)):
            j, edge = splits[node[i]]
            node[i] = 2 * node[i] + (bins[i, columns[j]] > edge)
    g = np.bincount(node[rows], slope[rows], 2**r.depth)
    h = np.bincount(node[rows], bend[rows], 2**r.depth)
    return np.asarray(g / (h + r.ridge))[node]


@njit(error_model="numpy")
def _best_split(r: Recipe, sums: Array) -> tuple[int, int]:
    """A column, and its last bin on the left. If no split gains, all go left."""
    g, h, n = sums[0, :, 0].sum(), sums[0, :, 1].sum(), sums[0, :, 2].sum()
    best, split = g * g / (h + r.ridge), (0, BINS)
    for j in range(len(sums) if n >= 2 * r.smallest_leaf else 0):
        g1 = h1 = n1 = 0.0
        for edge in range(BINS - 1):
            g1, h1, n1 = g1 + sums[j, edge, 0], h1 + sums[j, edge, 1], n1 + sums[j, edge, 2]
            if sums[j, edge, 2] and min(n1, n - n1) >= r.smallest_leaf:
                gain = g1 * g1 / (h1 + r.ridge) + (g - g1) ** 2 / (h - h1 + r.ridge)
                if gain > best:
                    best, split = gain, (j, edge)
    return split
