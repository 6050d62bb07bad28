"""A small regression network in NumPy, with the parts that a search may choose among."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise

import numpy as np

from lc_pruners.curves import Array

STEPS, UPDATES, VALIDATION_ROWS = 24, 8, 300

# Each function, and its derivative from the input z and the output h.
ACTIVATIONS: dict[str, tuple[Callable, Callable]] = {
    "relu": (lambda z: np.maximum(z, 0), lambda z, h: z > 0),
    "tanh": (np.tanh, lambda z, h: 1 - h * h),
    "sigmoid": (lambda z: 0.5 + 0.5 * np.tanh(0.5 * z), lambda z, h: h - h * h),
    "softsign": (lambda z: z / (1 + abs(z)), lambda z, h: (1 - abs(h)) ** 2),
    "sine": (np.sin, lambda z, h: np.cos(z)),
    "abs": (np.abs, lambda z, h: np.sign(z)),
}
# The derivative of each training loss, from the error.
LOSSES: dict[str, Callable] = {
    "squared": lambda error: error,
    "absolute": np.sign,
    "huber": lambda error: np.minimum(np.maximum(error, -1), 1),
    "cauchy": lambda error: error / (1 + error * error),
}
# The share of the learning rate, from the share of the run that is done.
SCHEDULES: dict[str, Callable] = {
    "constant": np.ones_like,
    "linear": lambda t: 1 - t,
    "cosine": lambda t: np.cos(np.pi / 2 * t) ** 2,
    "exponential": lambda t: 0.01**t,
    "cooldown": lambda t: np.minimum(1, 3 * (1 - t)),
}
# The direction of an update, from the gradient g and running means m of g and v of its square.
OPTIMISERS: dict[str, Callable] = {
    "sgd": lambda g, m, v: g,
    "momentum": lambda g, m, v: m,
    "rmsprop": lambda g, m, v: g / (np.sqrt(v) + 1e-8),
    "adam": lambda g, m, v: m / (np.sqrt(v) + 1e-8),
    "signum": lambda g, m, v: np.sign(m),
}


def train(
    data: tuple[Array, Array],
    seed: int,
    *,
    widths: Sequence[int],
    rate: float,
    activation: str = "relu",
    loss: str = "squared",
    schedule: str = "constant",
    optimiser: str = "adam",
    gain: float = 1.0,
    batch: int = 32,
    momentum: float = 0.8,
    decay: float = 0.0,
    noise: float = 0.0,
) -> Iterator[float]:
    """Yield the mean squared error on the first rows, which are held out, after each step."""
    (x, y), rng = data, np.random.default_rng(seed)
    function, derivative = ACTIVATIONS[activation]
    sizes = [x.shape[1], *widths, 1]
    weights, g, m, v = np.zeros((4, sum((a + 1) * b for a, b in pairwise(sizes))), np.float32)
    layers, gradients = _layers(weights, sizes), _layers(g, sizes)
    for w, _ in layers:
        w[:] = rng.normal(0, gain / len(w) ** 0.5, w.shape)

    def forward(inputs: Array) -> tuple[list[Array], list[Array]]:
        zs, hs = [], [inputs]
        for w, b in layers:
            zs.append(hs[-1] @ w + b)
            hs.append(function(zs[-1]) if len(zs) < len(layers) else zs[-1])
        return zs, hs

    shares = SCHEDULES[schedule](np.arange(STEPS * UPDATES) / (STEPS * UPDATES))
    for done, now in enumerate((rate * shares).tolist(), 1):
        rows = VALIDATION_ROWS + (rng.random(batch) * (len(x) - VALIDATION_ROWS)).astype(int)
        jitter = noise and noise * rng.standard_normal((batch, sizes[0]), np.float32)
        zs, hs = forward(x[rows] + jitter)
        delta = LOSSES[loss](hs[-1] - y[rows]) / batch
        for i in reversed(range(len(layers))):
            gradients[i][0][:], gradients[i][1][:] = hs[i].T @ delta, delta.sum(axis=0)
            if i:
                delta = delta @ layers[i][0].T * derivative(zs[i - 1], hs[i])
        m += (1 - momentum) * (g - m)
        v += max(0.02, 1 / done) * (g * g - v)
        weights -= now * (OPTIMISERS[optimiser](g, m, v) + decay * weights)
        if done % UPDATES == 0:
            yield float(((forward(x[:VALIDATION_ROWS])[1][-1] - y[:VALIDATION_ROWS]) ** 2).mean())


def _layers(flat: Array, sizes: Sequence[int]) -> list[tuple[Array, Array]]:
    """Each layer's weights and biases, as views, so that one update moves them all."""
    parts = np.split(flat, np.cumsum([(a + 1) * b for a, b in pairwise(sizes)])[:-1])
    blocks = [part.reshape(-1, size) for part, size in zip(parts, sizes[1:], strict=True)]
    return [(block[:-1], block[-1]) for block in blocks]
