"""The synthetic data that the live jobs train on."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache

import numpy as np

from lc_pruners.bench.race.network import VALIDATION_ROWS
from lc_pruners.curves import Array

IMPUTERS: dict[str, Callable] = {
    "zero": lambda x: 0,
    "mean": lambda x: np.nanmean(x, axis=0),
    "median": lambda x: np.nanmedian(x, axis=0),
    "highest": lambda x: np.nanmax(x, axis=0),
}
SCALERS: dict[str, Callable] = {
    "none": lambda x: x,
    "standard": lambda x: (x - x.mean(axis=0)) / x.std(axis=0),
    "range": lambda x: (x - x.min(axis=0)) / np.ptp(x, axis=0),
    "robust": lambda x: (x - np.median(x, axis=0)) / np.ptp(np.percentile(x, [25, 75], 0), axis=0),
    "rank": lambda x: 3.5 * (x.argsort(axis=0, kind="stable").argsort(axis=0) / len(x) - 0.5),
    "log": lambda x: np.log1p(x),
}
# Each orders the columns, or mixes of them, from the most useful to the least.
SELECTORS: dict[str, Callable] = {
    "none": lambda x, y: x,
    "variance": lambda x, y: x[:, np.argsort(-x.var(axis=0))],
    "correlation": lambda x, y: x[:, np.argsort(-abs(np.corrcoef(y.T, x.T)[0, 1:]))],
    "pca": lambda x, y: (x - x.mean(axis=0)) @ np.linalg.eigh(np.cov(x.T))[1][:, ::-1],
}


@cache
def ratings() -> tuple[Array, np.ndarray]:
    """Noisy entries of a matrix of rank 6, and a mask of those to train on."""
    rng = np.random.default_rng(0)
    matrix = (rng.normal(size=(60, 6)) * 0.8 ** np.arange(6)) @ rng.normal(size=(6, 50)) / 1.6
    seen = rng.random(matrix.shape) < 0.35
    return matrix + rng.normal(0, 0.1, matrix.shape), seen


@cache
def friedman() -> tuple[Array, Array]:
    """Friedman's (1991) first problem: five columns of ten matter."""
    rng = np.random.default_rng(0)
    x = rng.random((6000, 10), np.float32)
    y = 10 * np.sin(np.pi * x[:, 0] * x[:, 1]) + 20 * (x[:, 2] - 0.5) ** 2
    y = y + 10 * x[:, 3] + 5 * x[:, 4] + rng.normal(0, 0.5, len(y))
    return 3.5 * (x - 0.5), ((y - y.mean()) / y.std()).astype(np.float32)[:, None]


@cache
def arm() -> tuple[Array, Array]:
    """How far the tip of an arm of four links is from a point, given the angles of its joints."""
    rng = np.random.default_rng(0)
    x = rng.uniform(-1.7, 1.7, (4000, 4))
    y = abs(np.exp(0.7j * x.cumsum(axis=1)).sum(axis=1) - (2 + 1j)) + rng.normal(0, 0.05, len(x))
    return x.astype(np.float32), ((y - y.mean()) / y.std()).astype(np.float32)[:, None]


@cache
def untidy(imputer: str, scaler: str, selector: str) -> tuple[Array, Array]:
    """Skewed columns in mixed units, with gaps and some wild training labels, after cleaning."""
    rng = np.random.default_rng(0)
    z = rng.normal(size=(1500, 12))
    y = np.tanh(z[:, :3] @ [1, -1, 0.5]) + 0.5 * abs(z[:, 3] + z[:, 0]) + 0.4 * z[:, 4] - 0.6
    wild = (rng.random(len(y)) < 0.08) & (np.arange(len(y)) >= VALIDATION_ROWS)
    y = (y + rng.normal(0, np.where(wild, 4, 0.05)))[:, None]
    x = np.exp(0.8 * z + rng.normal(0, 1, 12))
    x[rng.random(x.shape) < 0.02] = np.nan
    x = SCALERS[scaler](np.where(np.isnan(x), IMPUTERS[imputer](x), x))
    x = SELECTORS[selector](x, y * (np.arange(len(y)) >= VALIDATION_ROWS)[:, None])
    return x.astype(np.float32), y.astype(np.float32)
