"""Time to result with 1, 8 and 32 workers, beside Ray's own schedulers, on a simulated clock.

    python benchmarks/parallel.py TABLES_FOLDER RESULTS_FOLDER

Each search is saved in the results folder and is not run again.
"""

import argparse
from functools import partial
from itertools import product
from pathlib import Path

from parallel_clock import RandomOrder, search
from parallel_scores import saved, score, show
from ray.tune.schedulers import ASHAScheduler, FIFOScheduler, MedianStoppingRule

from lc_pruners import RolloutScheduler
from lc_pruners.bench.tables import load_tables


class CachedMedianRule(MedianStoppingRule):
    """Ray's rule and Ray's decisions, with each running mean worked out only once."""

    def __init__(self, **arguments):
        super().__init__(**arguments)
        self._means = {}

    def _running_mean(self, trial, time):
        if (trial, time) not in self._means:
            self._means[trial, time] = super()._running_mean(trial, time)
        return self._means[trial, time]


def asha(max_t, judge_by, grace=0.0, factor=4):
    grace_period = max(1, int(grace * max_t))
    return ASHAScheduler(max_t=max_t, grace_period=grace_period, reduction_factor=factor)


SCHEDULERS = {
    "asha": asha,
    "asha_grace5": partial(asha, grace=0.05),
    "asha_grace10": partial(asha, grace=0.1),
    "asha_grace20": partial(asha, grace=0.2),
    "asha3_grace10": partial(asha, grace=0.1, factor=3),
    "median_grace10": lambda max_t, judge_by: CachedMedianRule(
        time_attr="training_iteration", grace_period=max(1, max_t // 10)
    ),
    "rollout": RolloutScheduler,
}


def play(table, name, n_trials, workers, seed):
    max_t = max(map(len, table.curves))
    scheduler = SCHEDULERS[name](max_t=max_t, judge_by=table.judge_by) if name else FIFOScheduler()
    return search(table, scheduler, RandomOrder(table, seed), n_trials, workers, seed)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("tables", type=Path, help="a folder of curve tables, with its index.json")
    parser.add_argument("results", type=Path)
    parser.add_argument("--schedulers", nargs="+", choices=SCHEDULERS, default=list(SCHEDULERS))
    parser.add_argument("--workers", nargs="+", type=int, default=[1, 8, 32])
    parser.add_argument("--trials", type=int, default=100, help="at most 3/4 of a table's runs")
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--only", default="", help="only tables whose file name holds this")
    args = parser.parse_args()

    scores = []
    for workers, table in product(args.workers, load_tables([args.tables], only=args.only)):
        n_trials = min(args.trials, len(table.curves) * 3 // 4)
        searches = {}
        for name in ["", *args.schedulers]:
            cases = [(name, n_trials, workers, seed) for seed in range(args.seeds)]
            searches[name] = [
                saved(args.results, (table.name, *case), partial(play, table, *case))
                for case in cases
            ]
        for name in args.schedulers:
            labels = {"workers": workers, "scheduler": name}
            scores.append(labels | score(table, searches[name], searches[""]))
    show(scores, ["workers", "scheduler"])


if __name__ == "__main__":
    main()
