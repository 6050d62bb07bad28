"""The tables for the studies that `live.py` saved.

    python benchmarks/live_report.py RESULTS_FOLDER

Intervals are 95% bootstrap intervals over seeds, paired: all pruners get the same draws.
"""

import argparse
import json
from collections import defaultdict
from pathlib import Path

import numpy as np

PEER = "median"
DRAWS = 4000


class Searches:
    """One pruner's studies of one job, as arrays of (seeds, trials) that accumulate by trial."""

    def __init__(self, studies, n_trials):
        def column(read):
            return np.array([[read(t) for t in trials[:n_trials]] for trials in studies], float)

        self.best = np.fmin.accumulate(column(lambda trial: trial["value"]), axis=1)
        self.steps = column(lambda trial: len(trial["curve"])).cumsum(axis=1)
        self.seconds = column(lambda trial: trial["seconds"]).cumsum(axis=1)
        self.deciding = column(lambda trial: trial["deciding"]).cumsum(axis=1)

    def cost_to_reach(self, targets, cost, draws):
        """For each draw of seeds, the budget at which their mean best value reaches its target."""
        budgets = np.unique(cost)
        # A study that has spent less than the budget in all keeps its final value.
        done = np.array([np.searchsorted(row, budgets, side="right") for row in cost])
        best = np.take_along_axis(np.insert(self.best, 0, np.nan, axis=1), done, axis=1)
        reached = draws @ np.nan_to_num(best, nan=1e100) <= targets[:, None] + 1e-12
        return np.where(reached.any(axis=1), budgets[reached.argmax(axis=1)], np.inf)


def interval(estimates, style):
    """The first estimate is that of the seeds as they are; the rest are bootstrap draws."""
    low, high = np.quantile(estimates[1:], [0.025, 0.975], method="nearest")
    texts = ["never" if x == np.inf else format(x, style) for x in (estimates[0], low, high)]
    return "{} ({} to {})".format(*texts)


def table(by_pruner, n_trials):
    seeds = sorted(set.intersection(*map(set, by_pruner.values())))
    searches = {p: Searches([s[seed] for seed in seeds], n_trials) for p, s in by_pruner.items()}
    n, peer = len(seeds), searches[PEER]
    # Each row weighs the seeds.
    draws = np.vstack([np.ones(n), np.random.default_rng(0).multinomial(n, [1 / n] * n, DRAWS)]) / n
    target = draws @ peer.best[:, -1]
    yield (
        f"| Pruner ({n} seeds) | Best loss | Against median | Steps | Seconds | Of which deciding "
        "| Steps to match | Seconds to match |"
    )
    yield "|---" * 8 + "|"
    for pruner, own in searches.items():
        cells = [
            pruner,
            f"{own.best[:, -1].mean():.4f}",
            interval(draws @ own.best[:, -1] / target - 1, "+.1%") if own is not peer else "",
            f"{own.steps[:, -1].mean():,.0f}",
            f"{own.seconds[:, -1].mean():.2f}",
            f"{own.deciding[:, -1].mean():.2f}",
        ]
        for cost, peer_cost in [(own.steps, peer.steps), (own.seconds, peer.seconds)]:
            share = own.cost_to_reach(target, cost, draws) / (draws @ peer_cost[:, -1])
            cells.append(interval(share, ".2f"))
        yield f"| {' | '.join(cells)} |"


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--trials", type=int, nargs="+", default=[60, 15], help="the first so many")
    args = parser.parse_args()
    studies = [json.loads(path.read_text()) for path in sorted(args.folder.glob("*.json"))]
    for n_trials in args.trials:
        jobs = defaultdict(lambda: defaultdict(dict))
        for study in studies:
            if len(study["trials"]) >= n_trials:
                jobs[study["job"]][study["pruner"]][study["seed"]] = study["trials"]
        for job, by_pruner in jobs.items():
            print(f"### {job}, {n_trials} trials", "", *table(by_pruner, n_trials), "", sep="\n")


if __name__ == "__main__":
    main()
