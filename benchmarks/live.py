"""Races whole searches on real training jobs, under one budget of steps.

    python benchmarks/live.py RESULTS_FOLDER --plot race.png

Studies are saved as they end and are not run again, so empty the folder after a change.
"""

import argparse
import json
import warnings
from functools import partial
from itertools import count, product
from pathlib import Path

import numpy as np
import optuna
import pandas as pd
import quick_jobs
from joblib import Parallel, delayed
from matplotlib.figure import Figure
from optuna import pruners, samplers

from lc_pruners import RolloutPruner, RolloutSampler
from lc_pruners.analysis.replay.simulator import simulate

FORMAT = 2
# In full runs. A test function, which reports nothing, gets more.
BUDGET, FUNCTION_BUDGET = 20, 80
BASELINE = "TPE + Median"


def asha_cqr(seed, steps, told):
    from asha_cqr import AshaCqr

    return (both := AshaCqr(seed, steps)), both


# With several workers, a pruner is `told` the last step, as no trial has finished to show it.
ENTRANTS = {
    "RolloutSampler + RolloutPruner": lambda seed, steps, told: (
        RolloutSampler(seed=seed),
        RolloutPruner(max_step=told),
    ),
    "TPE + RolloutPruner": lambda seed, steps, told: (
        samplers.TPESampler(seed=seed),
        RolloutPruner(max_step=told),
    ),
    BASELINE: lambda seed, steps, told: (samplers.TPESampler(seed=seed), pruners.MedianPruner()),
    "TPE + Hyperband": lambda seed, steps, told: (
        samplers.TPESampler(seed=seed),
        pruners.HyperbandPruner(1, steps),
    ),
    "GP": lambda seed, steps, told: (samplers.GPSampler(seed=seed), pruners.NopPruner()),
    "ASHACQR": asha_cqr,
}
JOBS = [*quick_jobs.JOBS, "mlp", *quick_jobs.FUNCTIONS]


def job_of(name):
    """The generator, the steps of a full run, and the budget in runs."""
    if name in quick_jobs.FUNCTIONS:
        return quick_jobs.FUNCTIONS[name], 1, FUNCTION_BUDGET
    if name in quick_jobs.JOBS:
        return quick_jobs.JOBS[name], quick_jobs.STEPS, BUDGET
    import torch_job

    return torch_job.mlp, torch_job.STEPS, BUDGET


class BudgetSpent(Exception):
    pass


def search(name, entrant, workers, seed):
    """The best log loss after each full run's worth of steps; None until a trial has finished."""
    warnings.simplefilter("ignore")
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    job, steps, budget = job_of(name)
    sampler, pruner = ENTRANTS[entrant](seed, steps, steps if workers > 1 else None)
    # Hyperband draws its brackets from the name.
    study = optuna.create_study(study_name=f"study-{seed}", sampler=sampler, pruner=pruner)
    spent, best = count(1), [None] * budget

    def run():
        trial = study.ask()
        for step, loss in enumerate(job(trial, seed), 1):
            if (now := next(spent)) > budget * steps:
                raise BudgetSpent
            if step < steps:
                trial.report(loss, step)
                if trial.should_prune():
                    study.tell(trial, state=optuna.trial.TrialState.PRUNED)
                    return
                yield True
        study.tell(trial, loss)
        for i in range((now - 1) // steps, budget) if np.isfinite(loss) else ():
            best[i] = min(np.log(loss), np.inf if best[i] is None else best[i])

    paces = np.random.default_rng(seed).lognormal(0, 0.2, 2 * budget * steps)
    try:
        simulate((run() for _ in count()), workers, paces)
    except BudgetSpent:
        return best


def saved(folder, *case):
    path = folder / f"v{FORMAT}-{'-'.join(map(str, case))}.json"
    if not path.exists():
        path.write_text(json.dumps(search(*case)))


def load(folder, name, entrant, workers):
    """By seed, from all the studies in the folder."""
    paths = folder.glob(f"v{FORMAT}-{name}-{entrant}-{workers}-*.json")
    return {
        int(p.stem.rpartition("-")[2]): np.array(json.loads(p.read_text()), float) for p in paths
    }


def interval(table):
    """The mean of the rows, and its 90% bootstrap interval."""
    draws = np.random.default_rng(0).integers(len(table), size=(1000, len(table)))
    return table.mean(axis=0), *np.quantile(table[draws].mean(axis=1), [0.05, 0.95], axis=0)


def report(folder, plot):
    """Prints each entrant's final loss over the baseline's, on the seeds that both have."""
    cases = [case for case in product(JOBS, (1, 8)) if load(folder, case[0], BASELINE, case[1])]
    figure, cells = Figure(figsize=(13, 3 * ((len(cases) + 2) // 3)), layout="constrained"), {}
    for place, (name, workers) in enumerate(cases, 1):
        ax = figure.add_subplot((len(cases) + 2) // 3, 3, place, yscale="log")
        ax.set(
            title=(title := f"{name}, {workers} worker{'s' * (workers > 1)}"),
            xlabel="budget, in full runs",
            ylabel="best loss",
        )
        base = load(folder, name, BASELINE, workers)
        for colour, entrant in enumerate(ENTRANTS):
            if own := {k: v for k, v in load(folder, name, entrant, workers).items() if k in base}:
                ratios = np.exp(interval(np.array([own[k][-1] - base[k][-1] for k in own])))
                cells.setdefault(title, {})[entrant] = "{:.2f} ({:.2f} to {:.2f}), ".format(
                    *ratios
                ) + str(len(own))
                mean, low, high = np.exp(interval(np.array(list(own.values()))))
                runs = np.arange(1, len(mean) + 1)
                shown = runs > len(runs) / 5
                ax.plot(
                    runs[shown],
                    mean[shown],
                    f"C{colour}",
                    label=entrant,
                    lw=1 + 1.5 * (colour == 0),
                )
                ax.fill_between(
                    runs[shown], low[shown], high[shown], color=f"C{colour}", alpha=0.12, lw=0
                )
    print(pd.DataFrame(cells).T.drop(columns=BASELINE).fillna("").to_string())
    if plot:
        figure.legend(
            *figure.axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=6
        )
        figure.savefig(plot, dpi=80)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--jobs", nargs="+", choices=JOBS, default=JOBS)
    parser.add_argument("--entrants", nargs="+", choices=ENTRANTS, default=list(ENTRANTS))
    parser.add_argument("--workers", nargs="+", type=int, choices=[1, 8], default=[1, 8])
    parser.add_argument("--seeds", type=int, default=16)
    parser.add_argument("--first-seed", type=int, default=2000)
    parser.add_argument("--processes", type=int, default=-1)
    parser.add_argument("--plot", type=Path)
    args = parser.parse_args()
    args.folder.mkdir(parents=True, exist_ok=True)
    seeds = range(args.first_seed, args.first_seed + args.seeds)
    cases = [
        (name, entrant, workers, seed)
        for seed, name, entrant, workers in product(seeds, args.jobs, args.entrants, args.workers)
        # With no reports, only the samplers differ.
        if name not in quick_jobs.FUNCTIONS
        or (workers == 1 and entrant in (*list(ENTRANTS)[:1], BASELINE, "GP"))
    ]
    Parallel(args.processes)(delayed(partial(saved, args.folder))(*case) for case in cases)
    report(args.folder, args.plot)


if __name__ == "__main__":
    main()
