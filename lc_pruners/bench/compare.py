"""Many searches of each table under each pruner, averaged."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np
from optuna.samplers import TPESampler

from lc_pruners.analysis.replay.jobs import run_all
from lc_pruners.analysis.replay.pruners import Contender
from lc_pruners.analysis.replay.sampler import Configurations, RecordedSampler
from lc_pruners.analysis.replay.search import Recording, Search, play
from lc_pruners.bench.measures import MEASURES, foresight, measure, trajectory
from lc_pruners.bench.tables import Table
from lc_pruners.curves import Array

RESAMPLES = 1000
NONE = Contender("none")


@dataclass(frozen=True)
class Plan:
    sampler: str = "random"
    trials: int = 100
    seeds: int = 10
    workers: int = 1

    def trials_on(self, table: Table) -> int:
        # Were every run tried, all seeds would end at the same result.
        return min(self.trials, len(table.curves) * 3 // 4)


@dataclass
class Score:
    """A pruner's measures: as measured in the first column, with seeds resampled in the rest."""

    samples: Array
    trajectory: Array

    @property
    def values(self) -> dict[str, float]:
        return dict(zip(MEASURES, self.samples[:, 0].tolist(), strict=True))

    @property
    def intervals(self) -> dict[str, list[float]]:
        """95% intervals. One seed gives none."""
        if self.samples.shape[1] == 1:
            return {}
        bounds = np.quantile(self.samples[:, 1:], [0.025, 0.975], axis=1).T
        return dict(zip(MEASURES, bounds.tolist(), strict=True))

    @classmethod
    def mean(cls, scores: Iterable[Score]) -> Score:
        """Speed-ups are ratios, so their mean is geometric."""
        scores = list(scores)
        samples = np.mean([score.samples for score in scores], axis=0)
        samples[0] = np.exp(np.mean([np.log(score.samples[0]) for score in scores], axis=0))
        return cls(samples, np.mean([score.trajectory for score in scores], axis=0))


@dataclass
class Comparison:
    """Scores by pruner and family. "none" and "foresight" are among the pruners."""

    families: dict[str, dict[str, Score]] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)

    @property
    def overall(self) -> dict[str, Score]:
        return {name: Score.mean(scores.values()) for name, scores in self.families.items()}


def compare(
    tables: Sequence[Table], contenders: Sequence[Contender], plan: Plan, jobs: int | None = None
) -> Comparison:
    contenders = [*contenders, NONE]
    tasks = [
        (
            Recording(table.curves, table.direction, table.losses),
            Configurations(table.curves, complete=plan.sampler == "tpe"),
            plan.trials_on(table),
        )
        for table in tables
    ]
    # Seeds come first, so that the work is even and the bar's estimate of time holds.
    calls = [
        (*task, contender, plan, seed)
        for seed in range(plan.seeds)
        for task in tasks
        for contender in contenders
    ]
    searches = run_all(_search, calls, jobs)

    scores: dict[str, dict[str, list[Score]]] = defaultdict(lambda: defaultdict(list))
    for i, (table, (recording, *_)) in enumerate(zip(tables, tasks, strict=True)):
        own = {
            str(contender): searches[i * len(contenders) + j :: len(tables) * len(contenders)]
            for j, contender in enumerate(contenders)
        }
        unpruned = own[str(NONE)]
        own["foresight"] = [foresight(recording, search) for search in unpruned]
        weights = _resampled_seeds(plan.seeds, np.random.default_rng(i))
        for name, runs in own.items():
            samples = measure(recording, runs, unpruned, weights)
            scores[name][table.family].append(Score(samples, trajectory(recording, runs, unpruned)))
    return Comparison(
        {name: {f: Score.mean(s) for f, s in by.items()} for name, by in scores.items()},
        list(dict.fromkeys(warning for search in searches for warning in search.warnings)),
    )


def _search(
    recording: Recording,
    configurations: Configurations,
    n_trials: int,
    contender: Contender,
    plan: Plan,
    seed: int,
) -> Search:
    order = np.random.default_rng(seed).permutation(len(recording.curves)).tolist()
    guide = TPESampler(seed=seed) if plan.sampler == "tpe" else None
    sampler = RecordedSampler(configurations, order, guide)
    pruner = contender.build(recording, plan.workers)
    search = play(recording, sampler, pruner, n_trials, workers=plan.workers, seed=seed)
    for attempt in search.attempts:
        attempt.decision = None  # Unused here, and most of a search's memory.
    return search


def _resampled_seeds(seeds: int, rng: np.random.Generator) -> Array:
    """Weights of the seeds: equal in the first row, and bootstrap draws in the rest."""
    equal = np.full(seeds, 1 / seeds)
    return np.vstack([equal, rng.multinomial(seeds, equal, RESAMPLES if seeds > 1 else 0) / seeds])
