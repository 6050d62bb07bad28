"""The network, written once for NumPy arrays (forecasting) and torch tensors (training).

A small MLP reads each (curve, peer) pair, attention pools the peers, and a residual MLP turns that
into the distribution of the curve's ending. A second MLP gives each next value on the way there.

The shipped weights stack several such networks. The first axis of an array then counts those, for
one curve, where in training it counts curves, for one network.
"""

from __future__ import annotations

import json
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from lc_pruners.predictors.pretrained.context import input_names

Tensor = Any
Weights = Mapping[str, Tensor]

WEIGHTS_FILE = Path(__file__).with_name("weights.npz")
# The entry of that file which holds, as JSON, the names of the inputs and how it was trained.
CARD = "card"
BLOCKS = 2
# An ending is a mixture of logistic distributions. Each is centred near one of the four
# `Inputs.bases`, or (index 4) near the anchor.
COMPONENTS = [0, 0, 1, 3, 2, 4, 4]
STEP_COMPONENTS = 3
# No component is narrower than this, so no forecast is ever certain.
NARROWEST = 0.01


class Mixture(NamedTuple):
    """Of logistic distributions, along the last axis."""

    logits: Tensor
    centres: Tensor
    widths: Tensor


@cache
def load_weights() -> Weights:
    with np.load(WEIGHTS_FILE, allow_pickle=False) as stored:
        trained_on = json.loads(str(stored[CARD]))["inputs"]
        if trained_on != input_names():
            odd = sorted({*trained_on} ^ {*input_names()}) or "their order"
            raise ValueError(f"The weights were trained on other inputs ({odd}); retrain them.")
        return {name: stored[name].astype(np.float32) for name in stored if name != CARD}


def encode(
    xp: Any, w: Weights, own: Tensor, peers: Tensor, pairs: Tensor, absent: Tensor
) -> Tensor:
    """Sum up each curve and its peers. `absent` is very negative for a peer that is padding."""
    mine = _relu(xp, own @ w["own"] + w["own_bias"])
    pair = peers @ w["peer"] + pairs @ w["pair"]
    pair += (mine @ w["own_to_pair"]).reshape(len(mine), 1, -1)
    pair = _relu(xp, _relu(xp, pair) @ w["pair2"] + w["pair2_bias"])
    # The 1 in the sum lets a head attend to nothing.
    attention = xp.exp(8 * xp.tanh(pair @ w["attend"] / 8) + absent).swapaxes(1, 2)
    pooled = (attention @ pair) / (1 + attention.sum(-1)[..., None])
    state = mine @ w["own_to_state"] + pooled.reshape(*mine.shape[:-1], -1) @ w["pooled"]
    for block in range(BLOCKS):
        inner = _relu(xp, state @ w[f"in{block}"] + w[f"in{block}_bias"])
        state = state + inner @ w[f"out{block}"]
    return state


def ending(xp: Any, w: Weights, state: Tensor, bases: Tensor, judge_by: str) -> Mixture:
    """The distribution of the last report, or of the best report still to come."""
    out = (state @ w[judge_by] + w[judge_by + "_bias"]).reshape(len(state), 3, -1)
    starts = (bases @ w["bases"]).reshape(len(state), -1)
    return Mixture(out[:, 0], out[:, 1] + starts, _width(xp, out[:, 2]))


def lead_logit(w: Weights, state: Tensor) -> Tensor:
    """The log-odds of ending below every context curve, where none has finished."""
    return (state @ w["lead"] + w["lead_bias"]).reshape(len(state))


def next_move(xp: Any, w: Weights, state: Tensor, progress: Tensor) -> Mixture:
    """The distribution of a rollout's next move, from the first network's `state`."""
    hidden = _relu(xp, state @ w["state_to_move"] + progress @ w["move"] + w["move_bias"])
    hidden = _relu(xp, hidden @ w["move2"] + w["move2_bias"])
    out = (hidden @ w["move3"] + w["move3_bias"]).reshape(len(progress), 3, -1)
    return Mixture(out[:, 0], out[:, 1], _width(xp, out[:, 2] - 1))


def _relu(xp: Any, x: Tensor) -> Tensor:
    """It may change `x`."""
    return np.maximum(x, 0) if xp is np else x.relu_()


def _width(xp: Any, raw: Tensor) -> Tensor:
    return NARROWEST + 3 / (1 + xp.exp(1.5 - 8 * xp.tanh(raw / 8)))
