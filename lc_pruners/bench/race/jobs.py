"""The live jobs that ship: real training in NumPy, at a hundredth of a second or two a run.

Each is deterministic given its parameters and the seed, which draws the first weights and the
batches. A run that diverges yields NaN or infinity.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import numpy as np
from optuna.trial import BaseTrial

from lc_pruners.bench.race import data, network
from lc_pruners.bench.race.job import Job
from lc_pruners.bench.race.network import STEPS, train


class LiveJob(Job):
    steps = STEPS
    files = (Path(__file__), Path(data.__file__), Path(network.__file__))

    def __init__(self, generator: Callable[[BaseTrial, int], Iterator[float]]) -> None:
        self.generator = generator

    def __call__(self, trial: BaseTrial, seed: int) -> Iterator[float]:
        losses = self.generator(trial, seed)
        # Step by step, as NumPy's setting would otherwise hold for the caller between steps.
        while True:
            with np.errstate(all="ignore"):
                loss = next(losses, None)
            if loss is None:
                return
            yield loss


def factors(trial: BaseTrial, seed: int) -> Iterator[float]:
    """Matrix completion by gradient descent, which may sit on a plateau or overfit."""
    (matrix, seen), rng = data.ratings(), np.random.default_rng(seed)
    rank = trial.suggest_int("rank", 1, 24, log=True)
    weights = rng.normal(0, trial.suggest_float("init", 1e-3, 1, log=True), (110, rank))
    penalty = trial.suggest_float("penalty", 1e-3, 10, log=True)
    dropout = trial.suggest_float("dropout", 0, 0.8)
    adaptive = _choose(trial, "optimiser", ["momentum", "rmsprop"]) == "rmsprop"
    rate = trial.suggest_float("rate", 1e-4, 0.5, log=True)
    forget = trial.suggest_float("forget" if adaptive else "friction", 0.02, 1, log=True)
    schedule = network.SCHEDULES[_choose(trial, "schedule", ["constant", "cosine"])]
    memory = np.zeros_like(weights)
    for now in rate * schedule(np.arange(STEPS) / STEPS):
        for kept in rng.random((3, *seen.shape)) > dropout:
            rows, columns = weights[:60], weights[60:]
            error = (rows @ columns.T - matrix) * (seen & kept)
            slope = np.vstack([error @ columns, error.T @ rows]) + penalty * weights
            if adaptive:
                memory += forget * (slope**2 - memory)
                weights -= now * slope / (np.sqrt(memory) + 1e-8)
            else:
                memory += slope - forget * memory
                weights -= now * memory
        yield float(((weights[:60] @ weights[60:].T - matrix)[~seen] ** 2).mean())


def off_centre(trial: BaseTrial, seed: int) -> Iterator[float]:
    """Badly centred ranges: most parameters are best near one end."""
    yield from train(
        data.friedman(),
        seed,
        widths=[trial.suggest_int("units", 2, 48, log=True)] * trial.suggest_int("layers", 1, 2),
        rate=trial.suggest_float("rate", 1e-5, 0.06, log=True),
        gain=trial.suggest_float("gain", 0.2, 5, log=True),
        batch=trial.suggest_int("batch", 4, 96, log=True),
        momentum=trial.suggest_float("momentum", 0, 0.95),
        decay=trial.suggest_float("decay", 0.01, 10, log=True),
        noise=trial.suggest_float("noise", 0, 0.8),
        schedule="cosine",
    )


def dead_zones(trial: BaseTrial, seed: int) -> Iterator[float]:
    """A deep network under momentum SGD, where most configurations never learn, or diverge."""
    yield from train(
        data.arm(),
        seed,
        widths=[trial.suggest_int("units", 4, 48, log=True)] * trial.suggest_int("layers", 2, 4),
        activation=_choose(trial, "activation", ["relu", "tanh", "sigmoid"]),
        rate=trial.suggest_float("rate", 1e-7, 100, log=True),
        gain=trial.suggest_float("gain", 0.02, 10, log=True),
        batch=trial.suggest_int("batch", 8, 64, log=True),
        momentum=1 - trial.suggest_float("friction", 1e-3, 1, log=True),
        decay=trial.suggest_float("decay", 1e-6, 10, log=True),
        optimiser="momentum",
    )


def late_winners(trial: BaseTrial, seed: int) -> Iterator[float]:
    """The best rates are so high that their runs trail until the rate decays, in the last third."""
    yield from train(
        data.friedman(),
        seed,
        widths=[trial.suggest_int("units", 24, 48, log=True)] * 2,
        activation=_choose(trial, "activation", ["relu", "abs", "softsign"]),
        rate=trial.suggest_float("rate", 3e-3, 0.3, log=True),
        gain=trial.suggest_float("gain", 0.1, 2, log=True),
        batch=trial.suggest_int("batch", 48, 96, log=True),
        momentum=trial.suggest_float("momentum", 0, 0.8),
        decay=trial.suggest_float("decay", 0.01, 1, log=True),
        loss="absolute",
        schedule="cooldown",
    )


def pipeline(trial: BaseTrial, seed: int) -> Iterator[float]:
    """Cleaning, architecture and optimiser at once: 38 categories, and conditional parameters."""
    imputer, scaler = (
        _choose(trial, "imputer", data.IMPUTERS),
        _choose(trial, "scaler", data.SCALERS),
    )
    x, y = data.untidy(imputer, scaler, selector := _choose(trial, "selector", data.SELECTORS))
    if selector != "none":
        x = x[:, : trial.suggest_int("columns", 3, 11)]
    widths, activation = [], "relu"
    if (shape := _choose(trial, "shape", ["linear", "shallow", "funnel", "deep"])) != "linear":
        units = trial.suggest_int("units", 4, 48, log=True)
        widths = {"shallow": [units], "funnel": [units, units // 2], "deep": [units] * 3}[shape]
        activation = _choose(trial, "activation", network.ACTIVATIONS)
    optimiser = _choose(trial, "optimiser", network.OPTIMISERS)
    if optimiser in ("sgd", "momentum"):
        rate = trial.suggest_float("plain_rate", 3e-3, 1, log=True)
    else:
        rate = trial.suggest_float("adaptive_rate", 3e-4, 0.1, log=True)
    yield from train(
        (x, y),
        seed,
        widths=widths,
        activation=activation,
        optimiser=optimiser,
        rate=rate,
        momentum=0 if optimiser in ("sgd", "rmsprop") else trial.suggest_float("momentum", 0, 0.98),
        loss=_choose(trial, "loss", network.LOSSES),
        schedule=_choose(trial, "schedule", network.SCHEDULES),
    )


def _choose(trial: BaseTrial, name: str, choices: Iterable[str]) -> str:
    return trial.suggest_categorical(name, list(choices))


JOBS = {
    job.__name__: LiveJob(job) for job in (factors, off_centre, dead_zones, late_winners, pipeline)
}
