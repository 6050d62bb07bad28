"""The sampler's processor time for each proposal of ten parameters, beside TPESampler's.

python benchmarks/proposal_time.py

Each study is grown by random search, and then the two samplers propose. Last comes a new study
with a long history.
"""

import time
from contextlib import suppress

import numpy as np
import optuna
from common import mean_of, parser_for, report_losses, seeds_of, silence

from lc_pruners import RolloutPruner, RolloutSampler

STUDIES = 20


def run(study):
    """One trial. Gives the milliseconds that its parameters took."""
    began, trial = time.process_time(), study.ask()
    x = np.array([trial.suggest_float(f"x{i}", 0, 1) for i in range(10)])
    milliseconds = 1e3 * (time.process_time() - began)
    with suppress(optuna.TrialPruned):
        study.tell(trial, report_losses(trial, ((x - 0.3) ** 2).sum() + 1 / np.arange(1, 11)))
    study.tell(trial, state=optuna.trial.TrialState.PRUNED, skip_if_finished=True)
    return milliseconds


def grow(study, size, seed):
    study.sampler = optuna.samplers.RandomSampler(seed)
    for _ in range(size - len(study.get_trials(deepcopy=False))):
        run(study)
    return study


def beside(pruner, sizes, proposals, seed):
    study = optuna.create_study(pruner=pruner)
    for size in sizes:
        grow(study, size, seed + size)
        for sampler in RolloutSampler(seed=seed), optuna.samplers.TPESampler(seed=seed):
            study.sampler = sampler
            first, *rest = [run(study) for _ in range(1 + proposals)]
            names = f"{type(sampler).__name__} beside {type(pruner).__name__}"
            print(
                f"{names}, {size} trials: {mean_of(rest, '.0f')} ms; "
                f"the slowest {max(rest):.0f} ms; the first {first:.0f} ms"
            )


def with_history(size, proposals, seed):
    earlier = [grow(optuna.create_study(), size, seed + i) for i in range(STUDIES)]
    began = time.process_time()
    sampler = RolloutSampler(seed=seed, history=earlier)
    study = optuna.create_study(sampler=sampler, pruner=RolloutPruner())
    run(study)
    loading = time.process_time() - began
    rest = [run(study) for _ in range(proposals)]
    print(
        f"{STUDIES} earlier studies of {size} trials: {loading:.1f} s to the first trial's end, "
        f"then {mean_of(rest, '.0f')} ms"
    )


def main():
    parser = parser_for(__doc__, seeds=1)
    parser.add_argument("--trials", type=int, nargs="+", default=[100, 2000])
    parser.add_argument("--earlier-trials", type=int, default=500)
    parser.add_argument("--proposals", type=int, default=30)
    args = parser.parse_args()
    silence()
    for seed in seeds_of(args):
        for pruner in RolloutPruner(), optuna.pruners.MedianPruner():
            beside(pruner, args.trials, args.proposals, seed)
        with_history(args.earlier_trials, args.proposals, seed)


if __name__ == "__main__":
    main()
