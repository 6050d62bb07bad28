"""One search: the ordinary Optuna loop, with every step counted against a budget."""

from __future__ import annotations

import math
import time
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import count, islice

import numpy as np
import optuna
from optuna.trial import TrialState
from threadpoolctl import threadpool_limits

from lc_pruners.analysis.replay.simulator import simulate
from lc_pruners.bench.race.job import Benchmark, Job


@dataclass
class Outcome:
    """What a search spent and found.

    Attributes:
        finishes: For each trial that finished with a finite loss, the steps spent by then, and it.
        best_stopped: The best loss that a stopped trial would have reached. Benchmarks know it.
        seconds: Processor time, the job's included.
    """

    trials: int = 0
    spent: int = 0
    finishes: list[tuple[int, float]] = field(default_factory=list)
    best_stopped: float = math.inf
    seconds: float = 0.0

    def best(self, spent: float = math.inf) -> float:
        return min((loss for when, loss in self.finishes if when <= spent), default=math.inf)


def search(
    study: optuna.Study,
    job: Job,
    budget: int,
    *,
    seed: int = 0,
    workers: int = 1,
    trials: int | None = None,
) -> Outcome:
    """Run `budget` steps, or `trials` trials. Those that the budget cuts short are left running."""
    outcome = Outcome()
    runs = (_run(study, job, seed, budget, outcome) for _ in count())
    # Trials differ a little in pace, so that workers do not report in lockstep.
    paces = np.random.default_rng(seed).lognormal(0, 0.2, trials or budget).tolist()
    with threadpool_limits(1), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        began = time.process_time()
        simulate(runs, workers, paces)
        outcome.seconds = time.process_time() - began
    return outcome


def _run(study: optuna.Study, job: Job, seed: int, budget: int, outcome: Outcome) -> Iterator[bool]:
    """One trial, which gives the other workers a turn after each step."""
    if outcome.spent == budget:
        return
    trial, step = study.ask(), 0
    outcome.trials += 1
    losses = islice(job(trial, seed), job.steps)
    for step, loss in enumerate(losses, 1):
        outcome.spent += 1
        if loss <= 0:
            raise ValueError(
                f"A race takes geometric means, so each loss must be above zero; got {loss}. "
                "Yield, say, 1.01 - accuracy."
            )
        trial.report(loss, step)
        if step == job.steps:
            break
        if trial.should_prune():
            study.tell(trial, state=TrialState.PRUNED)
            if isinstance(job, Benchmark):
                outcome.best_stopped = float(np.fmin(outcome.best_stopped, [*losses][-1]))
            return
        yield True
        if outcome.spent == budget:
            return
    if not step:
        raise ValueError(f"The job yielded no loss for {trial.params}.")
    # Told NaN, Optuna fails the trial, and its samplers learn nothing from it.
    study.tell(trial, math.inf if math.isnan(loss) else loss)
    if math.isfinite(loss):
        outcome.finishes.append((outcome.spent, loss))
