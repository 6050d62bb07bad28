"""LCNet's network, as an anchored ensemble (Pearce et al., 2020) whose members train together."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from lc_pruners.bench.baselines.shapes import FAMILIES, shapes
from lc_pruners.curves import Array

MEMBERS, UNITS = 8, 32
# The outputs: the asymptote, then a weight for each family, then the log of each one's rate.
LINEAR = 1 + FAMILIES
USUAL_LOG_RATE, LOG_RATE_RANGE = 2.5, 4.0
BATCH, UPDATES, LEARNING_RATE = 16, 400, 0.03
# The pull of each member to its anchor, against the mean error of one curve.
PRIOR = 0.02


@dataclass(frozen=True)
class Ensemble:
    """Networks from θ to the asymptote, weights and rates of a sum of basis functions.

    Each layer is (members, inputs + 1, outputs); the last row is the bias.
    """

    layers: list[Array]

    @classmethod
    def fit(cls, thetas: Array, spent: Array, states: Array, rng: np.random.Generator) -> Ensemble:
        """Each member is pulled to its own draw from the prior, and so samples the posterior."""
        sizes = [(thetas.shape[1] + 1, UNITS), (UNITS + 1, UNITS), (UNITS + 1, LINEAR + FAMILIES)]
        anchors = [rng.normal(0, size[0] ** -0.5, (MEMBERS, *size)) for size in sizes]
        ensemble = cls([anchor.copy() for anchor in anchors])
        moments = [np.zeros((2, *anchor.shape)) for anchor in anchors]
        updates = min(UPDATES, 100 + 10 * len(thetas))
        for update in range(updates):
            rows = rng.integers(len(thetas), size=(MEMBERS, BATCH))
            gradients = ensemble.gradients(thetas[rows], spent, states[rows])
            rate = LEARNING_RATE * min((update + 1) / 20, 1 - update / updates)
            for w, anchor, g, m in zip(ensemble.layers, anchors, gradients, moments, strict=True):
                g = g + PRIOR * w.shape[1] / len(thetas) * (w - anchor)
                m[0], m[1] = 0.9 * m[0] + 0.1 * g, 0.95 * m[1] + 0.05 * g**2
                w -= rate * m[0] / (np.sqrt(m[1]) + 1e-8)  # Adam
        return ensemble

    def curves(self, thetas: Array, spent: Array) -> tuple[Array, Array]:
        """Each member's curve for each θ, and the basis, with a constant first, that it sums."""
        outputs = self._activations(thetas[None].repeat(MEMBERS, axis=0))[-1]
        basis = _basis(outputs, spent)
        return (basis @ outputs[..., :LINEAR, None])[..., 0], basis

    def gradients(self, thetas: Array, spent: Array, states: Array) -> list[Array]:
        """Of each member's mean of sqrt(1 + error²) on its own batch. NaN states are left out."""
        *below, outputs = self._activations(thetas)
        basis, nudge = _basis(outputs, spent), 1e-6
        errors = np.nan_to_num((basis @ outputs[..., :LINEAR, None])[..., 0] - states)
        pulls = (errors / np.sqrt(1 + errors**2) / errors[0].size)[..., None, :]
        # Each basis function depends on its own rate alone, so one nudge gives every derivative.
        by_rate = (pulls @ (_basis(outputs + nudge, spent) - basis))[..., 0, 1:] / nudge
        delta = np.concatenate([(pulls @ basis)[..., 0, :], by_rate * outputs[..., 1:LINEAR]], -1)
        gradients: list[Array] = []
        for x, w in zip(below[::-1], self.layers[::-1], strict=True):
            gradients.insert(0, _with_ones(x).swapaxes(1, 2) @ delta)
            delta = delta @ w[:, :-1].swapaxes(1, 2) * (1 - x**2)
        return gradients

    def _activations(self, thetas: Array) -> list[Array]:
        activations = [thetas]
        for w in self.layers[:-1]:
            activations.append(np.tanh(_with_ones(activations[-1]) @ w))
        return [*activations, _with_ones(activations[-1]) @ self.layers[-1]]


def _basis(outputs: Array, spent: Array) -> Array:
    log_rates = USUAL_LOG_RATE + LOG_RATE_RANGE * np.tanh(outputs[..., LINEAR:] / LOG_RATE_RANGE)
    return np.roll(_with_ones(shapes(np.exp(log_rates)[..., None, :] * spent[:, None])), 1, axis=-1)


def _with_ones(x: Array) -> Array:
    return np.concatenate([x, np.ones((*x.shape[:-1], 1))], axis=-1)
