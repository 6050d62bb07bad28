"""One search under one condition. It trains what a searcher asks for, and counts the cost."""

from __future__ import annotations

import math
import time
import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
from optuna import Trial
from threadpoolctl import threadpool_limits

from lc_pruners.bench.race.clock import ROUNDING, Clock
from lc_pruners.bench.race.conditions import Condition
from lc_pruners.bench.race.job import Benchmark, Job

# With several workers, each trial takes a share of a run's time from this range, so that they do
# not report in lockstep.
PACES = 0.85, 1.0
# What a peer is told of a run that diverges before any other has reported.
DIVERGED = 1e12


@dataclass
class Outcome:
    """What a search spent and found.

    Attributes:
        spent: The time that its workers trained for, in full runs.
        finishes: For each trial that finished with a finite loss, the budget gone by then, and it.
        best_stopped: The best loss that a stopped trial would have reached. Benchmarks know it.
        seconds: Processor time, the job's included.
    """

    trials: int = 0
    spent: float = 0.0
    finishes: list[tuple[float, float]] = field(default_factory=list)
    best_stopped: float = math.inf
    seconds: float = 0.0

    def best(self, budget: float = math.inf) -> float:
        losses = [loss for when, loss in self.finishes if when <= budget + ROUNDING]
        return min(losses, default=math.inf)


@dataclass
class Run:
    """A trial's training.

    Attributes:
        losses: Those of the job's steps that are still to come.
        pace: How long the whole of it takes, in full runs.
    """

    trial: Trial
    losses: Iterator[float]
    pace: float
    reports: list[float] = field(default_factory=list)
    finished: bool = False


class Searcher(ABC):
    """Chooses what to train, and for how long. All of a search's workers share it."""

    @abstractmethod
    def work(self) -> Iterator[float]:
        """One worker's whole search. It yields what `Search.advance` does."""

    def paused(self) -> Iterable[Run]:
        """The runs that it has set aside, and may take up again."""
        return ()


class Search:
    """Attributes:
    n_reports: How many a full run makes.
    """

    def __init__(self, job: Job, condition: Condition, seed: int, real_time: bool = False) -> None:
        self.job, self.condition, self.seed = job, condition, seed
        self.n_reports = min(job.steps, condition.reports or job.steps)
        self.clock = Clock(condition.budget / condition.workers, simulated=not real_time)
        reported = np.linspace(0, job.steps, self.n_reports + 1).round().astype(int)
        self._steps_to_report = np.diff(reported).tolist()
        self._paces = np.random.default_rng(seed)
        self._hidden_names: dict[str, str] = {}
        self._worst = 0.0
        self._outcome = Outcome()

    def run(self, searcher: Searcher) -> Outcome:
        """Trials that the budget cuts short are left running."""
        with threadpool_limits(1), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            began = time.process_time()
            self.clock.run(searcher.work() for _ in range(self.condition.workers))
            self._outcome.seconds = time.process_time() - began
        for run in searcher.paused():
            self.stop(run)
        return self._outcome

    def can_start(self) -> bool:
        return self.clock.has_time_left and self._outcome.trials != self.condition.trials

    def start(self, trial: Trial) -> Run:
        self._outcome.trials += 1
        pace = self._paces.uniform(*PACES) if self.condition.workers > 1 else 1.0
        return Run(trial, self.losses(trial), pace)

    def losses(self, trial: Trial) -> Iterator[float]:
        """The job on this trial, with nothing counted."""
        for method in ("suggest_float", "suggest_int", "suggest_categorical"):
            setattr(trial, method, partial(self._suggest, getattr(trial, method)))
        return islice(self.job(trial, self.seed), self.job.steps)

    def advance(self, run: Run) -> Generator[float, None, bool]:
        """Train to the run's next report, yielding the time it takes. False if the job returned."""
        losses = list(islice(run.losses, self._steps_to_report[len(run.reports)]))
        if not losses:
            self._finish(run)
            return False
        loss = _checked(losses[-1])
        cost = run.pace / self.n_reports
        if not run.reports:
            cost += self.condition.setup
        yield cost
        self._outcome.spent += cost
        run.reports.append(loss)
        if math.isfinite(loss):
            self._worst = max(self._worst, loss)
        if len(run.reports) == self.n_reports:
            self._finish(run)
        return True

    def stop(self, run: Run) -> None:
        """Note that the run was given up."""
        if isinstance(self.job, Benchmark) and not run.finished:
            *_, ending = run.losses
            self._outcome.best_stopped = float(np.fmin(self._outcome.best_stopped, ending))

    def log_loss(self, loss: float) -> float:
        """What every peer that models the loss is told. Divergence counts as the worst so far."""
        if not math.isfinite(loss):
            loss = self._worst or DIVERGED
        return math.log(loss)

    def _suggest(self, suggest: Callable[..., Any], name: str, *args: Any, **options: Any) -> Any:
        if self.condition.nameless:
            name = self._hidden_names.setdefault(name, f"x{len(self._hidden_names)}")
        with self.clock.shown():
            return suggest(name, *args, **options)

    def _finish(self, run: Run) -> None:
        if not run.reports:
            raise ValueError(f"The job yielded no loss for {run.trial.params}.")
        # Dropping the job's generator frees its model.
        run.finished, run.losses = True, iter(())
        if math.isfinite(run.reports[-1]):
            when = self.clock.now * self.condition.workers
            self._outcome.finishes.append((when, run.reports[-1]))


def _checked(loss: float) -> float:
    if loss <= 0:
        raise ValueError(
            f"A race takes geometric means, so each loss must be above zero; got {loss}. "
            "Yield, say, 1.01 - accuracy."
        )
    return loss
