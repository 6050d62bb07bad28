"""How each of Optuna's samplers fares under pruning, on a problem whose optimum is known.

The final loss is a quadratic in four parameters, and the first also sets the speed. GPSampler needs
torch.

python benchmarks/samplers.py
"""

import argparse
from functools import partial

import numpy as np
import optuna

from lc_pruners import RolloutPruner

STEPS = np.arange(1, 31)
OPTIMUM = np.array([0.35, 0.6, 0.45, 0.7])
# Each pruner, and whether a stopped trial returns its forecast in place of being pruned.
PRUNERS = {
    "none": (optuna.pruners.NopPruner, False),
    "median": (optuna.pruners.MedianPruner, False),
    "rollout": (RolloutPruner, False),
    "rollout, forecast": (RolloutPruner, True),
}


def excess(params):
    return float(((np.array(list(params.values())) - OPTIMUM) ** 2).sum())


def objective(rng, tell_forecast, trial):
    rate = 0.12 * 5 ** trial.suggest_float("x0", 0, 1)
    for i in range(1, len(OPTIMUM)):
        trial.suggest_float(f"x{i}", 0, 1)
    losses = excess(trial.params) + np.exp(-rate * STEPS) + rng.normal(0, 0.002, len(STEPS))
    for step, loss in zip(STEPS.tolist(), losses.tolist(), strict=True):
        trial.report(loss, step)
        if trial.should_prune():
            if tell_forecast:
                return trial.study.pruner.explain(trial.study, trial).forecast
            raise optuna.TrialPruned
    return losses[-1]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=50)
    parser.add_argument("--seeds", type=int, default=8)
    args = parser.parse_args()

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    for sampler in (optuna.samplers.TPESampler, optuna.samplers.GPSampler):
        for name, (pruner, tell_forecast) in PRUNERS.items():
            regrets, steps = [], []
            for seed in range(args.seeds):
                study = optuna.create_study(sampler=sampler(seed=seed), pruner=pruner())
                rng = np.random.default_rng(seed)
                study.optimize(partial(objective, rng, tell_forecast), args.trials)
                regrets.append(excess(study.best_params))
                steps.append(np.mean([len(trial.intermediate_values) for trial in study.trials]))
            print(
                f"{sampler.__name__:11}{name:18} median regret {np.median(regrets):.4f}"
                f"  cost {np.mean(steps) / len(STEPS):.2f}"
            )


if __name__ == "__main__":
    main()
