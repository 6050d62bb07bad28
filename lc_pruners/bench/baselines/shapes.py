"""The families of falling curves that the parametric fit and LCNet are built from."""

from __future__ import annotations

import numpy as np

from lc_pruners.curves import Array

FAMILIES = 5


def shapes(u: Array) -> Array:
    """Family i at u[..., i], where u is a rate times the share of the run spent."""
    return np.stack(
        [
            1 / np.sqrt(1 + u[..., 0]),  # a slow power law
            1 / (1 + u[..., 1]),  # a quick one
            np.exp(-u[..., 2]),
            1 / np.log(np.e + u[..., 3]),
            1 / (1 + u[..., 4] ** 2 * u[..., 4]),  # Hill's sigmoid
        ],
        axis=-1,
    )
