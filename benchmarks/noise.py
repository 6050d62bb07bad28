"""The answer, its confirmation and when to stop, on the shipped jobs with a new seed each trial.

python benchmarks/noise.py answers --seeds 5
python benchmarks/noise.py answers --seeds 5 --reports 5
python benchmarks/noise.py confirm --seeds 10 --confirm 12 --workers 1
python benchmarks/noise.py endings --seeds 1
"""

import argparse
import copy
import itertools
from functools import partial

import numpy as np
import optuna

from lc_pruners import RolloutPruner, RolloutSampler, RolloutTerminator, recommend
from lc_pruners.advice.confirmation import next_repeat
from lc_pruners.bench.race.jobs import JOBS

RETRAINS = 10
# A measured mean is about as sure as that of ten retrainings, so it is checked against many more.
MANY_RETRAINS = 100
# Budgets, in whole runs.
SHORT, LONG = 20, 100


class Search:
    def __init__(self, job, seed, reports, ours=True):
        self.job, self.seed, self.runs = job, seed, 0.0
        self.reported = set(np.linspace(0, job.steps, 1 + (reports or job.steps)).round())
        self.study = optuna.create_study(
            sampler=(RolloutSampler if ours else optuna.samplers.TPESampler)(seed=seed),
            pruner=RolloutPruner() if ours else optuna.pruners.MedianPruner(),
        )

    def objective(self, trial, must_finish=False):
        for step, loss in enumerate(self.job(trial, 10_000 * self.seed + 100 + trial.number), 1):
            self.runs += 1 / self.job.steps
            if step not in self.reported:
                continue
            trial.report(loss, step)
            if step < self.job.steps and not must_finish and trial.should_prune():
                raise optuna.TrialPruned
        return loss

    def run(self, budget, *callbacks):
        def stop_if_spent(study, trial):
            if self.runs >= budget:
                study.stop()

        self.study.optimize(self.objective, callbacks=[stop_if_spent, *callbacks])

    def confirm(self, n_runs, workers):
        """As `lc-pruners tune --confirm` does, if its workers' runs all take equally long."""
        while n_runs:
            answer, n_begun = recommend(self.study), min(workers, n_runs)
            leaders = [trial.params for trial in (answer.trial, *answer.ties)]
            begun = [trial.params for trial in self.study.get_trials(deepcopy=False)]
            for _ in range(n_begun):
                begun.append(next_repeat(leaders, begun, n_runs))
                self.study.enqueue_trial(begun[-1])
                n_runs -= 1
            self.study.optimize(partial(self.objective, must_finish=True), n_trials=n_begun)

    def retrained(self, params, count=RETRAINS):
        """Final losses on fresh seeds. A run that diverges counts as 10."""
        trial, first = optuna.trial.FixedTrial(params), 10_000 * self.seed
        losses = [[*self.job(trial, first + i)][-1] for i in range(count)]
        return np.nan_to_num(losses, nan=10).clip(max=10)


def answers(job, seed, args):
    for ours in True, False:
        search = Search(job, seed, args.reports, ours)
        search.run(SHORT)
        answer = recommend(search.study)
        own = search.retrained(answer.params)
        yield {
            "retrained over best_value": np.log(own.mean() / answer.value),
            "retrained over expected": np.log(own.mean() / answer.expected),
            "interval held": answer.interval[0] <= own.mean() <= answer.interval[1],
        }


def confirm(job, seed, args):
    for ours in True, False:
        search = Search(job, seed, args.reports, ours)
        search.run(SHORT)
        before, longer = recommend(search.study), copy.deepcopy(search)
        search.confirm(args.confirm, args.workers)
        longer.run(longer.runs + args.confirm)
        answer = recommend(search.study)
        picks = answer, before, recommend(longer.study)
        own, unconfirmed, searched_on = (search.retrained(p.params, MANY_RETRAINS) for p in picks)
        low, high = answer.interval
        yield {
            "measured": answer.basis == "measured",
            "interval held": low <= own.mean() <= high,
            "held the mean of ten": low <= own[:RETRAINS].mean() <= high,
            "held before confirming": before.interval[0]
            <= unconfirmed.mean()
            <= before.interval[1],
            "width over that before": np.log((high - low) / np.ptp(before.interval)),
            "retrained over expected": np.log(own.mean() / answer.expected),
            "pick over recommend's": np.log(own.mean() / unconfirmed.mean()),
            "pick over searching on": np.log(own.mean() / searched_on.mean()),
        }


def endings(job, seed, args):
    search, terminator = Search(job, seed, args.reports), RolloutTerminator()
    search.run(LONG, terminator)
    row = {"ended": terminator.reason is not None, "steps saved": max(0, 1 - search.runs / LONG)}
    if terminator.reason:
        then = recommend(search.study)
        search.run(2 * search.runs)
        later = recommend(search.study)
        gain = search.retrained(then.params).mean() - search.retrained(later.params).mean()
        row["ended too soon"] = gain > then.noise
    yield row


def show(rows):
    """Means, or geometric means of ratios, with 90% bootstrap intervals."""
    for name in dict.fromkeys(itertools.chain(*rows)):
        values = np.array([row[name] for row in rows if name in row], float)
        draws = np.random.default_rng(0).choice(values, (2000, len(values))).mean(axis=1)
        figures = np.array([values.mean(), *np.quantile(draws, [0.05, 0.95])])
        mean, low, high = np.exp(figures) if " over " in name else figures
        print(f"{name:28} {mean:.3f} ({low:.3f} to {high:.3f}), {len(values)} searches")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    measures = {"answers": answers, "confirm": confirm, "endings": endings}
    parser.add_argument("what", choices=measures)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--first-seed", type=int, default=25)
    parser.add_argument("--reports", type=int, help="in a run; by default one at each step")
    parser.add_argument("--confirm", type=int, default=12, help="runs to confirm with")
    parser.add_argument("--workers", type=int, default=1, help="confirmation runs at once")
    args = parser.parse_args()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    measure, rows = measures[args.what], []
    for seed in range(args.first_seed, args.first_seed + args.seeds):
        for name, job in JOBS.items():
            for row in measure(job, seed, args):
                print(name, seed, *(f"{value:.3f}" for value in row.values()), flush=True)
                rows.append(row)
    show(rows)


if __name__ == "__main__":
    main()
