"""Checks a report's estimates against what then happened.

python benchmarks/reports.py another|steps|forecasts [TABLES...]
python benchmarks/reports.py importances|seconds|size
"""

import argparse
import tempfile
import time
import warnings
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import optuna
import pandas as pd
from fronts import features
from optuna.importance import get_param_importances
from optuna.pruners import MedianPruner, NopPruner
from optuna.samplers import RandomSampler, TPESampler
from sklearn.datasets import load_digits
from sklearn.neural_network import MLPClassifier

from lc_pruners import Curve, CurveSet, RolloutPruner, RolloutSampler, analyze, read_curves
from lc_pruners.advice.advice import Advice
from lc_pruners.analysis.prospects import trends_of
from lc_pruners.analysis.replay.sampler import Configurations, RecordedSampler
from lc_pruners.analysis.replay.search import Recording, play
from lc_pruners.analysis.trials import Trials
from lc_pruners.bench.race.jobs import factors
from lc_pruners.bench.tables import load_tables
from lc_pruners.study.saved import forecaster_of

PRUNERS = {"none": NopPruner, "median": MedianPruner, "ours": RolloutPruner}
SIZES = (10, 20, 40)


def trials_of(curves, direction="minimize"):
    return Trials(CurveSet(curves), direction)


def replayed(table, pruner, seed, count, guide=None):
    """A search's curves as they were recorded, and the rows of the table that it drew."""
    order = np.random.default_rng(seed).permutation(len(table.curves)).tolist()
    sampler = RecordedSampler(Configurations(table.curves, complete=bool(guide)), order, guide)
    recording = Recording(table.curves, table.direction, table.losses)
    search = play(recording, sampler, PRUNERS[pruner](), min(count, len(order)), seed=seed)
    sign, curves = 1 if table.direction == "minimize" else -1, []
    for attempt in search.attempts:
        whole, spent = table.curves[attempt.row], attempt.spent
        ending = {"status": "stopped"}
        if not attempt.stopped:
            ending = {"objective": sign * table.losses[attempt.row]}
        values, steps = whole.values[:spent], whole.steps[:spent]
        curves.append(Curve(values, whole.params, steps=steps, name=str(attempt.row), **ending))
    return curves


def train(job, seed, trial):
    for step, loss in enumerate(job(trial, 1000 * seed + trial.number)):
        trial.report(loss, step)
        if trial.should_prune():
            raise optuna.TrialPruned
    return loss if np.isfinite(loss) else np.inf


def summarise(rows, keys, *columns):
    """Means, with 90% intervals from resampling whole searches."""
    rng = np.random.default_rng(0)
    for key, group in pd.DataFrame(rows).groupby(keys, sort=False):
        sums, sizes = group.groupby("search")[list(columns)].sum(), group.groupby("search").size()
        picks = rng.integers(len(sums), size=(2000, len(sums)))
        cells = []
        for name in columns:
            means = sums[name].to_numpy()[picks].sum(axis=1) / sizes.to_numpy()[picks].sum(axis=1)
            low, high = np.quantile(means, [0.05, 0.95])
            cells.append(f"{name} {group[name].mean():.1%} ({low:.1%} to {high:.1%})")
        print(*key, f"{len(sums)} searches, {len(group)} cases", *cells, sep=" | ", flush=True)


def another(tables, seeds):
    """What the model expects after n trials, beside what trials n to 2n found.

    Gains are shares of the way from the best of the n to their median, and at most all of it.
    """
    rows = []

    def check(kind, search, curves, direction="minimize"):
        losses = np.array([trial.loss for trial in trials_of(curves, direction)])
        for n in (n for n in SIZES if 2 * n <= len(curves)):
            if said := Advice.of_saved(curves[:n], forecaster_of(curves[:n], direction)).prospect():
                seen = losses[:n][np.isfinite(losses[:n])]
                gain, unit = seen.min() - losses[: 2 * n].min(), np.median(seen) - seen.min()
                shares = np.minimum(1, np.array([said.gain, gain]) / (unit or np.inf))
                case = {"chance": said.chance, "found": gain > 0, "stop": said.stop}
                case |= {"expected": shares[0], "gained": shares[1], "more": gain > said.min_gain}
                rows.append({"kind": kind, "search": f"{kind} {search}", **case})

    count = 2 * max(SIZES)
    for (index, table), seed in product(enumerate(tables), seeds[: max(1, len(seeds) // 2)]):
        curves = replayed(table, "none", 1000 * index + seed, count)
        check("tables, random, none", f"{index} {seed}", curves, table.direction)
    pairs = [(TPESampler, "median"), (RolloutSampler, "ours")]
    for job, (sampler, pruner), seed in product([factors, features], pairs, seeds):
        study = optuna.create_study(sampler=sampler(seed=seed), pruner=PRUNERS[pruner]())
        study.optimize(partial(train, job, seed), count)
        kind = f"live, {sampler.__name__}, {pruner}"
        check(kind, f"{job.__name__} {seed}", list(read_curves(study)))
    summarise(rows, ["kind"], "chance", "found", "expected", "gained")
    summarise(rows, ["stop"], "more")


def weighted(weights, trial, seed):
    """A curve whose end is a bowl in each parameter, times its weight, with some luck."""
    x = np.array([trial.suggest_float(f"x{j}", 0, 1) for j in range(len(weights))])
    end = weights @ (x - 0.3) ** 2 + np.random.default_rng(seed).normal(0, 0.05)
    yield from (end + 1 + 2 * np.exp(-np.arange(15) / 3)).tolist()


def importances(_, seeds):
    """The report's and Optuna's, after 40 pruned trials of an objective whose weights are known."""
    rows, pairs = [], [(TPESampler, "median"), (RolloutSampler, "ours")]
    for (sampler, pruner), seed in product(pairs, range(seeds.start, seeds.start + 6 * len(seeds))):
        weights = np.random.default_rng(seed).permutation([8, 4, 2, 0, 0, 0])
        study = optuna.create_study(sampler=sampler(seed=seed), pruner=PRUNERS[pruner]())
        study.optimize(partial(train, partial(weighted, weights), seed), 40)
        both = {"report": analyze(study).importances, "Optuna": get_param_importances(study)}
        for method, shares in both.items():
            shares = np.array([shares.get(f"x{j}", 0) for j in range(len(weights))])
            case = {"first": shares[weights.argmax()] > np.sort(shares)[-2]}
            case |= {"idle": shares[weights == 0].sum(), "silent": not shares.any()}
            rows.append({"sampler": sampler.__name__, "method": method, "search": seed, **case})
    summarise(rows, ["sampler", "method"], "first", "idle", "silent")
    rows = []
    for count, width, seed in product([10, 20, 40], [3, 10], range(10 * len(seeds))):
        table = np.random.default_rng([seeds.start, seed]).random((count, 1 + width))
        curves = [Curve(row[:1], dict(enumerate(row[1:]))) for row in table]
        named = bool(analyze(curves, direction="minimize").importances)
        rows.append({"trials": count, "parameters": width, "search": seed, "named": named})
    print("Pure noise")
    summarise(rows, ["trials", "parameters"], "named")


def steps(tables, seeds):
    """The verdict on the best of 30 runs cut at half their length, beside its second half."""
    rows = []
    for index, table in enumerate(tables):
        sign = 1 if table.direction == "minimize" else -1
        for seed in range(seeds.start, seeds.start + 5 * len(seeds)):
            runs = np.random.default_rng([index, seed]).permutation(len(table.curves))[:30]
            halves = [
                Curve(c.values[: (len(c) + 1) // 2], steps=c.steps[: (len(c) + 1) // 2], name=row)
                for row in runs
                for c in [table.curves[row]]
            ]
            trend = trends_of(trials_of(halves, table.direction))[0]
            losses = sign * table.curves[int(trend.trial)].values
            gained = losses[-1] < losses[(len(losses) - 1) // 2]
            rows.append({"verdict": trend.verdict, "search": index, "gained": gained})
    summarise(rows, ["verdict"], "gained")


def forecasts(tables, seeds):
    """The stopped trials' forecasts and savings, beside their whole runs."""
    stops, closest, searches = [], [], []
    for index, table in enumerate(tables):
        sign = 1 if table.direction == "minimize" else -1
        for pruner in PRUNERS:
            for seed in seeds[: max(1, len(seeds) // 2)]:
                curves = replayed(table, pruner, 1000 * index + seed, 40)
                found = analyze(curves, direction=table.direction)
                case, test = {"pruner": pruner, "search": f"{index} {seed}"}, found.checks.backtest
                searches += [case | {"held": k < test.held} for k in range(test.checked)]
                for place, stop in enumerate(s for s in found.stops if s.interval):
                    end = sign * table.losses[int(stop.trial)]
                    stops.append(case | {"held": stop.interval[0] <= end <= stop.interval[1]})
                    if place < 5:
                        won = sign * end < sign * found.best[0].value
                        closest.append(case | {"said": stop.chance, "won": won})
    for heading, rows, columns in [
        ("The page's own test, on finished trials", searches, ["held"]),
        ("Stopped trials", stops, ["held"]),
        ("The five closest", closest, ["said", "won"]),
    ]:
        print(heading)
        summarise(rows, ["pruner"], *columns)


def network(setup, trial, seed):
    """A network on digits, whose steps vary tenfold in time. `setup` is work before the first."""
    x, y = DIGITS
    for _ in range(setup):
        np.linalg.svd(x, full_matrices=False)
    model = MLPClassifier(
        trial.suggest_int("width", 8, 256, log=True),
        learning_rate_init=trial.suggest_float("rate", 1e-4, 1e-1, log=True),
        batch_size=trial.suggest_int("batch", 32, 256, log=True),
        random_state=seed,
    )
    for _ in range(20):
        model.partial_fit(x[:600] / 16, y[:600], classes=range(10))
        yield float(-np.log(model.predict_proba(x[-300:] / 16)[range(300), y[-300:]] + 1e-9).mean())


DIGITS = load_digits(return_X_y=True)


def seconds(_, seeds):
    """Each search is timed twice, on the same trials: with our pruner, and with none."""
    for label, setup in [("plain", 0), ("setup", 10)]:
        rows = []
        for seed in seeds:
            pruners, clocks = (RolloutPruner(), NopPruner()), [0.0, 0.0]
            studies = [optuna.create_study(sampler=RandomSampler(seed), pruner=p) for p in pruners]
            # They take turns, so that any other load falls on both.
            for turn in range(50):
                began = time.perf_counter()
                studies[turn % 2].optimize(partial(train, partial(network, setup), seed), 1)
                clocks[turn % 2] += time.perf_counter() - began
            found = analyze(studies[0])
            spent = found.spending
            plain = sum(t.seconds * (20 / t.steps - 1) for t in found.trials.stopped)
            rows.append([spent.seconds_spent, clocks[0], spent.seconds_saved, plain, clocks[1]])
        said, clock, saved, plain, unpruned = np.transpose(rows)
        print(label, f"| timed: {clock.mean():.2f} s, and unpruned {unpruned.mean():.2f} s")
        for name, ratios in {
            "spent": said / clock,
            "saved": saved / (unpruned - clock),
            "saved, by plain proportion": plain / (unpruned - clock),
        }.items():
            print(f"  {name}: {np.median(ratios):.2f} ({ratios.min():.2f} to {ratios.max():.2f})")


def size(*_):
    """Processor seconds to analyse a search and write its page. Four trials in five are stopped."""
    rng = np.random.default_rng(0)
    for count, length in [(100, 50), (100, 50), (1000, 50), (10000, 50), (100, 5000)]:
        curves = []
        for row in range(count):
            values = rng.random() + np.exp(-5 * np.arange(length) / length)
            params = dict(zip("abcde", rng.random(5).tolist(), strict=True))
            status, kept = ("stopped", length // 10) if row % 5 else ("finished", length)
            curves.append(Curve(values[:kept], params, status=status, seconds=kept + rng.random()))
        with tempfile.TemporaryDirectory() as folder:
            began, page = time.process_time(), Path(folder, "page.html")
            analyze(curves, direction="minimize").write_html(page)
            spent, megabytes = time.process_time() - began, page.stat().st_size / 1e6
        print(f"{count} trials of {length} reports: {spent:.1f} s, {megabytes:.1f} MB")


def main():
    every = another, importances, steps, forecasts, seconds, size
    checks = {check.__name__: check for check in every}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("check", choices=checks)
    parser.add_argument("tables", nargs="*")
    parser.add_argument("--seeds", type=int, default=4)
    parser.add_argument("--first-seed", type=int, default=100)
    args = parser.parse_args()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    warnings.simplefilter("ignore")
    seeds = range(args.first_seed, args.first_seed + args.seeds)
    checks[args.check](load_tables(args.tables), seeds)


if __name__ == "__main__":
    main()
