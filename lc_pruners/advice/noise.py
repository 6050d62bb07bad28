"""Whether two runs of one configuration would end differently."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence

import numpy as np

from lc_pruners.curves import LARGEST, Array
from lc_pruners.sampling.gp import Data, GaussianProcess, Prior, tune
from lc_pruners.study.run import Run

# It takes this many results to compare neighbours.
FEWEST = 8
# The log of the likelihood ratio by which neighbours show noise, or that there is none. With less,
# the kinks of an exact function pass for noise, and a few noisy results for exact.
EVIDENCE = 7.0
# Results are exact only if each, left out in turn, is predicted to this share of their variance.
MISFIT = 0.1
NO_NOISE = Prior(1e-3, 1e-3)


def repeats_differ(configurations: Sequence[list[Run]], losses: Mapping[Run, float]) -> bool | None:
    """None if no repeat has gone far enough to tell. `losses` are those of finished runs."""
    verdict = None
    for group in configurations:
        first = max(group, key=lambda run: (run in losses, len(run.steps)))
        for run in group:
            if run is first:
                continue
            pairs = _side_by_side(first, run, losses)
            if any(a != b for a, b in pairs):
                return True
            # One report may come before any training, and a dead run's never change.
            if len(set(pairs)) > 1 or (run in losses and len(pairs) == 1):
                verdict = False
    return verdict


def _side_by_side(first: Run, run: Run, losses: Mapping[Run, float]) -> list[tuple[float, float]]:
    """The finite reports that both made at one step, and then their results."""
    by_step = dict(zip(first.steps, first.losses, strict=True))
    reports = zip(run.steps, run.losses, strict=True)
    pairs = [(by_step.get(step, math.nan), loss) for step, loss in reports]
    pairs.append((losses.get(first, math.nan), losses.get(run, math.nan)))
    return [pair for pair in pairs if np.isfinite(pair).all()]


def neighbours_differ(results: Data, trained: bool) -> bool | None:
    """Whether a smooth function needs noise to pass through these results; None if unclear.

    Training is seldom exact, so if trials were `trained` it takes evidence that it is.
    """
    if len(results.y) < FEWEST:
        return None
    noisy = GaussianProcess(results, tune(results))
    exact = GaussianProcess(results, tune(results, NO_NOISE))
    for_noise = (
        exact.negative_log_marginal_likelihood()[0] - noisy.negative_log_marginal_likelihood()[0]
    )
    if for_noise > EVIDENCE:
        return True
    fits = exact.leave_one_out_error <= MISFIT * results.y.var()
    return False if fits and (for_noise < -EVIDENCE or not trained) else None


def pooled_deviation(samples: Sequence[Array]) -> tuple[float, int]:
    """The standard deviation within the samples, and its degrees of freedom."""
    freedom = sum(len(sample) - 1 for sample in samples)
    squares = sum(
        len(sample) * (sample - sample[0]).clip(-LARGEST, LARGEST).var() for sample in samples
    )
    return math.sqrt(squares / max(freedom, 1)), freedom
