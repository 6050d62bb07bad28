"""The pruner's processor time for each decision, beside MedianPruner's, and its memory.

python benchmarks/decision_time.py

It replays `mlp_digits` in a study that is kept in memory. Workers take turns to report. Threads
share one pruner, and with processes each worker has its own, which must read the others' reports.
"""

import time
import tracemalloc
from itertools import count

import numpy as np
import optuna
import pandas as pd
from common import parser_for, seeds_of, silence

from lc_pruners import RolloutPruner
from lc_pruners.analysis.replay.simulator import simulate
from lc_pruners.bench.tables import load_tables

# The workers, and the pruners among them.
SETTINGS = {"1 worker": (1, 1), "32 threads": (32, 1), "32 processes": (32, 32)}
PRUNERS = optuna.pruners.MedianPruner, RolloutPruner
# Times are those of this many trials, at the start of a study and at its end.
WINDOW = 100


def run_trial(study, curve, rng, seconds):
    """Replay a run, slightly rescaled so that no two tie. It pauses after each report."""
    trial = study.ask()
    for name, value in curve.params.items():
        if isinstance(value, int | float):
            trial.suggest_float(name, value, value)
    values = (curve.values * rng.normal(1, 0.002)).tolist()
    for step, value in enumerate(values, 1):
        trial.report(value, step)
        began = time.process_time()
        stop = trial.should_prune()
        seconds.append(time.process_time() - began)
        if stop:
            study.tell(trial, state=optuna.trial.TrialState.PRUNED)
            return
        if step < len(values):
            yield True
    study.tell(trial, values[-1])


def search(curves, pruner, setting, n_trials, seed):
    """The study, and for each trial the seconds of its decisions."""
    n_workers, n_pruners = SETTINGS[setting]
    storage, rng = optuna.storages.InMemoryStorage(), np.random.default_rng(seed)
    studies = []
    for _ in range(n_pruners):
        parts = {"sampler": optuna.samplers.RandomSampler(seed), "pruner": pruner()}
        studies.append(
            optuna.create_study(storage=storage, study_name="timed", load_if_exists=True, **parts)
        )
    idle = studies * (n_workers // n_pruners)
    seconds = [[] for _ in range(n_trials)]

    def work(number):
        study = idle.pop()
        yield from run_trial(study, curves[rng.integers(len(curves))], rng, seconds[number])
        idle.append(study)

    simulate(map(work, count()), n_workers, rng.uniform(0.85, 1, n_trials).tolist())
    return studies[0], seconds


def milliseconds(trials):
    decisions = 1e3 * np.concatenate(trials)
    return {
        "ms a decision": decisions.mean(),
        "slowest 1%": np.quantile(decisions, 0.99),
        "ms a trial": decisions.sum() / len(trials),
    }


def bytes_per_report(study):
    """What a new pruner holds once it has read the whole study."""
    copy = optuna.create_study()
    copy.add_trials(study.trials)
    tracemalloc.start()
    pruner = RolloutPruner()
    pruner.explain(copy, 0)
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    return held / sum(len(trial.intermediate_values) for trial in study.trials)


def main():
    parser = parser_for(__doc__, seeds=1)
    parser.add_argument("--trials", type=int, default=1000)
    parser.add_argument("--settings", nargs="+", choices=SETTINGS, default=list(SETTINGS))
    args = parser.parse_args()
    silence()
    [table] = load_tables(only="mlp_digits")
    curves = [curve for curve in table.curves if np.isfinite(curve.values).all()]
    # Loading the networks is no part of a decision.
    search(curves, RolloutPruner, "1 worker", 5, 0)
    rows = {}
    for setting in args.settings:
        for pruner in PRUNERS:
            first, last = [], []
            for seed in seeds_of(args):
                study, seconds = search(curves, pruner, setting, args.trials, seed)
                first += seconds[:WINDOW]
                last += seconds[-WINDOW:]
            rows[setting, pruner.__name__, f"first {WINDOW} trials"] = milliseconds(first)
            rows[setting, pruner.__name__, f"last {WINDOW} trials"] = milliseconds(last)
    print(pd.DataFrame(rows).T.round(2).to_string())
    print(f"RolloutPruner holds {bytes_per_report(study):.0f} bytes a report.")


if __name__ == "__main__":
    main()
