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
from lc_pruners.sampling.gp import Surrogate, tune
from lc_pruners.sampling.space import Space
from lc_pruners.study.dominance import Region, on_front
from lc_pruners.study.estimates import estimate, known_estimate
from lc_pruners.study.forecaster import Forecaster, refit_size
from lc_pruners.study.ledger import Run

# A model reads this many of the best trials and of the latest, and up to this many of the rest.
BEST, LATEST, OTHERS = 60, 50, 50
# Its lengths and noise are tuned again each time the ended trials have grown by this factor.
RETUNE = 1.15
# How many of the best points a search sets out from.
LEADERS = 4
# It takes this many estimates to fit a model.
ENOUGH = 6
# Deviations are widened by this factor. More explores more, which pays in longer searches.
OPTIMISM = 1.5
# A target is linear up to this share of the way from the best to the median, and capped at this
# quantile of the trials.
LINEAR, CAP = 0.5, 0.9
# A forecast's noise, as a share of its deviation. Part of its error is common to all forecasts.
NOISE = 0.8
# A point's worth is divided by its cost to this power, times the share of the time left. More
# starves the large models, which are often the best.
THRIFT = 0.4
# Hypervolume counts up to this many deviations beyond the front's worst, or the median trial.
# With less, the front grows only from the end that was found first.
MARGIN = 0.5


class Targets(NamedTuple):
    """Values of about unit variance for some runs, and the variance of each one's error."""

    runs: list[Run]
    y: Array
    noise: Array


class Beliefs(NamedTuple):
    """Attributes:
    models: One for each objective.
    region: Where a point would improve on what the models expect of the feasible trials.
    limits: Models of what must be under 0: each constraint, failure, and running out of time.
    cost: Under a budget of time, a model of log seconds, and the weight that it has.
    """

    models: list[Surrogate]
    region: Region
    limits: list[Surrogate]
    cost: tuple[Surrogate, float] | None
    leaders: Array

    @classmethod
    def of(
        cls,
        space: Space,
        points: Mapping[Run, list[float]],
        studies: Sequence[Forecaster],
        cache: Cache,
        new: Run,
    ) -> Beliefs | None:
        """For proposing `new`. None while too few trials have an estimate."""
        state = studies[0].state
        runs = [run for run in points if state.counts(run) or run is state.doubted]
        ended = [run for run in runs if run.status != "running"]
        chosen = _subset(runs, studies)
        early = _subset(ended[: refit_size(len(ended), RETUNE)], studies)

        def features(some: Sequence[Run]) -> Array:
            return space.features(np.array([points[run] for run in some]))

        def fitted(targets: Callable[[Sequence[Run]], Targets], now: Targets) -> Surrogate:
            then = targets(early)
            then = then if len(then.runs) > 1 else now
            table = np.column_stack([features(then.runs), then.y, then.noise])
            theta = cache(_tuned, table.tobytes(), len(table))
            return Surrogate(features(now.runs), now.y, now.noise, theta)

        aims = [partial(_objectives, study, j) for j, study in enumerate(studies)]
        targets = [aim(chosen) for aim in aims]
        blank = set(chosen) - set(chosen).intersection(*(one.runs for one in targets))
        if len(known := [run for run in chosen if run not in blank]) < ENOUGH:
            return None
        models = list(map(fitted, aims, targets))
        names = sorted({name for run in chosen for name in run.constraints})
        kinds = [partial(_failures, studies[0]), *(partial(_constraint, name) for name in names)]
        limits = [fitted(kind, now) for kind in kinds if ((now := kind(chosen)).y > 0).any()]
        cost, costs = None, partial(_costs, studies[0])
        if (budget := studies[0].ledger.budget).timed and len((now := costs(chosen)).runs) > 1:
            cost = fitted(costs, now), THRIFT * budget.share_left
            overrun = partial(_costs, studies[0], unit=budget.seconds_left)
            if ((now := overrun(chosen)).y > 0).any():
                limits.append(fitted(overrun, now))

        table = np.array([points[run] for run in known])
        means = np.array([model.predict(features(known))[0] for model in models]).T
        # A range may have shrunk since a trial ran.
        usable = np.array([run.feasible for run in known])
        usable &= ~((table < space.low) | (table > space.high)).any(axis=1)
        front = np.flatnonzero(usable)[on_front(means[usable])]
        if len(models) == 1:
            leaders = np.lexsort([means[:, 0], ~usable])[:LEADERS]
            limit = means[front].min(axis=0) if len(front) else means.max(axis=0)
        else:
            leaders = np.random.default_rng(new.number).permutation(
                front if len(front) else len(known)
            )
            limit = np.max([np.median(means, axis=0), *means[front]], axis=0) + MARGIN
        busy = [run for run in chosen if run in blank or run.status == "running"]
        held = means[front]
        if busy:
            # Running and failed trials are taken to bring no gain, so the next goes elsewhere.
            x = features(busy)
            y = np.maximum(np.array([model.predict(x)[0] for model in models]).T, means.min(axis=0))
            models = [model.told(x, column) for model, column in zip(models, y.T, strict=True)]
            held = np.concatenate([held, y]) if len(front) else held
        return cls(models, Region.left_by(held, limit), limits, cost, table[leaders])

    def log_worth(self, features: Array) -> Array:
        """The log of the expected improvement, times the chance of being within each limit."""
        gains = [partial(_log_improvement, *model.predict(features)) for model in self.models]
        if len(gains) == 1:
            worth = gains[0](self.region.levels[0][self.region.high[0]])[:, 0]
        else:
            gain = self.region.measure([partial(_exp, log_gain) for log_gain in gains])
            worth = np.log(gain + 1e-300)
        for limit in self.limits:
            mean, deviation = limit.predict(features)
            worth += log_ndtr(-mean / deviation)
        return worth - self.cost[1] * self.cost[0].predict(features)[0] if self.cost else worth


def _exp(function: Callable[[Array], Array], x: Array) -> Array:
    return np.exp(function(x))


def _subset(runs: Sequence[Run], studies: Sequence[Forecaster]) -> Sequence[Run]:
    if len(runs) <= BEST + LATEST + OTHERS:
        return runs
    rows = {
        run: [one.median for one in found if one]
        for run in runs
        if run.feasible and all(found := [known_estimate(run, s, j) for j, s in enumerate(studies)])
    }
    known, medians = list(rows), np.array(list(rows.values())).reshape(len(rows), len(studies))
    best = medians[:, 0].argsort(kind="stable")[:BEST] if len(studies) == 1 else on_front(medians)
    stride = 2 ** math.ceil(math.log2(len(runs) / OTHERS))
    chosen = {*(known[i] for i in best[-BEST:]), *runs[-LATEST:], *runs[::stride]}
    return [run for run in runs if run in chosen]


def _objectives(study: Forecaster, j: int, runs: Sequence[Run]) -> Targets:
    """Warped to be linear near the best and logarithmic far from it, and capped."""
    found = {run: one for run in runs if (one := estimate(run, study, j))}
    estimates = np.array(list(found.values())).reshape(-1, 3).clip(-1e300, None)
    medians = np.unique(estimates[np.isfinite(estimates[:, 1]), 1])
    if not len(medians):
        return Targets([], np.zeros(0), np.zeros(0))
    gaps = medians[1:] - medians[0] if len(medians) > 1 else np.ones(1)
    scale = LINEAR * gaps[(len(gaps) - 1) // 2]
    with np.errstate(over="ignore"):
        warped = np.arcsinh((estimates - medians[0]) / scale)
        cap = min(5.0, np.arcsinh(gaps[int(CAP * (len(gaps) - 1))] / scale))
    low, y, high = warped.clip(-cap, [cap, cap + 0.2, cap + 1]).T
    # Whatever is surely past the cap is known well enough.
    width = np.where(low >= cap, 0, high - low) / 3.29
    deviation = y.std() or 1.0
    return Targets(list(found), (y - y.mean()) / deviation, (NOISE * width / deviation) ** 2)


def _failures(study: Forecaster, runs: Sequence[Run]) -> Targets:
    """1 for a trial that ended with nothing to go by, and otherwise -1."""
    ended = [run for run in runs if run.status != "running"]
    y = np.array([-1.0 if estimate(run, study) else 1.0 for run in ended])
    return Targets(ended, y, np.full(len(y), 0.1))


def _costs(study: Forecaster, runs: Sequence[Run], unit: float | None = None) -> Targets:
    """The log of a whole run's seconds over `unit`, which is by default the usual."""
    timed = [run for run in runs if run.state.pace]
    y = np.log([run.state.pace * (study.horizon(run) or run.steps[-1]) for run in timed])
    shift = math.log(max(unit, 1e-9)) if unit is not None else y.mean() if timed else 0.0
    return Targets(timed, y - shift, np.zeros(len(y)))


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


def _log_improvement(mean: Array, deviation: Array, levels: Array) -> Array:
    """Under each level, in columns. It is up to a constant, and accurate far into the tail."""
    deviation = OPTIMISM * deviation[:, None]
    z = ((levels - mean[:, None]) / deviation).clip(-1e3, None)
    deviation, z = deviation * np.maximum(z / 20, 1), np.minimum(z, 20)
    return np.log(deviation) - z * z / 2 + np.log1p(z * (np.pi / 2) ** 0.5 * erfcx(-z / 2**0.5))
