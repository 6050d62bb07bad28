"""How much a point is worth trying. Its log is the sum of `TERMS`.

A term is made from the surrogate once for each proposal. It is None where it does not apply, and
otherwise a function from candidates' points and features to a log factor for each.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.special import erfcx, log_ndtr

from lc_pruners.curves import Array
from lc_pruners.sampling.cost import LEAST, Spending, price_model, price_power
from lc_pruners.sampling.gp import GaussianProcess
from lc_pruners.sampling.guesses import near_a_guess
from lc_pruners.sampling.surrogate import Surrogate
from lc_pruners.sampling.targets import constraint, failures
from lc_pruners.sampling.transfer import good_in_history
from lc_pruners.study.dominance import Region, on_front

# Deviations are widened by this factor. More explores more, which pays in longer searches.
OPTIMISM = 1.5
# They are widened again by this power of one more than the runs spent in vain. So a search closes
# in while that pays, and screens ever more widely once it has stopped paying.
RESTLESS = 0.5
# After this many cheap trials in a row, one goes to the greatest expected improvement at any cost.
# Otherwise a search could screen for ever, and never use what it learned.
CHEAP_STREAK = 6
# That takes a model whose leave-one-out errors are under this share of the variance.
TRUSTED = 0.5
# Hypervolume counts up to this many deviations beyond the front's worst, or the median trial.
# With less, the front grows only from the end that was found first.
MARGIN = 0.5
# A squared step away from the best trial lowers the log acquisition by this much. The pull fades
# once there are more trials than the second figure.
PULL, PULL_FADES = 2.0, 4
# It is whole where a clear loser makes this share of a run, and absent where losers cost least.
DEAR = 0.24

Term = Callable[[Array, Array], Array]


def spread(surrogate: Surrogate) -> Term | None:
    """Until there is a model, a point is worth more the further each value is from those tried."""
    if surrogate.has_model or not surrogate.runs:
        return None
    tried = surrogate.features(surrogate.runs)

    def term(points: Array, x: Array) -> Array:
        return np.log(np.abs(x[:, None] - tried).min(axis=1) + 0.01).mean(axis=1)

    return term


def improvement_per_step(surrogate: Surrogate) -> Term | None:
    """Expected improvement (Jones et al. 1998) over expected cost (Snoek et al. 2012)."""
    if not surrogate.has_model or len(surrogate.forecasters) > 1:
        return None
    (model,), _ = _with_pending(surrogate)
    spending, incumbent = Spending.of(surrogate), _incumbent(surrogate)
    optimism = OPTIMISM * (1 + spending.in_vain) ** RESTLESS
    due = spending.streak and not spending.streak % CHEAP_STREAK
    if due and surrogate.models[0].leave_one_out_error < TRUSTED:
        spending, optimism = Spending(), 1.0

    def term(points: Array, x: Array) -> Array:
        mean, deviation = model.predict(x)
        gain = _log_improvement(mean, optimism * deviation, np.array([incumbent]))[:, 0]
        return gain - np.log(spending.share(mean - incumbent, deviation))

    return term


def hypervolume_improvement(surrogate: Surrogate) -> Term | None:
    """With several objectives, the expected gain in hypervolume (Emmerich et al. 2006)."""
    if not surrogate.has_model or len(surrogate.forecasters) == 1:
        return None
    models, pending = _with_pending(surrogate)
    feasible = surrogate.means[surrogate.usable]
    front = feasible[on_front(feasible)]
    limit = np.max([np.median(surrogate.means, axis=0), *front], axis=0) + MARGIN
    region = Region.left_by(np.r_[front, pending] if len(front) else front, limit)

    def gain(mean: Array, deviation: Array, levels: Array) -> Array:
        return np.exp(_log_improvement(mean, OPTIMISM * deviation, levels))

    return lambda _, x: np.log(
        region.measure([partial(gain, *model.predict(x)) for model in models]) + 1e-300
    )


def feasibility(surrogate: Surrogate) -> Term | None:
    """The chance to meet each constraint, not to fail, and to end within the budget.

    Each has a model of what must be under 0 (Gardner et al. 2014).
    """
    names = sorted({name for run in surrogate.runs for name in run.constraints})
    kinds = [partial(failures, surrogate.estimates[0]), *(partial(constraint, n) for n in names)]
    models = [surrogate.fit(k, now) for k in kinds if ((now := k(surrogate.runs)).y > 0).any()]
    if overrun := price_model(surrogate, of_the_rest=True):
        models.append(overrun)

    def term(points: Array, x: Array) -> Array:
        return np.sum([log_ndtr(-np.divide(*model.predict(x))) for model in models], axis=0)

    return term if models else None


def low_price(surrogate: Surrogate) -> Term | None:
    """Where whole runs differ in steps or seconds, the cheaper are preferred."""
    if not (surrogate.has_model and (model := price_model(surrogate))):
        return None
    power = price_power(surrogate.forecasters[0])
    return lambda _, x: -power * model.mean(x)


def near_the_best(surrogate: Surrogate) -> Term | None:
    """Where long shots are dear, the first trials change few things at a time.

    Not beside earlier studies, whose best is judged against trials that are far from it.
    """
    if not surrogate.has_model or len(surrogate.forecasters) > 1 or surrogate.earlier:
        return None
    best = surrogate.features(surrogate.known)[surrogate.means[:, 0].argmin()]
    dearness = min(1.0, (Spending.of(surrogate).least - LEAST) / (DEAR - LEAST))
    pull = PULL * dearness * min(1.0, PULL_FADES / len(surrogate.runs))
    return lambda _, x: -pull * ((x - best) ** 2).sum(axis=1)


TERMS = (
    spread,
    near_the_best,
    improvement_per_step,
    hypervolume_improvement,
    feasibility,
    low_price,
    near_a_guess,
    good_in_history,
)


def log_acquisition(surrogate: Surrogate) -> Callable[[Array], Array]:
    """A function of points."""
    terms = [term for make in TERMS if (term := make(surrogate))]

    def total(points: Array) -> Array:
        x = surrogate.space.features(points)
        return sum((term(points, x) for term in terms), np.zeros(len(points)))

    return total


def _incumbent(surrogate: Surrogate) -> float:
    """The best usable result. Until there is one, what is expected of the best usable trial."""
    usable, means = surrogate.usable, surrogate.means[:, 0]
    finished = usable & [run.status == "finished" for run in surrogate.known]
    if finished.any():
        return float(surrogate.targets[0].y[finished].min())
    return float(means[usable].min() if usable.any() else means.max())


def _with_pending(surrogate: Surrogate) -> tuple[list[GaussianProcess], Array]:
    """The models once running and failed trials have brought no gain, and those trials' targets.

    That sends the next trial elsewhere, as a constant liar does (Ginsbourger et al. 2010).
    """
    models, known = surrogate.models, set(surrogate.known)
    pending = [run for run in surrogate.runs if run.status == "running" or run not in known]
    if not pending:
        return models, np.zeros((0, len(models)))
    x = surrogate.features(pending)
    y = np.maximum(np.array([m.mean(x) for m in models]).T, surrogate.means.min(axis=0))
    return [model.fantasise(x, column) for model, column in zip(models, y.T, strict=True)], y


def _log_improvement(mean: Array, deviation: Array, levels: Array) -> Array:
    """Under each level, in columns, up to a constant. It holds in the tail (Ament et al. 2023)."""
    deviation = deviation[:, None]
    z = ((levels - mean[:, None]) / deviation).clip(-1e3, None)
    deviation, z = deviation * np.maximum(z / 20, 1), np.minimum(z, 20)
    return np.log(deviation) - z * z / 2 + np.log1p(z * (np.pi / 2) ** 0.5 * erfcx(-z / 2**0.5))
