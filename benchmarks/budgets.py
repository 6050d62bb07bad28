"""What `optimize` gains over the ordinary loop at equal seconds, and the memory that it holds.

python benchmarks/budgets.py seconds
python benchmarks/budgets.py memory
"""

import argparse
import resource
import time
import warnings

import numpy as np
import optuna
from joblib import Parallel, delayed

from lc_pruners import RolloutPruner, RolloutSampler, optimize
from lc_pruners.bench.race.data import friedman
from lc_pruners.bench.race.network import STEPS

# The ordinary loop runs this many times longer, to show what it needs for the same result.
REACH = 3


def network(trial, seed):
    """An MLP with Adam. A step is an epoch, so its cost follows the width and the batch size."""
    (x, y), rng = friedman(), np.random.default_rng(seed)
    width = trial.suggest_int("width", 8, 128, log=True)
    batch = trial.suggest_int("batch", 8, 256, log=True)
    rate = trial.suggest_float("rate", 1e-4, 0.3, log=True)
    forget = trial.suggest_float("forget", 0.02, 1, log=True)
    decay = trial.suggest_float("decay", 1e-4, 1, log=True)
    scale = trial.suggest_float("scale", 0.1, 4, log=True)
    shapes = (10, width), (width, width), (width, 1)
    layers = [np.float32(rng.normal(0, scale / n**0.5, (n, m))) for n, m in shapes]
    biases = np.zeros((2, width), np.float32)
    memory = [np.zeros((2, *w.shape), np.float32) for w in (*layers, biases)]

    def forward(inputs):
        first = np.maximum(inputs @ layers[0] + biases[0], 0)
        second = np.maximum(first @ layers[1] + biases[1], 0)
        return first, second, second @ layers[2]

    for step in range(STEPS):
        now = rate * (1 - step / STEPS)
        for rows in rng.integers(5000, size=(1024 // batch, batch)):
            first, second, out = forward(x[rows])
            error = (out - y[rows]) / batch
            back2 = error @ layers[2].T * (second > 0)
            back1 = back2 @ layers[1].T * (first > 0)
            slopes = x[rows].T @ back1, first.T @ back2, second.T @ error
            slopes += (np.stack([back1.sum(axis=0), back2.sum(axis=0)]),)
            for w, slope, (mean, square) in zip((*layers, biases), slopes, memory, strict=True):
                mean += forget * (slope + 1e-12 - mean)
                square += 0.02 * (slope * slope + 1e-16 - square)
                w -= now * (mean / np.sqrt(square) + decay * w)
        yield float(((forward(x[5000:])[2] - y[5000:]) ** 2).mean())


def search(loop, seconds, seed):
    """When each trial finished, with its log loss; and each trial's seconds a step."""
    warnings.simplefilter("ignore")
    optuna.logging.set_verbosity(optuna.logging.CRITICAL)
    study = optuna.create_study(sampler=RolloutSampler(seed=seed), pruner=RolloutPruner())
    friedman()
    began, finished, paces = time.monotonic(), [], {}

    def train(trial):
        for loss in network(trial, seed):
            paces.setdefault(trial.number, []).append(time.monotonic())
            yield loss
        finished.append((time.monotonic() - began, np.log(np.nan_to_num(loss, nan=1e9))))

    def objective(trial):
        for step, loss in enumerate(train(trial), 1):
            trial.report(loss, step)
            if step < STEPS and trial.should_prune():
                raise optuna.TrialPruned
        return loss

    if loop == "optimize":
        optimize(study, train, max_step=STEPS, timeout=seconds)
    else:
        study.optimize(objective, timeout=seconds)
    return finished, [np.diff(times).min() for times in paces.values() if len(times) > 2]


def best_by(finished, seconds):
    return min((loss for when, loss in finished if when <= seconds), default=0.0)


def race(seconds, seeds, processes):
    cases = [(*case, s) for s in seeds for case in (("optimize", seconds), ("", REACH * seconds))]
    found, paces = zip(*Parallel(processes)(delayed(search)(*case) for case in cases), strict=True)
    shifts = np.geomspace(1 / REACH, REACH, 9)
    own = np.array([best_by(finished, seconds) for finished in found[::2]])
    plain = np.array([[best_by(finished, seconds * s) for s in shifts] for finished in found[1::2]])
    draws = np.random.default_rng(0).integers(len(seeds), size=(1000, len(seeds)))
    draws[0] = np.arange(len(seeds))
    logs = [np.interp(-own[d].mean(), -plain[d].mean(axis=0), np.log(shifts)) for d in draws]
    print(
        "Speed-up {:.2f} ({:.2f} to {:.2f})".format(
            *np.exp([logs[0], *np.quantile(logs, [0.05, 0.95])])
        )
    )
    print(
        "A step takes {:.1f} to {:.1f} ms".format(
            *1e3 * np.quantile(np.concatenate(paces), [0.02, 0.98])
        )
    )


def memory():
    """The peak so far, as 1,000 trials each hold 50 MB."""

    def train(trial):
        x, model = trial.suggest_float("x", 0, 1), np.ones(50 * 2**20 // 8)
        for step in range(1, 11):
            yield x + model[0] / step

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study = optuna.create_study(sampler=optuna.samplers.RandomSampler(0), pruner=RolloutPruner())
    for count in (100, 400, 500):
        optimize(study, train, n_trials=count)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        print(f"{len(study.trials)} trials: {peak:.0f} MB")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("what", choices=["seconds", "memory"])
    parser.add_argument("--seconds", type=float, default=2)
    parser.add_argument("--seeds", type=int, default=40)
    parser.add_argument("--first-seed", type=int, default=2000)
    parser.add_argument("--processes", type=int, default=-1)
    args = parser.parse_args()
    if args.what == "memory":
        return memory()
    race(args.seconds, range(args.first_seed, args.first_seed + args.seeds), args.processes)


if __name__ == "__main__":
    main()
