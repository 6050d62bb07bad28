"""A race: each entrant's search on each job and seed, run unless the cache holds it."""

from __future__ import annotations

import inspect
import logging
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from lc_pruners.analysis.replay.jobs import run_all
from lc_pruners.analysis.replay.simulator import simulate
from lc_pruners.bench.race.entrants import ENTRANTS
from lc_pruners.bench.race.job import Benchmark, Job
from lc_pruners.bench.race.search import Outcome, search
from lc_pruners.bench.race.store import digest, stored


@dataclass
class Race:
    """`seeds` holds each entrant's, and `budget` is in full runs."""

    jobs: Mapping[str, Job]
    seeds: Mapping[str, range]
    budget: int
    workers: int
    cache: Path

    def __post_init__(self) -> None:
        # Worker processes outlive a race, and keep the folder in which they began.
        self.cache = self.cache.resolve()
        loop = digest(files=[Path(inspect.getfile(x)) for x in (Race, Job, search, simulate)])
        entrants = {entrant: ENTRANTS[entrant].digest() for entrant in self.seeds}
        self._digests = {
            name: digest(name, x.steps, files=x.files) for name, x in self.jobs.items()
        }
        # Seed by seed, so that progress is even, and an interrupted race holds a smaller one.
        cases = [(seed, x) for x, seeds in self.seeds.items() for seed in seeds]
        self.files = {
            (name, x, seed): self._file(loop, job, entrants[x], seed, self.budget, self.workers)
            for seed, x in sorted(cases)
            for name, job in self._digests.items()
        }

    def waiting(self) -> list[tuple[str, str, int]]:
        """The job, entrant and seed of each search that is still to run."""
        return [case for case, file in self.files.items() if not file.exists()]

    def run(self, processes: int | None) -> None:
        self.cache.mkdir(parents=True, exist_ok=True)
        run_all(self._complete, self.waiting(), processes, "Racing")

    def outcome(self, name: str, entrant: str, seed: int) -> Outcome:
        file = self.files[name, entrant, seed]
        return Outcome(**stored(file, lambda: self._search(self.jobs[name], entrant, seed)))

    def reference(self, name: str, seed: int) -> tuple[float, float] | None:
        """The best and the median loss of this seed's task, if the job is a benchmark."""
        if not isinstance(job := self.jobs[name], Benchmark):
            return None
        task = job.task(seed)
        return stored(self._file(self._digests[name], task), lambda: job.reference(task))

    def _complete(self, name: str, entrant: str, seed: int) -> None:
        self.reference(name, seed)
        self.outcome(name, entrant, seed)

    def _search(self, job: Job, entrant: str, seed: int) -> dict[str, Any]:
        # Notes on single trials, from hundreds of studies, would bury the progress bar.
        logging.disable(logging.WARNING)
        try:
            study, budget = ENTRANTS[entrant].study(seed, job.steps), self.budget * job.steps
            return asdict(search(study, job, budget, seed=seed, workers=self.workers))
        finally:
            logging.disable(logging.NOTSET)

    def _file(self, *parts: object) -> Path:
        return self.cache / f"{digest(*parts)}.json"
