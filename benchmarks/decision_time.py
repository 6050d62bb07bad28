"""The pruner's time for each trial, and its memory, as a study grows; MedianPruner beside it.

python benchmarks/decision_time.py
"""

import time
import tracemalloc

import numpy as np
import optuna

from lc_pruners import RolloutPruner
from lc_pruners.bench.tables import load_tables

SIZES = [100, 1000, 5000]
# The time is the mean over this many trials before each size.
WINDOW = 100


def run_trial(study, curve, rng):
    """Replay a recorded run, slightly rescaled so that no two tie. Returns the pruner's seconds."""
    trial, seconds = study.ask(), 0.0
    for name, value in curve.params.items():
        if isinstance(value, int | float):
            trial.suggest_float(name, value, value)
    values = (curve.values * rng.normal(1, 0.002)).tolist()
    for step, value in enumerate(values, 1):
        trial.report(value, step)
        began = time.process_time()
        stop = trial.should_prune()
        seconds += time.process_time() - began
        if stop:
            study.tell(trial, state=optuna.trial.TrialState.PRUNED)
            break
    else:
        study.tell(trial, values[-1])
    return seconds


def bytes_per_report(study):
    """What a new pruner holds once it has read the whole study."""
    tracemalloc.start()
    pruner = RolloutPruner()
    pruner.explain(study, 0)
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    return held / sum(len(trial.intermediate_values) for trial in study.get_trials(deepcopy=False))


def main() -> None:
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    table = load_tables(only="mlp_digits")[0]
    curves = [curve for curve in table.curves if np.isfinite(curve.values).all()]
    for pruner in (optuna.pruners.MedianPruner(), RolloutPruner()):
        study = optuna.create_study(
            direction=table.direction, sampler=optuna.samplers.RandomSampler(0), pruner=pruner
        )
        rng, seconds = np.random.default_rng(0), []
        for size in SIZES:
            while len(seconds) < size:
                seconds.append(run_trial(study, curves[rng.integers(len(curves))], rng))
            line = f"{type(pruner).__name__:14}{size:5} trials"
            line += f"{1e3 * np.mean(seconds[-WINDOW:]):7.2f} ms a trial"
            if isinstance(pruner, RolloutPruner):
                line += f"{bytes_per_report(study):6.0f} bytes a report"
            print(line)


if __name__ == "__main__":
    main()
