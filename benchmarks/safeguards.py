"""What each safeguard is worth, and how often an honest search is warned.

python benchmarks/safeguards.py worth --seeds 40
python benchmarks/safeguards.py honest --seeds 100
"""

import argparse
import logging
import math
import sys
from pathlib import Path
from unittest.mock import patch

import numpy as np
import optuna

from lc_pruners import RolloutPruner, RolloutSampler

sys.path.append(str(Path(__file__).parents[1] / "tests" / "support"))
from mishaps import HONEST, MISHAPS, outcome
from scripted import play

# What to replace, and with what answer, to switch each one off.
SWITCHES = {
    "audits": ("lc_pruners.stopping.judge.audit_due", False),
    "the suspect best trial": ("lc_pruners.stopping.safeguards.doubts.suspect_leader", None),
    "the change of scale": ("lc_pruners.stopping.safeguards.change.ChangeFinder.latest", None),
}


def outcomes(seeds):
    """For each mishap, the share of searches that kept their best trial, and of steps spent."""
    return {name: np.mean([outcome(name, s) for s in range(seeds)], axis=0) for name in MISHAPS}


def worth(seeds):
    logging.disable(logging.WARNING)
    whole = outcomes(seeds)
    for name, (kept, spent) in whole.items():
        print(f"{name}: kept {kept:.0%}, spent {spent:.0%}", flush=True)
    for safeguard, (target, answer) in SWITCHES.items():
        with patch(target, lambda *arguments, answer=answer: answer):
            without = outcomes(seeds)
        kept, spent = np.mean(list(without.values()), axis=0) - np.mean(list(whole.values()), 0)
        print(f"\nWithout {safeguard}: kept {kept:+.1%}, spent {spent:+.1%}", flush=True)
        for name in MISHAPS:
            if abs(without[name][0] - whole[name][0]) >= 0.1:
                print(f"  {name}: kept {without[name][0]:.0%}, against {whole[name][0]:.0%}")


def cliff(trial):
    x = trial.suggest_float("x", 0, 1)
    floor = (0.1 if x < 0.7 else 1.5) + 0.1 * x
    return [floor + math.exp(-step / 4) for step in range(1, 21)]


def network(trial):
    """A rate that may be too low to learn or high enough to break, and two mild parameters."""
    rate = math.log10(trial.suggest_float("lr", 1e-6, 1, log=True))
    dropout, width = trial.suggest_float("dropout", 0, 0.9), trial.suggest_int("width", 8, 512)
    floor = 2.3 if rate > -0.7 else 0.2 + (dropout - 0.2) ** 2 + 3 / width + 0.02 * (rate + 6)
    pace = min(1.0, 10 ** (rate + 2.5))
    noise = np.random.default_rng(trial.number).normal(1, 0.02, 20)
    return (floor + (2.3 - floor) * np.exp(-pace * np.arange(1, 21))) * noise


def search(curve_of, sampler, n_trials):
    def objective(trial):
        for step, loss in enumerate(curve_of(trial), 1):
            trial.report(float(loss), step)
            if trial.should_prune():
                raise optuna.TrialPruned
        return loss

    optuna.create_study(sampler=sampler, pruner=RolloutPruner()).optimize(objective, n_trials)


class Counter(logging.Handler):
    def __init__(self):
        super().__init__(logging.WARNING)
        self.messages = []

    def emit(self, record):
        self.messages.append(record.getMessage())


def honest(seeds):
    searches = {
        name: lambda seed, make=make: play(make(np.random.default_rng(seed)))
        for name, make in HONEST.items()
    }
    samplers = optuna.samplers.RandomSampler, optuna.samplers.TPESampler, RolloutSampler
    for job in cliff, network:
        for kind in samplers:
            n_trials = 100 if kind is RolloutSampler else 300
            searches[f"{job.__name__}, {kind.__name__}, {n_trials} trials"] = (
                lambda seed, job=job, kind=kind, n=n_trials: search(job, kind(seed=seed), n)
            )
    logging.getLogger("lc_pruners").addHandler(counter := Counter())
    for name, run in searches.items():
        firsts = []
        for seed in range(seeds):
            counter.messages.clear()
            run(seed)
            firsts += [message[12:50] for message in counter.messages[:1]]
        print(f"{name}: {len(firsts)} of {seeds} warned", *firsts[:4], sep="\n  ", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("what", choices=["worth", "honest"])
    parser.add_argument("--seeds", type=int, default=40)
    args = parser.parse_args()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    {"worth": worth, "honest": honest}[args.what](args.seeds)
