"""Checks a report's estimates against what then happened.

python benchmarks/reports.py another|steps|forecasts [TABLES...]
python benchmarks/reports.py importances|size
"""

import tempfile
import time
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import optuna
from common import parser_for, print_means, report_losses, seeds_of, silence
from fronts import features
from optuna.importance import get_param_importances
from optuna.pruners import MedianPruner, NopPruner
from optuna.samplers import TPESampler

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


def replayed(table, pruner, seed, count):
    """A search's curves as they were recorded, and the rows of the table that it drew."""
    order = np.random.default_rng(seed).permutation(len(table.curves)).tolist()
    sampler = RecordedSampler(Configurations(table.curves), order)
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
    loss = report_losses(trial, job(trial, 1000 * seed + trial.number))
    return loss if np.isfinite(loss) else np.inf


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
    print_means(rows, ["kind"], "chance", "found", "expected", "gained")
    print_means(rows, ["stop"], "more")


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
    print_means(rows, ["sampler", "method"], "first", "idle", "silent")
    rows = []
    for count, width, seed in product([10, 20, 40], [3, 10], range(10 * len(seeds))):
        table = np.random.default_rng([seeds.start, seed]).random((count, 1 + width))
        names = [f"x{j}" for j in range(width)]
        curves = [Curve(row[:1], dict(zip(names, row[1:], strict=True))) for row in table]
        named = bool(analyze(curves, direction="minimize").importances)
        rows.append({"trials": count, "parameters": width, "search": seed, "named": named})
    print("Pure noise")
    print_means(rows, ["trials", "parameters"], "named")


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
    print_means(rows, ["verdict"], "gained")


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
        print_means(rows, ["pruner"], *columns)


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
    every = another, importances, steps, forecasts, size
    checks = {check.__name__: check for check in every}
    parser = parser_for(__doc__, seeds=4, first_seed=300)
    parser.add_argument("check", choices=checks)
    parser.add_argument("tables", nargs="*")
    args = parser.parse_args()
    silence()
    checks[args.check](load_tables(args.tables), seeds_of(args))


if __name__ == "__main__":
    main()
