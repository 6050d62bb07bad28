"""A forest as plain arrays, which gives a Gaussian for many inputs at once."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn import config_context
from sklearn.tree import DecisionTreeRegressor

from lc_pruners.curves import Array

Indices = NDArray[np.int64]


@dataclass(frozen=True)
class Trees:
    """The nodes of all trees, end to end. A leaf is its own child, so every walk is as long."""

    roots: Indices
    depth: int
    feature: Indices
    threshold: Array
    # Node i leads to children[2i] at or below its threshold, and to children[2i + 1] above it.
    children: Indices
    # The mean and variance of the training targets in each node.
    mean: Array
    variance: Array

    @classmethod
    def grow(
        cls,
        inputs: Array,
        targets: Array,
        n_trees: int,
        seed: int,
        bootstrap: bool = True,
        **options: Any,
    ) -> Trees:
        """Fit scikit-learn's trees one by one: on small data its forest is mostly overhead."""
        rng = np.random.RandomState(np.random.MT19937(seed))
        single, n = inputs.astype(np.float32), len(targets)
        grown = []
        with config_context(skip_parameter_validation=True):
            for _ in range(n_trees):
                counts = (
                    np.bincount(rng.randint(n, size=n), minlength=n).astype(float)
                    if bootstrap
                    else None
                )
                tree = DecisionTreeRegressor(random_state=rng, **options)
                grown.append(tree.fit(single, targets, counts, check_input=False))
        return cls.of(grown)

    @classmethod
    def of(cls, estimators: Sequence[DecisionTreeRegressor]) -> Trees:
        trees = [estimator.tree_ for estimator in estimators]
        sizes = [tree.node_count for tree in trees]
        roots = np.cumsum([0, *sizes[:-1]])

        def joined(name: str) -> NDArray[Any]:
            return np.concatenate([getattr(tree, name).ravel() for tree in trees])

        children = np.stack([joined("children_left"), joined("children_right")])
        children = np.where(children < 0, np.arange(sum(sizes)), children + roots.repeat(sizes))
        return cls(
            roots=roots,
            depth=max(tree.max_depth for tree in trees),
            feature=np.maximum(joined("feature"), 0),
            threshold=joined("threshold"),
            children=children.T.ravel(),
            mean=joined("value"),
            variance=np.maximum(joined("impurity"), 0.0),
        )

    def predict(self, inputs: Array) -> tuple[Array, Array]:
        """For each row, μ = mean(μ_i) and σ² = mean(σ²_i) + mean((μ_i - μ)²) over the trees i."""
        rows, width = inputs.shape
        n_trees = len(self.roots)
        # scikit-learn chose the thresholds for inputs in single precision.
        flat = inputs.astype(np.float32).astype(float).ravel()
        starts = np.arange(0, rows * width, width)
        nodes = self.roots.repeat(rows).reshape(n_trees, rows)
        for _ in range(self.depth):
            above = flat[self.feature[nodes] + starts] > self.threshold[nodes]
            nodes = self.children[nodes + nodes + above]
        means = self.mean[nodes]
        mean = means.sum(axis=0) / n_trees
        return mean, (self.variance[nodes] + (means - mean) ** 2).sum(axis=0) / n_trees
