"""Races searches with two objectives on real training jobs, by hypervolume.

    python benchmarks/fronts.py RESULTS_FOLDER

Studies are saved as they end and are not run again, so empty the folder after a change.
"""

import json
import time
from functools import cache
from itertools import product
from pathlib import Path

import numpy as np
import optuna
import pandas as pd
from common import add_processes, draws, parser_for, seeds_of, silence, with_interval
from optuna import pruners, samplers

from lc_pruners import RolloutPruner, RolloutSampler, optimize
from lc_pruners.analysis.replay.jobs import run_all
from lc_pruners.bench.race.jobs import factors
from lc_pruners.bench.race.network import STEPS
from lc_pruners.study.dominance import Region, on_front

FORMAT = 1
# Random searches run TRIALS trials. Our sampler gets BUDGET full runs, and peers REACH times more.
TRIALS, BUDGET, REACH = 100, 20, 4


@cache
def ripples():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(900, 4))
    y = np.sin(2 * x[:, 0]) * x[:, 1] + np.cos(x[:, 2]) + rng.normal(0, 0.1, 900)
    return x.astype(np.float32), y.astype(np.float32)


def features(trial, seed):
    """Regression on random Fourier features, by momentum SGD with a rate that decays to zero."""
    (x, y), rng = ripples(), np.random.default_rng(seed)
    count = trial.suggest_int("features", 8, 200, log=True)
    widths = [trial.suggest_float(f"width_{i}", 0.02, 8, log=True) for i in range(4)]
    rate = trial.suggest_float("rate", 1e-2, 30, log=True)
    friction = trial.suggest_float("friction", 0.02, 1, log=True)
    decay = trial.suggest_float("decay", 1e-7, 1e-1, log=True)
    batch = trial.suggest_int("batch", 4, 64, log=True)
    angles = x @ np.float32(rng.normal(size=(count, 4)) * widths).T
    basis = np.cos(angles + np.float32(rng.uniform(0, 7, count))) * (2 / count) ** 0.5
    weights, speed = np.zeros((2, count), np.float32)
    for step in range(STEPS):
        for rows in rng.integers(600, size=(8, batch)):
            inputs = basis[rows]
            speed += (inputs @ weights - y[rows]) @ inputs / batch + decay * weights
            weights -= rate * friction * (1 - step / STEPS) * speed
            speed *= 1 - friction
        yield float(((basis[600:] @ weights - y[600:]) ** 2).mean())


def size(trial, seed):
    """Matrix completion: its loss against its number of weights."""
    for loss in factors(trial, seed):
        yield loss, 110 * trial.params["rank"]


def latency(trial, seed):
    """Regression on random features: its loss against the measured microseconds to predict."""
    x = ripples()[0][:300]
    for loss in features(trial, seed):
        weights, times = np.ones((4, trial.params["features"]), np.float32), []
        for _ in range(3):
            began = time.perf_counter()
            np.cos(x @ weights) @ weights[0]
            times.append(time.perf_counter() - began)
        yield loss, 1e6 * min(times)


def tasks(trial, seed):
    """Two curves: one small network learns two targets, which compete for its units."""
    (x, y), rng = ripples(), np.random.default_rng(seed)
    y = np.column_stack([y, np.abs(x[:, 3]) * np.tanh(x[:, 1]) + np.sin(2 * x[:, 2])])
    share = trial.suggest_float("share", 0.02, 0.98)
    rate = trial.suggest_float("rate", 1e-3, 1, log=True)
    friction = trial.suggest_float("friction", 0.02, 1, log=True)
    decay = trial.suggest_float("decay", 1e-5, 1e-1, log=True)
    scale = trial.suggest_float("scale", 0.05, 4, log=True)
    batch = trial.suggest_int("batch", 4, 64, log=True)
    x = np.column_stack([x, np.ones(len(x))])
    weights, mean, square = rng.normal(0, scale / 2, (7, 8)), 0, 0
    for step in range(STEPS):
        for rows in rng.integers(600, size=(8, batch)):
            hidden = np.tanh(x[rows] @ weights[:5])
            error = (hidden @ weights[5:].T - y[rows]) * [share, 1 - share] / batch
            back = error @ weights[5:] * (1 - hidden**2)
            slope = np.vstack([x[rows].T @ back, error.T @ hidden]) + decay * weights
            mean, square = mean + friction * (slope - mean), 0.95 * square + 0.05 * slope**2
            weights -= rate * (1 - step / STEPS) * mean / (np.sqrt(square) + 1e-8)
        yield ((np.tanh(x[600:] @ weights[:5]) @ weights[5:].T - y[600:]) ** 2).mean(axis=0)


JOBS = {job.__name__: job for job in (size, latency, tasks)}
OURS, LONG = "RolloutSampler + RolloutPruner", {"n_trials": REACH * BUDGET}
# Each one's sampler, pruner and budget.
ENTRANTS = {
    "random": (samplers.RandomSampler, pruners.NopPruner, {"n_trials": TRIALS}),
    "random + RolloutPruner": (samplers.RandomSampler, RolloutPruner, {"n_trials": TRIALS}),
    "TPE": (samplers.TPESampler, pruners.NopPruner, LONG),
    "NSGA-II": (samplers.NSGAIISampler, pruners.NopPruner, LONG),
    OURS: (RolloutSampler, RolloutPruner, {"budget_steps": BUDGET * STEPS}),
}


def search(name, entrant, seed):
    """The full runs spent; and for each finished trial, those spent by then, and its values."""
    silence()
    sampler, pruner, budget = ENTRANTS[entrant]
    study = optuna.create_study(
        directions=["minimize"] * 2, sampler=sampler(seed=seed), pruner=pruner()
    )
    record = {"spent": 0.0, "finished": []}

    def counted(trial):
        for values in JOBS[name](trial, seed):
            record["spent"] += 1 / STEPS
            yield values
        record["finished"].append([record["spent"], *np.nan_to_num(values, nan=1e300).tolist()])

    optimize(study, counted, max_step=STEPS, **budget)
    return record


def saved(folder, *case):
    path = folder / f"v{FORMAT}-{'-'.join(map(str, case))}.json"
    if not path.exists():
        path.write_text(json.dumps(search(*case)))
    return json.loads(path.read_text())


def volume(record, scale, until=np.inf):
    """Hypervolume, with each objective scaled from its best, 0, to its random median, 1."""
    table, (best, middle) = np.reshape(record["finished"], (-1, 3)), scale
    points = (table[table[:, 0] <= until + 1e-6, 1:].clip(best, middle) - best) / (middle - best)
    return 1 - Region.left_by(points, np.ones(2)).measure([lambda levels: levels] * 2)


def kept(whole, pruned, scale):
    """The shares of an unpruned search's front, and of its hypervolume, that still finished.

    Trials are matched by their first objective, since a latency differs from run to run.
    """
    table = np.array(whole["finished"])
    survived = np.isin(table[:, 1], np.array(pruned["finished"])[:, 1])
    share = volume({"finished": table[survived]}, scale) / volume(whole, scale)
    return survived[on_front(table[:, 1:])].mean(), share


def figures(records, picks):
    """For one job: each figure, for each draw of seeds."""
    random = np.concatenate([r["finished"] for r in records["random"]])[:, 1:]
    every = np.concatenate([r["finished"] for some in records.values() for r in some])[:, 1:]
    scale = every.min(axis=0), np.median(random, axis=0)

    def mean(entrant, measure):
        return np.array([measure(record) for record in records[entrant]])[picks].mean(axis=1)

    def final(entrant):
        return mean(entrant, lambda record: volume(record, scale))

    runs = np.geomspace(BUDGET / REACH, BUDGET * REACH, 9)
    peers = [mean(p, lambda r: [volume(r, scale, n) for n in runs]) for p in ("TPE", "NSGA-II")]
    curves = np.maximum(*peers) + 1e-9 * runs
    needed = [np.interp(*pair, np.log(runs)) for pair in zip(final(OURS), curves, strict=True)]
    pairs = zip(records["random"], records["random + RolloutPruner"], strict=True)
    members, volumes = np.array([kept(*pair, scale) for pair in pairs])[picks].mean(axis=1).T
    return {
        "front kept": members,
        "hypervolume kept": volumes,
        "steps spent": mean("random + RolloutPruner", lambda record: record["spent"]) / TRIALS,
        "speed-up": np.exp(needed) / BUDGET,
    }


def main():
    parser = parser_for(__doc__, seeds=10, first_seed=3000)
    parser.add_argument("folder", type=Path)
    add_processes(parser)
    args = parser.parse_args()
    args.folder.mkdir(parents=True, exist_ok=True)
    seeds, rows = seeds_of(args), {}
    cases = [(args.folder, *case) for case in product(JOBS, ENTRANTS, seeds)]
    run_all(saved, cases, args.processes, "Racing")
    for name in JOBS:
        records = {e: [saved(args.folder, name, e, seed) for seed in seeds] for e in ENTRANTS}
        samples = figures(records, draws(len(seeds)))
        rows[name] = {label: with_interval(own, ".3f") for label, own in samples.items()}
    print(pd.DataFrame(rows).T.to_string())


if __name__ == "__main__":
    main()
