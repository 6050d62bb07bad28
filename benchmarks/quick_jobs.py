"""Training jobs in NumPy that take a hundredth of a second a run, and plain test functions.

A job is a generator: it suggests its parameters, then yields a positive loss after each step.
"""

from functools import cache

import numpy as np

STEPS = 24


@cache
def ratings():
    """Noisy entries of a matrix of rank 6: those to train on, and a mask of those to test on."""
    rng = np.random.default_rng(0)
    matrix = (rng.normal(size=(60, 6)) * 0.8 ** np.arange(6)) @ rng.normal(size=(6, 50)) / 1.6
    seen = rng.random(matrix.shape) < 0.35
    return matrix + rng.normal(0, 0.1, matrix.shape), seen


def factors(trial, seed):
    """Matrix completion by gradient descent. Some parameters are conditional."""
    matrix, seen = ratings()
    rng = np.random.default_rng(seed)
    rank = trial.suggest_int("rank", 1, 24, log=True)
    weights = rng.normal(0, trial.suggest_float("init", 1e-3, 1, log=True), (110, rank))
    penalty = trial.suggest_float("penalty", 1e-3, 10, log=True)
    dropout = trial.suggest_float("dropout", 0, 0.8)
    adaptive = trial.suggest_categorical("optimiser", ["momentum", "rmsprop"]) == "rmsprop"
    rate = trial.suggest_float("rate", 1e-4, 0.5, log=True)
    forget = trial.suggest_float("forget" if adaptive else "friction", 0.02, 1, log=True)
    cosine = trial.suggest_categorical("schedule", ["constant", "cosine"]) == "cosine"
    memory = np.zeros_like(weights)
    for step in range(STEPS):
        now = rate * (np.cos(np.pi / 2 * step / STEPS) ** 2 if cosine else 1)
        for kept in rng.random((3, *seen.shape)) > dropout:
            rows, columns = weights[:60], weights[60:]
            error = (rows @ columns.T - matrix) * (seen & kept)
            slope = np.vstack([error @ columns, error.T @ rows]) + penalty * weights
            if adaptive:
                memory += forget * (slope**2 - memory)
                weights -= now * slope / (np.sqrt(memory) + 1e-8)
            else:
                memory += slope - forget * memory
                weights -= now * memory
        yield float(((weights[:60] @ weights[60:].T - matrix)[~seen] ** 2).mean())


@cache
def ripples():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(900, 4))
    y = np.sin(2 * x[:, 0]) * x[:, 1] + np.cos(x[:, 2]) + rng.normal(0, 0.1, 900)
    return x.astype(np.float32), y.astype(np.float32)


def features(trial, seed):
    """Regression on random Fourier features, by momentum SGD with a rate that decays to zero."""
    (x, y), rng = ripples(), np.random.default_rng(seed)
    count = trial.suggest_int("features", 8, 200, log=True)
    widths = [trial.suggest_float(f"width_{i}", 0.02, 8, log=True) for i in range(4)]
    rate = trial.suggest_float("rate", 1e-2, 30, log=True)
    friction = trial.suggest_float("friction", 0.02, 1, log=True)
    decay = trial.suggest_float("decay", 1e-7, 1e-1, log=True)
    batch = trial.suggest_int("batch", 4, 64, log=True)
    angles = x @ np.float32(rng.normal(size=(count, 4)) * widths).T
    basis = np.cos(angles + np.float32(rng.uniform(0, 7, count))) * (2 / count) ** 0.5
    weights, speed = np.zeros((2, count), np.float32)
    for step in range(STEPS):
        for rows in rng.integers(600, size=(8, batch)):
            inputs = basis[rows]
            speed += (inputs @ weights - y[rows]) @ inputs / batch + decay * weights
            weights -= rate * friction * (1 - step / STEPS) * speed
            speed *= 1 - friction
        yield float(((basis[600:] @ weights - y[600:]) ** 2).mean())


@cache
def friedman():
    rng = np.random.default_rng(0)
    x = rng.random((6000, 10), np.float32)
    y = (
        10 * np.sin(np.pi * x[:, 0] * x[:, 1])
        + 20 * (x[:, 2] - 0.5) ** 2
        + 10 * x[:, 3]
        + 5 * x[:, 4]
    )
    y = y + rng.normal(0, 0.5, len(y))
    return 3.5 * (x - 0.5), np.float32((y - y.mean()) / y.std())[:, None]


JOBS = {"factors": factors, "features": features}


def _function(formula, d, width):
    """With its optimum moved by the seed, so that no sampler gains by starting in the middle."""

    def job(trial, seed):
        x = np.array([trial.suggest_float(f"x{i}", -width, width) for i in range(d)])
        yield float(formula(x - np.random.default_rng(seed).uniform(-0.7, 0.7, d) * width)) + 1e-6

    return job


FUNCTIONS = {
    "rosenbrock-4": _function(
        lambda x: (100 * (x[1:] - x[:-1] * (x[:-1] + 2)) ** 2 + x[:-1] ** 2).sum(), 4, 2
    ),
    "rastrigin-5": _function(lambda x: (x**2 + 10 - 10 * np.cos(2 * np.pi * x)).sum(), 5, 5),
    "ackley-10": _function(
        lambda x: (
            20
            + np.e
            - 20 * np.exp(-0.2 * (x**2).mean() ** 0.5)
            - np.exp(np.cos(2 * np.pi * x).mean())
        ),
        10,
        30,
    ),
    "ellipsoid-30": _function(lambda x: np.geomspace(1, 1e3, 30) @ x**2, 30, 1),
}
