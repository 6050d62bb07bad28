"""Small networks, trained by SGD or Adam. Activations are (units, rows)."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numba import njit

from lc_pruners.predictors.pretrained.training.draws import Array
from lc_pruners.predictors.pretrained.training.proxy_tasks.problems import RUNS, Problem

# Every layer is this wide. The units that a run does without are silenced.
SIZE = 24
F32 = np.float32
# Sums may be reordered, which is several times quicker, and a run may diverge without an error.
compiled = njit(fastmath={"reassoc", "contract"}, error_model="numpy")


class Recipe(NamedTuple):
    rate: float
    adam: bool
    momentum: float
    memory: float
    epsilon: float
    decay: float
    clip: float
    batch: int
    depth: int
    width: int
    dropout: float
    normed: bool
    skips: bool
    gain: float
    seed: int


def train_networks(p: Problem) -> Array:
    """The held-out loss and error at each report; (runs, 2, reports)."""
    held_out, classes, regression = int(p.log(100, 400)), int(p.log(2, 9)), p.chance(0.2)
    rows = int(p.log(2000, 30_000) if p.refined else p.log(120, 10_000))
    x, signal = p.data(held_out + rows, SIZE, classes)
    logits = signal * p.log(0.8, 20) + p.even(0, 1) * p.normal(classes)
    y = np.eye(classes)[(logits + p.rng.gumbel(size=logits.shape)).argmax(axis=1)]
    if regression:
        y = signal + p.log(0.03, 0.7) * p.normal(*signal.shape)
    reports = int(p.log(30, 100))
    rows_per_report = p.log(20_000 if p.refined else 5000, 40_000) / reports
    low, high = ((0.05, 0.7), (1.5, 8)) if p.refined else ((1e-4, 0.3), (1, 60))
    rate, adam = p.knob(1, p.log(*low), p.log(*high)), p.switch(0.6, 0.2)
    recipes = zip(
        rate * np.where(adam, 0.008, 0.04),
        adam,
        1 - p.knob(0.1, p.log(0.01, 0.1), p.even(0.3, 1), 0.35),
        1 - p.knob(p.log(1e-3, 0.02), 1e-3, 0.3, 0.1),
        p.knob(1e-8, 1e-8, p.log(1e-3, 100), 0.12),
        p.knob(p.log(1e-6, 1e-3), 1e-5, p.log(3e-3, 0.1), 0.55),
        np.full(RUNS, 1.0 if p.chance(0.4) else 1e3),
        p.knob(p.log(16, 64), 16, p.log(48, 200), 0.5).astype(int),
        p.knob(p.even(1.7, 3.5), 1.2, 3.9, 0.4).astype(int),
        p.knob(p.log(12, SIZE), p.log(3, 12), SIZE, 0.6).astype(int),
        1 - p.knob(1 - p.chance(0.3) * p.even(0, 0.2), 1, p.even(0.3, 0.8), 0.45),
        p.switch(0.4, 0.1),
        p.switch(0.4, 0.1),
        p.knob(p.log(0.2, 1.5), p.log(0.03, 0.5), p.log(1, 3), 0.15),
        p.seeds(),
        strict=True,
    )
    data = x.astype(F32), y.astype(F32), held_out, regression
    runs = zip(recipes, _schedules(p), strict=True)
    return np.array([_train(Recipe(*r), heat, *data, reports, rows_per_report) for r, heat in runs])


def _schedules(p: Problem) -> Array:
    """Each run's learning rate from its start to its end, as a share of the peak."""
    t, drop, first = (np.arange(200) + 0.5) / 200, p.log(0.05, 0.3), p.even(0.3, 0.8)
    odds = 1.5 if p.refined else 0.12
    length = p.knob(1 if p.chance(0.7) else p.even(0.1, 1), p.log(0.02, 0.3), 1, odds)
    done = ((t - 1) / length[:, None] + 1).clip(0, 1)
    if p.chance(0.12):
        heat = 1 / (1 + done * p.knob(p.log(1, 30), 0.1, 300, 0.8)[:, None])
    elif p.chance(0.25):
        heat = drop ** ((done > first) * 1 + (done > 0.45 + 0.6 * first))
    else:
        heat = np.cos(np.pi / 2 * done) ** 2 if p.chance(0.7) else 1 - done
    warm_up = np.minimum(t / p.log(0.01, 0.2), 1) if p.chance(0.3) else 1
    return np.asarray(
        np.where(p.switch(0.95 if p.refined else 0.55, 0.1)[:, None], heat, 1) * warm_up
    )


@compiled
def _train(
    r: Recipe,
    heat: Array,
    x: Array,
    y: Array,
    held_out: int,
    regression: bool,
    reports: int,
    rows_per_report: float,
) -> Array:
    np.random.seed(r.seed)
    # Each layer's last row holds its biases.
    weights = np.random.randn(r.depth + 1, SIZE + 1, SIZE) * r.gain / r.width**0.5
    weights = weights.astype(F32)
    slopes, means, squares = np.zeros_like(weights), np.zeros_like(weights), np.zeros_like(weights)
    seen = np.zeros((r.depth, SIZE, 2), F32)
    # Dropout reads its masks from here, at a random place.
    masks = ((np.random.rand(2048) >= r.dropout) / (1 - r.dropout)).astype(F32)
    batch = np.zeros((3, r.depth + 2, SIZE, r.batch), F32)
    test = np.zeros((3, r.depth + 2, SIZE, held_out), F32)
    test[0, 0] = x[:held_out].T
    curve, steps = np.empty((2, reports)), max(1, round(rows_per_report / r.batch))
    for step in range(steps * reports):
        rows = np.random.randint(held_out, len(x), r.batch)
        for i in range(r.batch):
            for unit in range(SIZE):
                batch[0, 0, unit, i] = x[rows[i], unit]
        _forward(r, weights, batch, seen, masks)
        _miss(batch[0, -1], y, rows, regression)
        _backward(r, weights, batch, slopes)
        rate = r.rate * heat[step * len(heat) // (steps * reports)]
        _descend(r, rate, step + 1, weights.ravel(), slopes.ravel(), means.ravel(), squares.ravel())
        if (step + 1) % steps == 0:
            _forward(r, weights, test, seen, masks[:0])
            curve[:, step // steps] = _miss(test[0, -1], y, np.arange(held_out), regression)
    return curve


@compiled
def _forward(r: Recipe, weights: Array, work: Array, seen: Array, masks: Array) -> None:
    """Fill `work` with each layer's input, gates and normed sums. No masks means no training.

    The last normed sums, which no layer needs, hold each unit's stretch for `_backward`.
    """
    flows, gates, normed = work[0], work[1], work[2]
    n = flows.shape[2]
    for layer in range(r.depth + 1):
        out, below = flows[layer + 1], flows[layer]
        np.dot(weights[layer, :SIZE], below, out)
        out[r.width if layer < r.depth else SIZE :] = 0
        skip = F32(r.skips and layer > 0)
        start = np.random.randint(1024)
        for unit in range(r.width if layer < r.depth else SIZE):
            bias, mean, stretch = weights[layer, SIZE, unit], F32(0), F32(1)
            if layer == r.depth:
                for i in range(n):
                    out[unit, i] += bias
                continue
            if r.normed:
                variance = F32(0)
                if len(masks):
                    for i in range(n):
                        mean += out[unit, i] / F32(n)
                    for i in range(n):
                        variance += (out[unit, i] - mean) ** 2 / F32(n)
                    seen[layer, unit, 0] += 0.1 * (mean - seen[layer, unit, 0])
                    seen[layer, unit, 1] += 0.1 * (variance - seen[layer, unit, 1])
                else:
                    mean, variance = seen[layer, unit, 0], seen[layer, unit, 1]
                stretch = F32(1 / np.sqrt(variance + 1e-5))
                normed[-1, unit, layer] = stretch
            mask = masks[start + 31 * unit :]
            for i in range(n):
                normed[layer, unit, i] = (out[unit, i] - mean) * stretch
                total = normed[layer, unit, i] + bias
                gates[layer, unit, i] = F32(total > 0) * (mask[i] if len(masks) else F32(1))
                out[unit, i] = total * gates[layer, unit, i] + skip * below[unit, i]


@compiled
def _miss(out: Array, y: Array, rows: Array, regression: bool) -> tuple[float, float]:
    """The loss and the error. `out` becomes the loss's slope."""
    loss = error = 0.0
    n, classes = len(rows), y.shape[1]
    out[classes:] = 0
    for i in range(n):
        top = 0
        for c in range(classes):
            top = c if out[c, i] > out[top, i] else top
        if regression:
            error += abs(out[0, i] - y[rows[i], 0])
            for c in range(classes):
                loss += (out[c, i] - y[rows[i], c]) ** 2 / 2
        else:
            error += 1 - y[rows[i], top]
            peak, total = out[top, i], F32(0)
            for c in range(classes):
                loss -= y[rows[i], c] * (out[c, i] - peak)
                out[c, i] = np.exp(out[c, i] - peak)
                total += out[c, i]
            loss += np.log(total)
            for c in range(classes):
                out[c, i] /= total
        for c in range(classes):
            out[c, i] = (out[c, i] - y[rows[i], c]) / n
    return loss / n, error / n


@compiled
def _backward(r: Recipe, weights: Array, work: Array, slopes: Array) -> None:
    """From the loss's slope at the outputs, fill `slopes` with the weights'."""
    flows, gates, normed = work[0], work[1], work[2]
    n, blame, above = flows.shape[2], flows[-1], gates[-1]
    for layer in range(r.depth, -1, -1):
        hidden = layer < r.depth
        for unit in range(SIZE):
            total = tilt = F32(0)
            if hidden:
                for i in range(n):
                    blame[unit, i] = above[unit, i] * gates[layer, unit, i]
            for i in range(n):
                total += blame[unit, i]
                tilt += blame[unit, i] * normed[layer, unit, i]
            slopes[layer, SIZE, unit] = total
            if hidden and r.normed:
                stretch = normed[-1, unit, layer]
                for i in range(n):
                    common = (total + tilt * normed[layer, unit, i]) / F32(n)
                    blame[unit, i] = (blame[unit, i] - common) * stretch
        np.dot(blame, flows[layer].T, slopes[layer, :SIZE])
        if layer and hidden and r.skips:
            above += weights[layer, :SIZE].T @ blame
        elif layer:
            np.dot(weights[layer, :SIZE].T, blame, above)


@compiled
def _descend(
    r: Recipe, rate: float, step: int, weights: Array, slopes: Array, means: Array, squares: Array
) -> None:
    clip, momentum, memory = (
        F32(min(1, r.clip / np.sqrt(slopes @ slopes))),
        F32(r.momentum),
        F32(r.memory),
    )
    if r.adam:
        keep, size = F32(max(0, 1 - 10 * rate * r.decay)), F32(rate / (1 - r.momentum**step))
        mend, epsilon = F32(1 / (1 - r.memory**step)), F32(r.epsilon)
        for i in range(len(weights)):
            slope = clip * slopes[i]
            means[i] = slope + momentum * (means[i] - slope)
            squares[i] = slope * slope + memory * (squares[i] - slope * slope)
            weights[i] = keep * weights[i] - size * means[i] / (
                np.sqrt(mend * squares[i]) + epsilon
            )
    else:
        for i in range(len(weights)):
            means[i] = momentum * means[i] + clip * slopes[i] + F32(r.decay) * weights[i]
            weights[i] -= F32(rate) * means[i]
