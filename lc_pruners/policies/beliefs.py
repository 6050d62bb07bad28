"""What the trials so far say about an untried point: its objective, and whether it will count."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import erfcx, log_ndtr

from lc_pruners.cache import Cache
from lc_pruners.curves import Array
from lc_pruners.policies.knobs import K
from lc_pruners.policies.space import Space
from lc_pruners.policies.surrogate import Surrogate, tune
from lc_pruners.study.estimates import estimate, known_estimate
from lc_pruners.study.forecaster import Forecaster, refit_size
from lc_pruners.study.ledger import Run

# A model reads this many of the best trials and of the latest, and up to this many of the rest.
BEST, LATEST, OTHERS = 60, 50, 50
# Its lengths and noise are tuned again each time the ended trials have grown by this factor.
RETUNE = 1.15
# How many of the best points a search sets out from.
LEADERS = 4


class Targets(NamedTuple):
    """Values of about unit variance for some runs, and the variance of each one's error."""

    runs: list[Run]
    y: Array
    noise: Array


class Beliefs(NamedTuple):
    """Attributes:
    best: The lowest that the model expects of a feasible trial. None if there is none.
    limits: Models of what must be under 0: each constraint, and failure.
    """

    model: Surrogate
    best: float | None
    limits: list[Surrogate]
    leaders: Array

    @classmethod
    def of(
        cls, space: Space, points: Mapping[Run, list[float]], study: Forecaster, cache: Cache
    ) -> Beliefs | None:
        """None while too few trials have an estimate."""
        outlook = study.outlook
        runs = [run for run in points if outlook.counts(run) or run is outlook.doubted]
        ended = [run for run in runs if run.status != "running"]
        chosen, early = (_subset(r, study) for r in (runs, ended[: refit_size(len(ended), RETUNE)]))

        def features(some: Sequence[Run]) -> Array:
            return space.features(np.array([points[run] for run in some]))

        def fitted(targets: Callable[[Sequence[Run]], Targets], now: Targets) -> Surrogate:
            then = targets(early)
            then = then if len(then.runs) > 1 else now
            table = np.column_stack([features(then.runs), then.y, then.noise])
            theta = cache(_tuned, table.tobytes(), len(table))
            return Surrogate(features(now.runs), now.y, now.noise, theta)

        known = _objectives(study, chosen)
        if len(known.runs) < K["n0"]:
            return None
        model = fitted(partial(_objectives, study), known)
        names = sorted({name for run in chosen for name in run.constraints})
        kinds = [partial(_failures, study), *(partial(_constraint, name) for name in names)]
        limits = [fitted(kind, now) for kind in kinds if ((now := kind(chosen)).y > 0).any()]

        table = np.array([points[run] for run in known.runs])
        means = model.predict(features(known.runs))[0]
        # A range may have shrunk since a trial ran.
        usable = np.array([run.feasible for run in known.runs])
        usable &= ~((table < space.low) | (table > space.high)).any(axis=1)
        best = float(means[usable].min()) if usable.any() else None
        unknown = set(chosen).difference(known.runs)
        if blanks := [run for run in chosen if run.status == "running" or run in unknown]:
            # Running and failed trials are taken to bring no gain, so the next goes elsewhere.
            x = features(blanks)
            model = model.told(x, np.maximum(model.predict(x)[0], means.min()))
        return cls(model, best, limits, table[np.lexsort([means, ~usable])[:LEADERS]])

    def log_worth(self, features: Array) -> Array:
        """The log of the expected improvement, times the chance of being within each limit."""
        mean, deviation = self.model.predict(features)
        gain = (mean.max() if self.best is None else self.best) - K["xi"] - mean
        worth = _log_improvement(gain, K["beta"] * deviation)
        worth -= K["edge"] * ((2 * features) ** 8).sum(axis=1)
        for limit in self.limits:
            mean, deviation = limit.predict(features)
            worth += log_ndtr(-mean / deviation)
        return worth


def _subset(runs: Sequence[Run], study: Forecaster) -> Sequence[Run]:
    if len(runs) <= BEST + LATEST + OTHERS:
        return runs
    medians = {
        run: found.median for run in runs if run.feasible and (found := known_estimate(run, study))
    }
    stride = 2 ** math.ceil(math.log2(len(runs) / OTHERS))
    chosen = {*sorted(medians, key=medians.__getitem__)[:BEST], *runs[-LATEST:], *runs[::stride]}
    return [run for run in runs if run in chosen]


def _objectives(study: Forecaster, runs: Sequence[Run]) -> Targets:
    """Warped to be linear near the best and logarithmic far from it, and capped."""
    found = {run: one for run in runs if (one := estimate(run, study))}
    estimates = np.array(list(found.values())).reshape(-1, 3).clip(-1e300, None)
    medians = np.unique(estimates[np.isfinite(estimates[:, 1]), 1])
    if not len(medians):
        return Targets([], np.zeros(0), np.zeros(0))
    gaps = medians[1:] - medians[0] if len(medians) > 1 else np.ones(1)
    scale = K["warp"] * gaps[int(K["wq"] * (len(gaps) - 1))]
    with np.errstate(over="ignore"):
        warped = np.arcsinh((estimates - medians[0]) / scale)
        cap = min(5.0, np.arcsinh(gaps[int(K["cap"] * (len(gaps) - 1))] / scale))
    low, y, high = warped.clip(-cap, [cap, cap + 0.2, cap + 1]).T
    # Whatever is surely past the cap is known well enough.
    width = np.where(low >= cap, 0, high - low) / 3.29
    y = y - K["skew"] * np.minimum(width, 1)
    deviation = y.std() or 1.0
    return Targets(list(found), (y - y.mean()) / deviation, (K["noise"] * width / deviation) ** 2)


def _failures(study: Forecaster, runs: Sequence[Run]) -> Targets:
    """1 for a trial that ended with nothing to go by, and otherwise -1."""
    ended = [run for run in runs if run.status != "running"]
    y = np.array([-1.0 if estimate(run, study) else 1.0 for run in ended])
    return Targets(ended, y, np.full(len(y), 0.1))


def _constraint(name: str, runs: Sequence[Run]) -> Targets:
    known = [run for run in runs if name in run.constraints]
    values = np.array([run.constraints[name] for run in known]).clip(-1e100, 1e100)
    sizes = np.abs(values[values != 0])
    y = np.arcsinh(values / (np.median(sizes) if len(sizes) else 1)).clip(-3, 3)
    # Exactly 0 is feasible, and is often all that is said of a feasible trial.
    return Targets(known, np.where(values == 0, -0.5, y), np.zeros(len(y)))


def _tuned(table: bytes, n: int) -> Array:
    columns = np.frombuffer(table).reshape(n, -1)
    return tune(columns[:, :-2], columns[:, -2], columns[:, -1])


def _log_improvement(gain: Array, deviation: Array) -> Array:
    """Up to a constant, and accurate far into the tail."""
    z = (gain / deviation).clip(-1e3, 20)
    return np.log(deviation) - z * z / 2 + np.log1p(z * (np.pi / 2) ** 0.5 * erfcx(-z / 2**0.5))
