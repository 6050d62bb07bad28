"""Feeds the network a prefix and then its own draws, all rollouts as one batch."""

from __future__ import annotations

import numpy as np

from lc_pruners.curves import Array, Trace
from lc_pruners.forecast import GaussianRollouts, Rollouts
from lc_pruners.predictors.frame import KNOTS, Frame
from lc_pruners.predictors.vrnn.inputs import checkpoints, clock_of, inputs, slopes_of
from lc_pruners.predictors.vrnn.network import Network

ROLLOUTS = 128
# Noise in states, added to a move and divided by the number of training curves that made it.
# A network that saw one finished curve is sure of too much; more of this stops fewer trials.
DOUBT = 0.3
# Each rollout scales all its predicted moves by one factor, with this deviation. On smooth curves
# the network's errors repeat from move to move, which independent noise cannot express.
BIAS = 0.05
# Tail chances are smoothed by a kernel as wide as this share of the rollouts' deviation.
KERNEL = 0.3


def roll(
    network: Network,
    frame: Frame,
    trace: Trace,
    theta: Array,
    until: float,
    rng: np.random.Generator,
) -> Rollouts:
    positions = frame.positions(trace.steps, until)
    kept = checkpoints(positions, anchor=positions[-1])
    seen, steps = frame.states(trace)[kept], frame.steps_ahead(trace.steps, until)
    ahead = frame.positions(steps, until)
    clock = clock_of(frame, np.r_[positions[kept], ahead])
    prefix = inputs(clock[: len(seen)], seen, slopes_of(seen, clock))
    clock = clock[len(seen) - 1 :]
    doubt = DOUBT * np.sqrt(clock[:, 0]) / np.maximum(np.interp(ahead, KNOTS, frame.reached), 0.5)
    low, high = frame.limits(trace)

    memory, masks = network.begin(theta.repeat(ROLLOUTS, axis=0), rng)
    draws = rng.standard_normal((len(steps), ROLLOUTS // 2))
    draws = np.c_[draws, -draws]
    pace = 1 + BIAS * rng.standard_normal(ROLLOUTS)
    paths, means, stds = np.empty((3, len(steps), ROLLOUTS))
    state, fed = np.full(ROLLOUTS, seen[-1]), prefix[:, None].repeat(ROLLOUTS, axis=1)
    for j in range(len(steps)):
        move, noise, memory = network.read(network.tensor(fed), memory, masks)
        means[j] = state + pace * move[-1].numpy()
        stds[j] = np.hypot(noise[-1].numpy(), doubt[j])
        paths[j] = np.clip(means[j] + stds[j] * draws[j], low, high)
        if j + 1 < len(steps):
            slopes, state = (paths[j] - state) / clock[j, 0], paths[j]
            fed = inputs(clock[j + 1 : j + 2].repeat(ROLLOUTS, axis=0), state, slopes)[None]
    stds[-1] = np.hypot(stds[-1], KERNEL * means[-1].std())
    if frame.judge_by == "best":
        # These are rollouts of the best so far, so the last step alone settles the outcome.
        means, stds = means[-1:], stds[-1:]
    return GaussianRollouts(steps, frame.losses(paths.T), means.T, stds.T, frame.state)
