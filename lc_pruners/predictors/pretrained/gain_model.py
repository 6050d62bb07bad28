"""How much a curve has left to gain: a Gaussian process on the curves that finished.

It reads a curve's gap to the incumbent, how that gap has moved, and its hyperparameters.
"""

from __future__ import annotations

import numpy as np
from scipy.linalg.lapack import dposv

from lc_pruners.curves import Array
from lc_pruners.predictors.pretrained.grid import Indices

# It learns from at most this many finished curves, the best.
GUIDES = 20
# Gaps are cut off at this many times the scale, so that one wild curve cannot set a trend.
WIDEST = 25.0
# From the gaps half way here and here, to two features: the gap, and its change.
FEATURES = np.array([[0.0, -0.5], [0.7, 0.5]])


class GainModel:
    """Predicts the gap at the end.

    Args:
        gaps: Each guide's distance from the incumbent, over the scale; (guides, cells).
        kinship: The covariance of the guides' gains that their hyperparameters imply.
    """

    def __init__(self, gaps: Array, kinship: Array) -> None:
        self._gaps, self._kinship = gaps.clip(-WIDEST, WIDEST), kinship[:, :-1]
        self._gains = self._gaps[:, -1:] - self._gaps
        self._noise = 0.15 + 0.03 * (self._gaps**2 + self._gaps[:, -1:] ** 2)

    def predict(self, gaps: Array, kinship: Array, behind: Indices) -> Array:
        """From the gaps at the two cells `behind`; (curves, 4).

        The columns are the last gap, the gain that hyperparameters explain, its deviation, and how
        large the guides' own gains were.
        """
        gaps, m = np.minimum(np.maximum(gaps, -WIDEST), WIDEST), len(self._gaps)
        own, theirs = gaps @ FEATURES, self._gaps[:, behind] @ FEATURES
        gram = self._kinship + theirs @ theirs.T
        gram.flat[:: m + 1] += self._noise[:, behind[1]]
        cross, gains = kinship[:, :-1] + own @ theirs.T, self._gains[:, behind[1]]
        sides = np.concatenate([gains[None], cross])
        solved = dposv(gram, sides.T)[1].T if m else sides
        explained = (sides * solved).sum(axis=1)
        result = np.empty((len(gaps), 4))
        result[:, 0] = gaps[:, 1] + cross @ solved[0]
        result[:, 1] = kinship[:, :-1] @ solved[0]
        result[:, 2] = np.abs(kinship[:, -1] + (own * own).sum(axis=1) - explained[1:]) ** 0.5
        result[:, 3] = (4 * abs(explained[0]) / max(m, 1)) ** 0.5
        return result
