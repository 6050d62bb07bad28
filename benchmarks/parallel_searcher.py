"""What it costs that Ray tells `OptunaSearch` a stopped trial's early value, and what repairs it.

    python benchmarks/parallel_searcher.py TABLES_FOLDER RESULTS_FOLDER

The real searcher proposes each trial, and the nearest untried run of a table is played. "proposed"
is the typical rank in the table, had they finished, of the trials in a search's second half.
"""

import argparse
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import optuna
from parallel_clock import mode_of, search
from parallel_scores import saved, score, show
from ray.tune.schedulers import FIFOScheduler
from ray.tune.search.optuna import OptunaSearch
from scipy.stats import rankdata

from lc_pruners import RolloutScheduler
from lc_pruners.bench.sampler import Configurations
from lc_pruners.bench.tables import load_tables

# What the searcher is told of a stopped trial. Given None, it marks the trial as pruned.
TELLINGS = {
    "early value": lambda result: result["score"],
    "pruned": lambda result: None,
    "forecast": lambda result: result["lc_pruners/forecast"],
}


class NearestToOptuna:
    def __init__(self, table, seed, scheduler, telling):
        self._known = Configurations(table.curves, complete=True)
        self._untried = np.random.default_rng(seed).permutation(len(table.curves)).tolist()
        self._optuna = OptunaSearch(self._known.space, "score", mode_of(table), seed=seed)
        self._scheduler, self._telling = scheduler, telling
        self.on_trial_result = self._optuna.on_trial_result

    def suggest(self, trial_id):
        wanted = self._optuna.suggest(trial_id)
        return self._untried.pop(self._known.distances(self._untried, wanted).argmin())

    def on_trial_complete(self, trial_id, result):
        if self._telling and (fields := self._scheduler._fields(trial_id))["lc_pruners/stopped"]:
            result = result | {"score": TELLINGS[self._telling](result | fields)}
        self._optuna.on_trial_complete(trial_id, result)


def play(table, telling, n_trials, seed):
    max_t = max(map(len, table.curves))
    scheduler = (
        RolloutScheduler(max_t=max_t, judge_by=table.judge_by) if telling else FIFOScheduler()
    )
    searcher = NearestToOptuna(table, seed, scheduler, telling)
    return search(table, scheduler, searcher, n_trials, 1, seed)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("tables", type=Path, help="a folder of curve tables, with its index.json")
    parser.add_argument("results", type=Path)
    parser.add_argument("--trials", type=int, default=60)
    parser.add_argument("--seeds", type=int, default=5)
    args = parser.parse_args()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    warnings.simplefilter("ignore")

    scores = []
    for table in load_tables([args.tables]):
        searches = {}
        for telling in ["", *TELLINGS] if table.tpe else []:
            cases = [(telling, args.trials, seed) for seed in range(args.seeds)]
            own = searches[telling] = [
                saved(args.results, ("optuna", table.name, *case), partial(play, table, *case))
                for case in cases
            ]
            late = [one["rows"][args.trials // 2 :] for one in own]
            proposed = np.exp(np.log(rankdata(table.losses))[late].mean())
            extra = {"told": telling or "(no stopping)", "proposed": proposed}
            scores.append(extra | score(table, own, searches[""]))
    show(scores, ["told"], ratios=["speed_up", "rank", "proposed"])


if __name__ == "__main__":
    main()
