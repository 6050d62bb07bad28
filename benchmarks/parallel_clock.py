"""Recorded runs, played to a real Ray scheduler on a simulated clock. No Ray node is started."""

import time
from itertools import count
from types import SimpleNamespace

import numpy as np
from ray.tune.experiment import Trial

from lc_pruners.analysis.replay.simulator import simulate

# Trials differ in speed: the log of a trial's time per step has this standard deviation.
SPEED_SPREAD = 0.2
# No trial waits for a worker, as with `max_concurrent_trials`, so no scheduler pauses one.
CONTROLLER = SimpleNamespace(get_live_trials=list)


class RecordedTrial:
    """As much of Ray's `Trial` as schedulers use."""

    ERROR, TERMINATED = Trial.ERROR, Trial.TERMINATED

    def __init__(self, number, row, curve):
        self.trial_id, self.config, self.status = str(number), curve.params, Trial.RUNNING
        self.run_metadata, self.last_result = SimpleNamespace(), {}
        self.row, self.values, self.spent = row, curve.values.tolist(), 0


class RandomOrder:
    """Suggests the table's runs in a random order."""

    def __init__(self, table, seed):
        self._rows = iter(np.random.default_rng(seed).permutation(len(table.curves)).tolist())

    def suggest(self, trial_id):
        return next(self._rows)

    def on_trial_result(self, trial_id, result):
        pass

    def on_trial_complete(self, trial_id, result):
        pass


def mode_of(table):
    return table.direction[:3]


def search(table, scheduler, searcher, n_trials, workers, seed):
    """Call the hooks in the order in which Tune does. Each list has an entry for each trial."""
    scheduler.set_search_properties("score", mode_of(table))
    paces = np.random.default_rng([seed, 1]).lognormal(0, SPEED_SPREAD, n_trials).tolist()
    trials, held = [], []

    def begin(number):
        row = searcher.suggest(str(number))
        trials.append(RecordedTrial(number, row, table.curves[row]))
        scheduler.on_trial_add(CONTROLLER, trials[-1])
        return (advance(trials[number]) for _ in count())

    def advance(trial):
        result = {"score": trial.values[trial.spent], "training_iteration": trial.spent + 1}
        trial.spent += 1
        trial.last_result = result

        began = time.thread_time()
        stop = scheduler.on_trial_result(CONTROLLER, trial, result) == scheduler.STOP
        if done := stop or trial.spent == len(trial.values):
            scheduler.on_trial_complete(CONTROLLER, trial, result)
        held.append(time.thread_time() - began)

        if not stop:
            searcher.on_trial_result(trial.trial_id, result)
        if done:
            searcher.on_trial_complete(trial.trial_id, trial.last_result)
        return not done

    ends = simulate(map(begin, count()), workers, paces)
    return {
        "rows": [trial.row for trial in trials],
        "spent": [trial.spent for trial in trials],
        "finished": [trial.spent == len(trial.values) for trial in trials],
        "ends": ends,
        "seconds": sum(held),
        "slowest": max(held),
    }
