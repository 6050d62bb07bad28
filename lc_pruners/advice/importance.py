"""Which parameters matter, according to the sampler's model of the objective."""

from __future__ import annotations

import numpy as np

from lc_pruners.curves import Array
from lc_pruners.sampling.space import Conditions
from lc_pruners.sampling.surrogate import Surrogate
from lc_pruners.sampling.threads import one_thread

# The points at which each parameter is drawn again. With more, the shares are steadier and slower.
DRAWS = 512
# Of n trials, each left out in turn, the model must predict this over √n of the variance. With
# less, it would often rank the parameters of an objective that is pure noise.
LEAST_EXPLAINED = 2.0


def importances_of(surrogate: Surrogate | None) -> dict[str, float]:
    """Each parameter's total effect (Jansen 1999) as a share of them all, the largest first.

    That is how far the model's mean moves when the parameter alone is drawn again from its range.
    It is empty if the model explains too little.
    """
    if surrogate is None or not surrogate.has_model:
        return {}
    with one_thread():
        space, model = surrogate.space, surrogate.models[0]
        y = model.data.y
        if model.leave_one_out_error >= (1 - LEAST_EXPLAINED / len(y) ** 0.5) * y.var():
            return {}
        conditions = Conditions(surrogate.points(surrogate.runs))

        def mean(points: Array) -> Array:
            # Far from any trial, the model's trends may run past every result.
            return model.mean(space.features(conditions.apply(points))).clip(y.min(), y.max())

        units = np.random.default_rng(0).random((2, DRAWS, len(space.dimensions)))
        first, second = map(space.from_unit, units)
        before, alone = mean(first), np.eye(len(space.dimensions), dtype=bool)
        effects = np.array(
            [np.mean((mean(np.where(j, second, first)) - before) ** 2) for j in alone]
        )
    shares = effects / (effects.sum() or 1.0)
    return {str(space.dimensions[j].name): float(shares[j]) for j in np.argsort(-shares)}
