"""Whether two runs of one configuration would end differently."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from lc_pruners.curves import Array
from lc_pruners.sampling.gp import Data, GaussianProcess, tune
from lc_pruners.sampling.surrogate import Surrogate
from lc_pruners.study.ledger import Run
from lc_pruners.study.repeats import configurations

# Two runs that agree on this many different reports were no coincidence.
TWINS = 4
# A curve wobbles if its third differences change sign this often, and reach this share of its
# range. White noise changes sign three times in four, and rounding or a kink stays smaller.
ALTERNATION, AMPLITUDE = 0.6, 0.05
# Over this share of the finished curves must wobble. Those that barely learn are often smooth.
WOBBLING = 0.15
# It takes this many reports to see that, or this many results to compare neighbours.
FEWEST = 8
# The log of the likelihood ratio that noise needs, if only neighbours speak for it. With less, the
# kinks of an exact function pass for noise.
EVIDENCE = 7.0


def repeats_differ(runs: Sequence[Run], losses: Mapping[Run, float]) -> bool | None:
    """None if no repeat has gone far enough to tell. `losses` are those of finished runs."""
    verdict = None
    for group in configurations(runs):
        first = max(group, key=lambda run: (run in losses, len(run.steps)))
        reports = dict(zip(first.steps, first.values, strict=True))
        for run in (run for run in group if run is not first):
            pairs = [
                (reports.get(s, np.nan), v) for s, v in zip(run.steps, run.values, strict=True)
            ]
            pairs.append((losses.get(first, np.nan), losses.get(run, np.nan)))
            shared = [pair for pair in pairs if np.isfinite(pair).all()]
            if any(a != b for a, b in shared):
                return True
            # One report may come before any training, and a dead run's never change.
            if len(set(shared)) > 1 or (run in losses and len(shared) == 1):
                verdict = False
    return verdict


def looks_noisy(surrogate: Surrogate, losses: Mapping[Run, float]) -> bool:
    """Without a repeat. A seeded run wobbles too, and passes for noisy unless it has a twin."""
    finished = [run for run in surrogate.runs if run in losses]
    if _have_twins(surrogate.runs):
        return False
    curves = [np.array(run.values) for run in finished if len(run.values) >= FEWEST]
    if sum(map(_wobbles, curves)) > WOBBLING * len(curves):
        return True
    y = np.array([losses[run] for run in finished])
    return len(y) >= FEWEST and _neighbours_differ(surrogate, finished, y)


def _have_twins(runs: Sequence[Run]) -> bool:
    """Whether two runs made the same reports, as when a small change of a parameter is lost."""
    seen: dict[tuple[float, ...], list[float]] = {}
    for run in runs:
        if len(set(run.values)) >= TWINS and np.isfinite(run.values).all():
            other = seen.setdefault(tuple(run.values[:TWINS]), run.values)
            if other is not run.values and other[: len(run.values)] == run.values[: len(other)]:
                return True
    return False


def _wobbles(values: Array) -> bool:
    values = values[np.isfinite(values)].clip(-1e100, 1e100)
    if len(values) < FEWEST:
        return False
    turns = np.diff(values, 3)
    large = np.median(np.abs(turns)) > AMPLITUDE * np.ptp(values[len(values) // 4 :])
    return bool(large and (turns[1:] * turns[:-1] < 0).mean() >= ALTERNATION)


def _neighbours_differ(surrogate: Surrogate, runs: Sequence[Run], losses: Array) -> bool:
    """Whether a smooth function would need noise to pass through these results."""
    gaps = (losses - losses.min()).clip(None, 1e100)
    if not gaps.any():
        return False
    y = np.arcsinh(gaps / np.quantile(gaps[gaps > 0], 0.75)).clip(None, 3)
    y = (y - y.mean()) / y.std()
    data = Data(surrogate.features(runs), surrogate.space.sources, y, np.zeros(len(y)))
    noisy, exact = (GaussianProcess(data, tune(data, prior)) for prior in (None, (1e-3, 1e-3)))
    costs = [model.negative_log_marginal_likelihood()[0] for model in (noisy, exact)]
    return costs[1] - costs[0] > EVIDENCE
