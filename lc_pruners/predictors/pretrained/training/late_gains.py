"""Why a run that trails at half time may win: a decaying rate, a second descent, regularisation."""

from __future__ import annotations

import numpy as np
from scipy.signal import lfilter
from scipy.special import expit

from lc_pruners.predictors.pretrained.training.draws import Array, Batch


def decaying_rate(batch: Batch) -> Array:
    """Each run's learning rate, as a share of its peak. Its length and shape may be tuned."""
    draw, n_params = batch.draw, batch.x.shape[1]
    tuned = draw.chance(0.5)
    length: Array | float = 1.0 if draw.chance(0.6) else draw.even(0.1, 1)
    if tuned and n_params > 1:
        length = draw.even(0.001, 0.1) + draw.even(0.5, 1) * batch.setting(1)
    done = ((batch.t - 1) / length + 1).clip(0, 1) + np.zeros(batch.shape, np.float32)
    drop, first = draw.log(0.05, 0.4), draw.even(0.3, 0.8)
    shapes = [
        lambda: 1 - done,
        lambda: np.cos(np.pi / 2 * done) ** 2,
        lambda: 1 - np.sqrt(done),
        lambda: drop ** ((done > first) + np.float32(1) * (done > 0.45 + 0.6 * first)),
        lambda: drop ** (2 * done),
        lambda: 1 - 0 * done,
    ]
    order = draw.rng.choice(6, 4, replace=False, p=[0.27, 0.35, 0.05, 0.23, 0.07, 0.03])
    heat = shapes[order[0]]()
    if tuned and n_params > 2 and draw.chance(0.6):
        choice = (batch.setting(2) * draw.even(1.3, 3.9)).astype(int)
        heat = np.choose(choice, [shapes[i]() for i in order])
    return heat + (1 - heat) * draw.chance(0.3) * draw.log(0.01, 0.15)


def annealed_loss(batch: Batch) -> tuple[Array, Array]:
    """A loss that starts near 1, and the rate's share of its peak.

    One part of the loss falls with the sum of the rates so far, and one follows the current rate.
    So high rates trail, and then gain most.
    """
    draw, heat = batch.draw, decaying_rate(batch)
    if draw.chance(0.35):
        heat = heat * np.minimum(batch.t / draw.even(0.02, 0.15), 1)
    # The peak rate, as a log ratio to one that is about the best.
    peak = draw.log(0.4, 2.2) * (batch.rate - draw.even(-0.4, 1.7))
    speed = np.exp(-np.logaddexp(-peak, -draw.even(-0.7, 2.5)))
    if draw.chance(0.15):
        speed = speed ** draw.even(0, 0.5)
    spread = draw.log(0.004, 0.6)
    area = np.cumsum(heat + draw.chance(0.5) * draw.log(0.02, 1), axis=1) / batch.shape[1]
    work = speed * np.exp(draw.chance(0.5) * spread * batch.effect()) * area
    if draw.chance(0.7):
        pace, power = draw.log(8, 500), draw.even(0.3, 1)
        left, scale = (1 + pace * work) ** -power, (1 + pace / 2) ** -power
    else:
        left, scale = np.exp(-np.minimum(draw.log(4, 25) * work, 50)), draw.log(0.04, 0.4)
    too_high = np.maximum(peak - draw.even(-0.5, 1), 0) ** draw.even(1.3, 2.2) * draw.log(0.01, 0.6)
    too_low = draw.chance(0.4) * draw.log(0.03, 0.5) * np.maximum(-peak, 0) ** draw.even(1, 2)
    floor = scale * (np.expm1(spread * batch.effect()) + too_high + too_low)
    settle = 1 - draw.chance(0.5) * draw.even(0, 0.6)
    felt = lfilter([settle], [1, settle - 1], heat - 1).astype(np.float32) + 1
    jitter = np.exp(draw.even(0.2, 1) * peak + draw.chance(0.5) * spread * batch.effect())
    jitter = np.minimum(scale * draw.log(0.3, 4) * jitter, 1.5) * felt.clip(0) ** draw.even(0.5, 1)
    if draw.chance(0.6):
        jitter = jitter * (1 - left) * np.minimum(batch.t * draw.log(1, 20), 1) ** 0.5
    floor = np.minimum(floor, 1)
    return floor + (1 - floor) * left + jitter, heat


def late_gain(batch: Batch, size: float) -> Array:
    """To add to a loss. One hyperparameter holds runs back for a while, and ends them lower."""
    draw, t = batch.draw, batch.t
    setting = batch.setting(int(draw.rng.integers(10))) + draw.log(0.003, 0.1) * batch.effect()
    strength = expit(draw.log(3, 40) * (setting - draw.even(0.35, 0.9)))
    when = draw.even(0.45, 0.85) + draw.chance(0.4) * 0.05 * batch.effect()
    size *= draw.log(0.4, 3)
    if draw.chance(0.5):
        # A second descent, perhaps after a bump.
        before = expit((when - t) / draw.log(0.02, 0.1))
        rise = np.minimum(t / when * draw.log(1, 10), 1) ** draw.even(0, 2)
        return size * strength * (draw.chance(0.7) * draw.log(0.1, 2) * rise * before + before - 1)
    # Regularisation: slower, but spared the overfitting of the others.
    drag = draw.log(0.3, 3) * (1 - t) ** draw.log(0.5, 2) - draw.chance(0.5) * draw.even(0, 1)
    overfit = draw.even(0, 1.5) * ((t - 0.6 * when) / (1 - 0.6 * when)).clip(0) ** draw.even(1, 2)
    return size * (strength * drag + (1 - strength) * overfit)
