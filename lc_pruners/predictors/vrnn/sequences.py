"""Curves of unequal length as the padded arrays that the network trains on."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from lc_pruners.curves import Array, Trace
from lc_pruners.predictors.base import TrainingSet
from lc_pruners.predictors.frame import LARGEST_STATE, MOVES, Frame
from lc_pruners.predictors.params import ParamSpace
from lc_pruners.predictors.vrnn.inputs import N_INPUTS, checkpoints, clock_of, inputs, slopes_of

# Each curve is read at up to this many shifts of the checkpoints, since a prefix may end anywhere.
SHIFTS = 6
# Fewer shifts are taken once there would be more sequences than this.
ENOUGH = 1500
# How often a run borrowed from an earlier study is drawn, against one of this study's own.
BORROWED_ODDS = 0.3


@dataclass(frozen=True)
class Sequences:
    """Column i of `inputs` and `moves` is sequence i. A move of NaN is padding."""

    thetas: Array
    inputs: Array
    moves: Array
    # The chance of each sequence to be drawn for a batch.
    odds: Array

    @classmethod
    def of(
        cls, data: TrainingSet, frame: Frame, space: ParamSpace, rng: np.random.Generator
    ) -> Sequences:
        rows = list(_read(data.traces, data.horizons, frame, space, rng))
        n_own = len(rows)
        if data.history:
            ends = [data.history_horizon] * len(data.history)
            rows += _read(data.history, ends, frame, space, rng)
        lengths = np.array([len(moves) for _, _, moves in rows], dtype=int)
        padded_inputs = np.zeros((lengths.max(initial=0), len(rows), N_INPUTS))
        padded_moves = np.full(padded_inputs.shape[:2], np.nan)
        for i, (_, read, moves) in enumerate(rows):
            padded_inputs[: len(moves), i], padded_moves[: len(moves), i] = read, moves
        # Long runs are drawn more often, as few reach the late steps.
        odds = lengths * np.where(np.arange(len(rows)) < n_own, 1, BORROWED_ODDS)
        thetas = np.array([theta for theta, _, _ in rows])
        return cls(thetas, padded_inputs, padded_moves, odds / odds.sum())

    @property
    def lengths(self) -> Array:
        return np.isfinite(self.moves).sum(axis=0)


def thetas_of(traces: Sequence[Trace], space: ParamSpace) -> Array:
    """Hyperparameters centred on zero, and a spare column so that there is always one."""
    return np.c_[2 * space.encode(traces) - 1, np.zeros(len(traces))]


def _read(
    traces: Sequence[Trace],
    horizons: Sequence[float],
    frame: Frame,
    space: ParamSpace,
    rng: np.random.Generator,
) -> Iterator[tuple[Array, Array, Array]]:
    shifts = min(max(ENOUGH // len(traces), 1), SHIFTS)
    for trace, horizon, theta in zip(traces, horizons, thetas_of(traces, space), strict=True):
        if len(trace.steps) < 2:
            continue
        positions = frame.positions(trace.steps, horizon)
        states = frame.states(trace).clip(-LARGEST_STATE, LARGEST_STATE)
        for anchor in (np.arange(shifts) + rng.random()) / shifts / MOVES:
            kept = checkpoints(positions, anchor)
            clock, before = clock_of(frame, positions[kept]), states[kept[:-1]]
            yield theta, inputs(clock, before, slopes_of(before, clock)), np.diff(states[kept])
