"""A race: each entrant's search on each job and seed, run unless the cache holds it."""

from __future__ import annotations

import inspect
import logging
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

from lc_pruners.analysis.replay.jobs import run_all
from lc_pruners.bench.race.clock import Clock
from lc_pruners.bench.race.conditions import Condition
from lc_pruners.bench.race.entrants import ENTRANTS
from lc_pruners.bench.race.job import Benchmark, Job
from lc_pruners.bench.race.ordinary_loop import OrdinaryLoop
from lc_pruners.bench.race.search import Outcome, Search
from lc_pruners.bench.race.store import Snapshot, digest, stored


class Case(NamedTuple):
    """One search of a race."""

    condition: Condition
    job: str
    entrant: str
    seed: int


@dataclass
class Race:
    """`seeds` holds each entrant's."""

    jobs: Mapping[str, Job]
    seeds: Mapping[str, range]
    conditions: Mapping[str, Condition]
    cache: Path

    def __post_init__(self) -> None:
        # Worker processes outlive a race, and keep the folder in which they began.
        self.cache = self.cache.resolve()
        loop = [Path(inspect.getfile(part)) for part in (Race, Job, Search, Clock, OrdinaryLoop)]
        self._code = {name: Snapshot([*loop, *ENTRANTS[name].files()]) for name in self.seeds}
        self._entrant_digests = {}
        for name in self.seeds:
            self._entrant_digests[name] = digest(ENTRANTS[name].digest(), files=loop)
        self._job_digests = {}
        for name, job in self.jobs.items():
            self._job_digests[name] = digest(name, job.steps, files=job.files)

    def cases(self) -> list[Case]:
        cases = []
        for condition, job, entrant in product(self.conditions.values(), self.jobs, self.seeds):
            cases += [Case(condition, job, entrant, seed) for seed in self.seeds[entrant]]
        # Seed by seed, so that progress is even, and an interrupted race holds a smaller one.
        return sorted(cases, key=lambda case: case.seed)

    def waiting(self) -> list[Case]:
        return [case for case in self.cases() if not self._file_of(case).exists()]

    def run(self, processes: int | None) -> None:
        self.cache.mkdir(parents=True, exist_ok=True)
        run_all(self._complete, [(case,) for case in self.waiting()], processes, "Racing")

    def outcome(self, case: Case) -> Outcome:
        return Outcome(**stored(self._file_of(case), lambda: self._search(case)))

    def reference(self, name: str, seed: int) -> tuple[float, float] | None:
        """The best and the median loss of this seed's task, if the job is a benchmark."""
        job = self.jobs[name]
        if not isinstance(job, Benchmark):
            return None
        task = job.task(seed)
        return stored(self._file(self._job_digests[name], task), lambda: job.reference(task))

    def _complete(self, case: Case) -> None:
        self.reference(case.job, case.seed)
        self.outcome(case)

    def _search(self, case: Case) -> dict[str, Any]:
        search = Search(self.jobs[case.job], case.condition, case.seed)
        # Notes on single trials, from hundreds of studies, would bury the progress bar.
        logging.disable(logging.WARNING)
        try:
            outcome = search.run(ENTRANTS[case.entrant].build(search))
        finally:
            logging.disable(logging.NOTSET)
        # This process may have imported the new code, and would store its result as the old one's.
        if changed := self._code[case.entrant].changed():
            raise ValueError(f"{changed[0]} changed during the race. Run the command again.")
        return asdict(outcome)

    def _file_of(self, case: Case) -> Path:
        job, entrant = self._job_digests[case.job], self._entrant_digests[case.entrant]
        return self._file(job, entrant, case.seed, case.condition)

    def _file(self, *parts: object) -> Path:
        return self.cache / f"{digest(*parts)}.json"
