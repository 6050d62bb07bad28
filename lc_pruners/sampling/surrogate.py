"""What the trials so far say about any point of a space."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, partial

import numpy as np

from lc_pruners.cache import Cache
from lc_pruners.curves import Array
from lc_pruners.sampling.gp import NOISE_PRIOR, Data, GaussianProcess, Prior, tune
from lc_pruners.sampling.history import EarlierStudy
from lc_pruners.sampling.roles import weights
from lc_pruners.sampling.space import Mask, Space
from lc_pruners.sampling.targets import Estimates, Targets, has_result, objectives
from lc_pruners.study.dominance import on_front
from lc_pruners.study.estimates import SettledEstimates, estimate
from lc_pruners.study.forecaster import Forecaster, refit_size
from lc_pruners.study.run import Run

# A model reads this many of the best trials and of the latest, and up to this many of the rest.
BEST, LATEST, OTHERS = 60, 50, 50
# Its lengths and noise are tuned again each time the ended trials have grown by this factor.
RETUNE = 1.3
# It takes this many results or forecasts to model the objective, and fewer beside earlier studies.
ENOUGH, ENOUGH_WITH_HISTORY = 3, 2
# An objective is modelled well if leave-one-out errors are under this share of its variance.
SMOOTH = 0.35

Kind = Callable[[Sequence[Run]], Targets]


class Surrogate:
    """A study's trials as they stand, and the Gaussian processes fitted to them.

    Args:
        points: Where each trial lies in `space`, in the order in which they began.
        forecasters: One for each objective.
        earlier: Studies that may say where to search.

    Attributes:
        tried: All the trials, even those that are left out.
        runs: The trials that are read. There are at most 160, so a fit takes bounded time.
        estimates: For each objective, their results or forecasts.
        known: Those of them with an estimate of every objective, and `results` with finite ones.
    """

    def __init__(
        self,
        space: Space,
        points: Mapping[Run, list[float]],
        forecasters: Sequence[Forecaster],
        cache: Cache,
        earlier: Sequence[EarlierStudy] = (),
    ) -> None:
        self.space, self.forecasters = space, forecasters
        self.tried, self._points, self._cache = list(points), points, cache
        self.earlier = [study for study in earlier if study.shares(space)]
        runs = [run for run in points if not run.left_out]
        ended = [run for run in runs if run.status != "running"]
        settled = [
            cache(SettledEstimates, forecaster, j).of(ended)
            for j, forecaster in enumerate(forecasters)
        ]
        self.runs = _subset(runs, settled)
        # The trials on which lengths and noise are tuned. They seldom change, and so nor do those.
        self._early = _subset(ended[: refit_size(len(ended), RETUNE)], settled)
        read = list(dict.fromkeys([*self.runs, *self._early]))
        self._rows = {run: row for row, run in enumerate(read)}
        self._features = space.features(self.points(read))
        self.estimates = [
            {run: settled[j].get(run) or estimate(run, forecaster, j) for run in read}
            for j, forecaster in enumerate(forecasters)
        ]
        self.known = [run for run in self.runs if all(one[run] for one in self.estimates)]
        self.results = [r for r in self.known if all(has_result(e[r]) for e in self.estimates)]
        self.has_model = len(self.results) >= (ENOUGH_WITH_HISTORY if self.earlier else ENOUGH)

    @cached_property
    def by_rank(self) -> bool:
        """Whether objectives are read as normal scores.

        They are once trials are being stopped, unless the objective itself is modelled well.
        """
        if not any(run.status == "stopped" for run in self._early):
            return False
        early = (objectives(self.estimates[0], by_rank, self._early) for by_rank in (False, True))
        errors = [self._tuning(one)[1] for one in early if len(one.runs) > 1]
        return bool(errors) and errors[0] > min(errors[1], SMOOTH)

    @cached_property
    def targets(self) -> list[Targets]:
        """For each objective."""
        return [objectives(estimates, self.by_rank, self.runs) for estimates in self.estimates]

    @cached_property
    def models(self) -> list[GaussianProcess]:
        """For each objective."""
        kinds = (partial(objectives, estimates, self.by_rank) for estimates in self.estimates)
        return list(map(self.fit, kinds, self.targets))

    @cached_property
    def means(self) -> Array:
        """What the models expect of the `known` trials, with a column for each objective."""
        x = self.features(self.known)
        return np.array([model.mean(x) for model in self.models]).T

    @cached_property
    def usable(self) -> Mask:
        """Which `known` trials are feasible, and within the ranges, which may have shrunk."""
        points = self.points(self.known)
        outside = ((points < self.space.low) | (points > self.space.high)).any(axis=1)
        return np.array([run.feasible for run in self.known], bool) & ~outside

    def without(self, run: Run, earlier: Sequence[EarlierStudy]) -> Surrogate:
        """As if that trial had not run, and with these earlier studies."""
        points = {other: point for other, point in self._points.items() if other is not run}
        return Surrogate(self.space, points, self.forecasters, self._cache, earlier)

    def points(self, runs: Sequence[Run]) -> Array:
        return np.array([self._points[run] for run in runs]).reshape(-1, len(self.space.low))

    def features(self, runs: Sequence[Run]) -> Array:
        """Of runs that are read."""
        return self._features[[self._rows[run] for run in runs]]

    def fit(self, kind: Kind, now: Targets, noise: Prior = NOISE_PRIOR) -> GaussianProcess:
        """A model of `now`, which is `kind(self.runs)`."""
        then = kind(self._early)
        theta, _ = self._tuning(then if len(then.runs) > 1 else now, noise)
        data = Data(self.features(now.runs), self.space.sources, now.y, now.noise)
        return GaussianProcess(data, theta)

    def _tuning(self, targets: Targets, noise: Prior = NOISE_PRIOR) -> tuple[Array, float]:
        """The hyperparameters for these targets, and the leave-one-out error with them."""
        table = np.column_stack([self.features(targets.runs), targets.y, targets.noise])
        return self._cache(_tuned, self.space, (table.round(9) + 0.0).tobytes(), len(table), noise)


def _tuned(space: Space, table: bytes, rows: int, noise: Prior) -> tuple[Array, float]:
    columns = np.frombuffer(table).reshape(rows, -1)
    data = Data(columns[:, :-2], space.sources, columns[:, -2], columns[:, -1])
    theta = tune(data, noise, weights(space))
    return theta, GaussianProcess(data, theta).leave_one_out_error


def _subset(runs: Sequence[Run], settled: Sequence[Estimates]) -> Sequence[Run]:
    if len(runs) <= BEST + LATEST + OTHERS:
        return runs
    columns = (map(estimates.get, runs) for estimates in settled)
    medians = np.array([[one.median if one else math.nan for one in c] for c in columns]).T
    rows = np.flatnonzero(~np.isnan(medians).any(axis=1) & [run.feasible for run in runs])
    if len(settled) == 1:
        best = rows[medians[rows, 0].argsort(kind="stable")[:BEST]]
    else:
        best = rows[on_front(medians[rows])[-BEST:]]
    stride = 2 ** math.ceil(math.log2(len(runs) / OTHERS))
    chosen = {*(runs[row] for row in best), *runs[-LATEST:], *runs[::stride]}
    return [run for run in runs if run in chosen]
