"""The sampler's time for each proposal as a study of ten parameters grows; TPESampler beside it.

Then the same with a long history.

python benchmarks/proposal_time.py
"""

import time

import numpy as np
import optuna

from lc_pruners import RolloutPruner, RolloutSampler

PROPOSALS = 30


def run(study):
    """One trial. Gives the processor time that its parameters took."""
    began, trial = time.process_time(), study.ask()
    x = np.array([trial.suggest_float(f"x{i}", 0, 1) for i in range(10)])
    seconds = time.process_time() - began
    for step in range(1, 11):
        trial.report(loss := ((x - 0.3) ** 2).sum() + 1 / step, step)
        if step < 10 and trial.should_prune():
            study.tell(trial, state=optuna.trial.TrialState.PRUNED)
            return seconds
    study.tell(trial, loss)
    return seconds


def main():
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    for pruner in (RolloutPruner(), optuna.pruners.MedianPruner()):
        random = optuna.samplers.RandomSampler(0)
        study = optuna.create_study(pruner=pruner)
        for size in (100, 2000):
            study.sampler = random
            for _ in range(size - len(study.get_trials(deepcopy=False))):
                run(study)
            for study.sampler in (RolloutSampler(seed=0), optuna.samplers.TPESampler(seed=0)):
                first, *rest = (1e3 * run(study) for _ in range(1 + PROPOSALS))
                names = f"{type(study.sampler).__name__} beside {type(pruner).__name__}"
                print(f"{names}, {size} trials: {np.mean(rest):.0f} ms; the first {first:.0f} ms")


def with_history(studies=20, trials=500):
    old = [optuna.create_study(sampler=optuna.samplers.RandomSampler(i)) for i in range(studies)]
    for study in old:
        for _ in range(trials):
            run(study)
    began = time.process_time()
    study = optuna.create_study(sampler=RolloutSampler(seed=0, history=old), pruner=RolloutPruner())
    run(study)
    loading, rest = time.process_time() - began, [1e3 * run(study) for _ in range(100)]
    print(
        f"{studies} earlier studies of {trials} trials: {loading:.1f} s to the first trial's end,"
    )
    print(f"then {np.mean(rest):.0f} ms")


if __name__ == "__main__":
    main()
    with_history()
