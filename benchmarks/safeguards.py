"""What each safeguard is worth, and how often an honest search is warned.

python benchmarks/safeguards.py worth
python benchmarks/safeguards.py honest
"""

import logging
import math
import sys
from pathlib import Path
from unittest.mock import patch

import numpy as np
import optuna
from common import mean_of, parser_for, report_losses, seeds_of, share_of, silence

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
    """Whether the best trial was kept, and the share of steps spent; each by mishap and seed."""
    table = np.array([[outcome(name, seed) for seed in seeds] for name in MISHAPS])
    return table[..., 0], table[..., 1]


def worth(seeds):
    logging.disable(logging.WARNING)
    kept, spent = outcomes(seeds)
    for row, name in enumerate(MISHAPS):
        print(f"{name}: kept {kept[row].mean():.0%}, spent {spent[row].mean():.0%}")
    print(f"All {kept.size}: kept {share_of(kept.ravel())}, spent {mean_of(spent.ravel())}")
    for safeguard, (target, answer) in SWITCHES.items():
        with patch(target, lambda *arguments, answer=answer: answer):
            kept_without, spent_without = outcomes(seeds)
        print(
            f"\nWithout {safeguard}: kept {mean_of((kept_without - kept).ravel(), '+.1%')}, "
            f"spent {mean_of((spent_without - spent).ravel(), '+.1%')}"
        )
        for row, name in enumerate(MISHAPS):
            without, whole = kept_without[row].mean(), kept[row].mean()
            if without != whole:
                print(f"  {name}: kept {without:.0%}, against {whole:.0%}", flush=True)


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
    study = optuna.create_study(sampler=sampler, pruner=RolloutPruner())
    study.optimize(lambda trial: report_losses(trial, curve_of(trial)), n_trials)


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
        for seed in seeds:
            counter.messages.clear()
            run(seed)
            firsts += [message[12:50] for message in counter.messages[:1]]
        print(f"{name}: {len(firsts)} of {len(seeds)} warned", *firsts[:4], sep="\n  ", flush=True)


def main():
    checks = {"worth": worth, "honest": honest}
    parser = parser_for(__doc__, seeds=10, first_seed=100)
    parser.add_argument("check", choices=checks)
    args = parser.parse_args()
    silence()
    checks[args.check](seeds_of(args))


if __name__ == "__main__":
    main()
