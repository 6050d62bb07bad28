"""What earlier studies and a guess do for a whole search, on the public benchmarks.

An earlier study is 40 trials of Optuna's defaults on another task of the same benchmark. A good
guess is such a study's best trial, and a bad one is a random point.

python benchmarks/warm_start.py yahpo_data DPL --budget 5
"""

import logging
from functools import cache
from importlib import import_module
from pathlib import Path

import numpy as np
import optuna
from common import add_processes, parser_for, seeds_of, silence

from lc_pruners import RolloutPruner, RolloutSampler
from lc_pruners.analysis.replay.jobs import run_all
from lc_pruners.bench.race.conditions import Condition
from lc_pruners.bench.race.ordinary_loop import OrdinaryLoop
from lc_pruners.bench.race.scores import geometric_mean, regret
from lc_pruners.bench.race.search import Search
from lc_pruners.bench.race.sources import find_jobs

OLD_TRIALS = 40
# How many earlier studies each start draws on.
STARTS = {
    "cold": 0,
    "one study": 1,
    "five studies": 5,
    "misleading": 3,
    "good guess": 1,
    "five guesses": 5,
    "bad guess": 0,
}
# Regret is capped at this, which is also that of a search that finishes no trial.
WORST = 3.0


@cache
def jobs_in(sources):
    return {name: job for source in sources for name, job in find_jobs(source).items()}


@cache
def reference(job, task):
    return job.reference(task)


@cache
def earlier_study(job, task, misleading):
    """`task` is a place in `job.tasks`. A misleading study sought the worst."""

    def objective(trial):
        for step, loss in enumerate(job(trial, task), 1):
            trial.report(value := 1 / loss if misleading else loss, step)
            if step < job.steps and trial.should_prune():
                raise optuna.TrialPruned
        return value

    study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=task))
    study.optimize(objective, OLD_TRIALS)
    return study


def warm_search(job, seed, start, budget):
    places = np.random.default_rng(seed).permutation(len(job.tasks)).tolist()
    others = [place for place in places if job.tasks[place] != job.task(seed)][: STARTS[start]]
    history, guesses = [earlier_study(job, task, start == "misleading") for task in others], []
    if start == "bad guess":
        trial = optuna.create_study(sampler=optuna.samplers.RandomSampler(seed)).ask()
        next(job(trial, seed))
        guesses = [trial.params]
    elif "guess" in start:
        history, guesses = [], [old.best_params for old in history]
    sampler = RolloutSampler(seed=seed, history=history or None)
    search = Search(job, Condition(budget), seed)
    loop = OrdinaryLoop(search, sampler, RolloutPruner(max_step=job.steps))
    for guess in guesses:
        loop.study.enqueue_trial(guess)
    return search.run(loop)


def log_regrets(sources, name, seed, budget):
    """One for each start."""
    silence()
    logging.disable(logging.WARNING)
    job = jobs_in(sources)[name]
    losses = [warm_search(job, seed, start, budget).best() for start in STARTS]
    return np.log(regret(np.array(losses), *reference(job, job.task(seed))).clip(None, WORST))


def main() -> None:
    parser = parser_for(__doc__, seeds=34, first_seed=9000)
    parser.add_argument("sources", nargs="+")
    parser.add_argument("--budget", type=int, default=5, help="in full runs")
    add_processes(parser)
    args = parser.parse_args()

    sources, seeds = tuple(args.sources), seeds_of(args)
    names = list(jobs_in(sources))
    calls = [(sources, name, seed, args.budget) for name in names for seed in seeds]
    # Workers import it by name, so that each keeps the earlier studies that it has run.
    function = import_module(Path(__file__).stem).log_regrets
    results = run_all(function, calls, args.processes, "Racing")
    logs = np.reshape(results, (len(names), len(seeds), -1))
    ratios = logs - logs[..., :1]
    print("Regret over that of a cold start, with its 90% interval")
    for name, own in {**dict(zip(names, ratios, strict=True)), "all": ratios.mean(axis=0)}.items():
        print(name)
        for start, (mean, low, high) in list(zip(STARTS, geometric_mean(own).T, strict=True))[1:]:
            print(f"  {start:14}{mean:.2f} ({low:.2f} to {high:.2f})")


if __name__ == "__main__":
    main()
