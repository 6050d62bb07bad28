"""Real training under Optuna's default sampler, with each pruner in turn.

    python benchmarks/live.py RESULTS_FOLDER

Studies are saved as they end and are not run again. `live_report.py` prints the tables.
"""

import argparse
import json
import time
from itertools import product
from pathlib import Path

import optuna
import torch
from live_jobs import JOBS
from optuna import pruners

from lc_pruners import RolloutPruner

FORMAT = 1
PRUNERS = {
    "none": lambda steps: pruners.NopPruner(),
    "median": lambda steps: pruners.MedianPruner(),
    "hyperband": lambda steps: pruners.HyperbandPruner(max_resource=steps),
    "halving": lambda steps: pruners.SuccessiveHalvingPruner(),
    "rollout": lambda steps: RolloutPruner(),
}


def search(job, pruner, seed, n_trials):
    """Yields a record for each trial. Its seconds are CPU time, sampling and pruning included."""
    train, steps = JOBS[job]
    study = optuna.create_study(
        # Hyperband draws its brackets from the name.
        study_name=f"{job}-{seed}",
        sampler=optuna.samplers.TPESampler(seed=seed),
        pruner=PRUNERS[pruner](steps),
    )
    for number in range(n_trials):
        start, deciding, curve = time.process_time(), 0.0, []
        trial = study.ask()
        for step, loss in enumerate(train(trial, 1000 * seed + number, steps)):
            curve.append(loss)
            trial.report(loss, step)
            asked = time.process_time()
            # No pruner gets to throw away a result that is already paid for.
            stop = step < steps - 1 and trial.should_prune()
            deciding += time.process_time() - asked
            if stop:
                ended = study.tell(trial, state=optuna.trial.TrialState.PRUNED)
                break
        else:
            ended = study.tell(trial, loss)
        yield {
            "value": None if stop else ended.value,
            "curve": curve,
            "params": ended.params,
            "seconds": time.process_time() - start,
            "deciding": deciding,
        }


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--jobs", nargs="+", choices=JOBS, default=list(JOBS))
    parser.add_argument("--pruners", nargs="+", choices=PRUNERS, default=list(PRUNERS))
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--trials", type=int, default=60)
    args = parser.parse_args()
    args.folder.mkdir(parents=True, exist_ok=True)
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    torch.set_num_threads(1)
    for job in args.jobs:
        # The first trial in a process loads data and libraries.
        next(search(job, "none", 0, 1))
    for seed, job in product(range(args.seeds), args.jobs):
        paths = {p: args.folder / f"{job}-{p}-{seed}-{args.trials}.json" for p in args.pruners}
        missing = [pruner for pruner, path in paths.items() if not path.exists()]
        # The studies take turns, a trial at a time, so that a busy machine slows them all alike.
        turns = list(zip(*(search(job, p, seed, args.trials) for p in missing), strict=True))
        for pruner, trials in zip(missing, zip(*turns, strict=True), strict=True):
            study = {"format": FORMAT, "job": job, "pruner": pruner, "seed": seed, "trials": trials}
            paths[pruner].write_text(json.dumps(study))
            print(f"{paths[pruner].stem}: {sum(t['seconds'] for t in trials):.1f} s", flush=True)


if __name__ == "__main__":
    main()
