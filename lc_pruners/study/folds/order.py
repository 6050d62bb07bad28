"""Whether reports look like scores on folds, whose order is arbitrary, or like a learning curve."""

from __future__ import annotations

from functools import cache

import numpy as np
from scipy.special import logsumexp

from lc_pruners.curves import Array

# Longer rows are read in at most this many blocks.
BLOCKS = 24
# A learning curve takes about one of these shares of its run to level off, and the variance of its
# noise is about one of these shares of its own.
PACES, NOISES = (0.05, 0.3, 3.0), (1e-4, 1e-3, 1e-2, 0.1, 1.0)


def steadiness(losses: Array) -> float:
    """A typical row's gain from first to last, as a share of its range: near 1 if it learns."""
    return float(np.mean((losses[:, 0] - losses[:, -1]) / np.ptp(losses, axis=1)))


def early_gain(losses: Array) -> float:
    """How clearly the mean row falls, fast at first, in standard errors. Noise hides it least."""
    profile, n = losses.mean(axis=0), losses.shape[1]
    if not np.ptp(profile):
        return 0.0
    return float(np.corrcoef(profile, np.arange(1, n + 1) ** -0.5)[0, 1] * (n - 1) ** 0.5)


def evidence_for_folds(reports: Array, so_far: bool) -> float:
    """A typical row's log Bayes factor, plus that of a typical difference of two rows.

    Trials share their folds, so more rows make it steadier and no larger. `so_far` is whether a
    report would be the mean of the scores so far, or one score.
    """
    size = -(-reports.shape[1] // BLOCKS)
    blocks = reports[:, : reports.shape[1] // size * size].reshape(len(reports), -1, size)
    reports = blocks[..., -1] if so_far else blocks.mean(axis=2)
    precisions, log_dets = _hypotheses(reports.shape[1], so_far)
    evidence = 0.0
    for rows in (reports, np.diff(reports, axis=0)):
        moves = np.diff(rows[np.ptp(rows, axis=1) > 1e-9 * np.abs(reports).max()])
        if len(moves):
            # The angular Gaussian density (Tyler 1987), which is blind to level and scale.
            squares = np.einsum("ri,hij,rj->rh", moves, precisions, moves)
            logs = -(log_dets + moves.shape[1] * np.log(squares)) / 2
            curve = logsumexp(logs[:, 1:], axis=1, b=1 / (len(log_dets) - 1))
            evidence += float(np.mean(logs[:, 0] - curve))
    return evidence


@cache
def _hypotheses(n: int, so_far: bool) -> tuple[Array, Array]:
    """The precision and log determinant of the moves between reports: of folds, then of curves."""
    t, same = np.arange(1.0, n + 1), np.eye(n)
    # Mixtures of exponential decays (Swersky et al. 2014), and a random walk.
    shapes = [1 / (1 + np.add.outer(t, t) / (pace * n)) for pace in PACES]
    shapes.append(np.minimum.outer(t, t))
    kernels = [1 / np.maximum.outer(t, t) if so_far else same]
    for shape in shapes:
        variance = shape.trace() / n - shape.mean()
        kernels += [shape / variance + noise * same for noise in NOISES]
    of_moves = np.diff(np.diff(kernels, axis=1), axis=2)
    return np.linalg.inv(of_moves), np.linalg.slogdet(of_moves)[1]
