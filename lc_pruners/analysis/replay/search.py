"""One search: recorded runs, played back through a real Optuna study."""

from __future__ import annotations

import logging
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import count
from logging.handlers import BufferingHandler

import numpy as np
import optuna
from optuna.trial import TrialState

from lc_pruners.adapters.optuna.pruner import RolloutPruner
from lc_pruners.analysis.replay.sampler import RecordedSampler
from lc_pruners.analysis.replay.simulator import simulate
from lc_pruners.curves import SIGNS, Array, Curve, Direction
from lc_pruners.decision import Decision, from_fields
from lc_pruners.readers.optuna_endings import PREFIX


@dataclass
class Recording:
    """The runs that a search can draw on.

    Attributes:
        losses: The objective of each run, lower being better. Only finished runs' are read.
        others: The same runs under any further objectives, which only our pruner can take.
    """

    curves: Sequence[Curve]
    direction: Direction
    losses: Array
    others: Sequence[Recording] = ()
    # The steps as Optuna takes them, whole and not negative; failing that, the reports' numbers.
    steps: list[Array] = field(init=False)

    def __post_init__(self) -> None:
        self.steps = [curve.steps for curve in self.curves]
        if any((steps % 1).any() or steps[0] < 0 for steps in self.steps):
            self.steps = [np.arange(1.0, len(steps) + 1) for steps in self.steps]

    @property
    def parts(self) -> list[Recording]:
        return [self, *self.others]


@dataclass
class Attempt:
    """What became of one trial: the run that it repeated, and how many reports it got to make."""

    row: int
    spent: int = 0
    stopped: bool = False
    decision: Decision | None = None


@dataclass
class Search:
    """The trials in the order in which they began, and the pruner's time and warnings."""

    attempts: list[Attempt] = field(default_factory=list)
    seconds: float = 0.0
    warnings: list[str] = field(default_factory=list)


def play(
    recording: Recording,
    sampler: RecordedSampler,
    pruner: optuna.pruners.BasePruner,
    n_trials: int,
    *,
    workers: int = 1,
    seed: int = 0,
) -> Search:
    """Run a study in which `workers` trials take turns to report."""
    search = Search()
    with quiet(search.warnings):
        # Hyperband draws its brackets from the study's name.
        study = optuna.create_study(
            study_name=f"study-{seed}",
            directions=[part.direction for part in recording.parts],
            sampler=sampler,
            pruner=pruner,
        )

        def begin(number: int) -> Iterator[bool]:
            trial, row = sampler.ask(study)
            search.attempts.append(Attempt(row))
            return (_advance(trial, search.attempts[number], recording, search) for _ in count())

        simulate(map(begin, count()), workers, [1.0] * n_trials)
    return search


def _advance(trial: optuna.Trial, attempt: Attempt, recording: Recording, search: Search) -> bool:
    """Make the trial's next report, and say whether it goes on."""
    study, curve = trial.study, recording.curves[attempt.row]
    step = int(recording.steps[attempt.row][attempt.spent])
    if recording.others and isinstance(study.pruner, RolloutPruner):
        values = [part.curves[attempt.row].values[attempt.spent] for part in recording.parts]
        began = time.process_time()
        attempt.stopped = study.pruner.report(trial, values, step)
        search.seconds += time.process_time() - began
    # Without a pruner the reports change nothing, and they are most of the time taken.
    elif not isinstance(study.pruner, optuna.pruners.NopPruner):
        trial.report(curve.values[attempt.spent], step)
        began = time.process_time()
        attempt.stopped = trial.should_prune()
        search.seconds += time.process_time() - began
    attempt.spent += 1
    if attempt.stopped:
        ended = study.tell(trial, state=TrialState.PRUNED)
        attempt.decision = from_fields(ended.user_attrs, PREFIX)
    elif attempt.spent < len(curve):
        return True
    elif curve.status == "finished":
        scores = [SIGNS[p.direction] * float(p.losses[attempt.row]) for p in recording.parts]
        study.tell(trial, scores)
    else:
        study.tell(trial, state=TrialState.FAIL if curve.status == "failed" else TrialState.PRUNED)
    return False


@contextmanager
def quiet(warnings: list[str]) -> Iterator[None]:
    """Silence Optuna's line for each trial, and gather our pruner's warnings in the list."""
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    logger, handler = logging.getLogger("lc_pruners"), BufferingHandler(sys.maxsize)
    handler.setLevel(logging.WARNING)
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        optuna.logging.set_verbosity(verbosity)
        warnings += [record.getMessage().removeprefix("lc_pruners: ") for record in handler.buffer]
