"""What pruners would have done to one saved search, in its own order."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from lc_pruners.analysis.replay.jobs import run_all
from lc_pruners.analysis.replay.pruners import Contender
from lc_pruners.analysis.replay.sampler import Configurations, RecordedSampler
from lc_pruners.analysis.replay.search import Recording, Search, play

# Below this many reports, starting processes takes longer than it saves.
PARALLEL_FROM = 20_000


@dataclass
class Outcome:
    """One pruner's replay. A step is one report.

    Attributes:
        seconds_saved: None if the source has no times.
        best_kept: Whether a trial as good as the search's best finished; None if it has no best.
        best_row: The best trial that finished here.
        unknown: How many trials were still going where their record was cut short.
    """

    contender: Contender
    search: Search
    stopped: int
    steps_spent: int
    seconds_saved: float | None
    best_kept: bool | None
    best_row: int | None
    unknown: int


def replay(recording: Recording, contenders: Sequence[Contender]) -> list[Outcome]:
    configurations = Configurations(recording.curves)
    jobs = 1 if sum(map(len, recording.curves)) < PARALLEL_FROM else None
    return run_all(_replay, [(recording, configurations, c) for c in contenders], jobs)


def _replay(recording: Recording, configurations: Configurations, contender: Contender) -> Outcome:
    curves, losses = recording.curves, recording.losses
    sampler = RecordedSampler(configurations, range(len(curves)))
    search = play(recording, sampler, contender.build(recording), len(curves))
    pairs = list(zip(search.attempts, curves, strict=True))
    saved = [c.seconds * (1 - a.spent / len(c)) for a, c in pairs if c.seconds is not None]
    stopped = np.array([attempt.stopped for attempt in search.attempts])
    reached = np.where(stopped, np.inf, losses)
    return Outcome(
        contender,
        search,
        stopped=int(stopped.sum()),
        steps_spent=sum(attempt.spent for attempt in search.attempts),
        seconds_saved=sum(saved) if saved else None,
        best_kept=bool(reached.min() == losses.min()) if losses.min() < np.inf else None,
        best_row=int(reached.argmin()) if reached.min() < np.inf else None,
        unknown=sum(c.cut_short and not a.stopped for a, c in pairs),
    )
