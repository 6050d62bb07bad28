"""What pruners would have done to one saved search, in its own order."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from lc_pruners.analysis.front import front_of
from lc_pruners.analysis.replay.jobs import run_all
from lc_pruners.analysis.replay.pruners import Contender
from lc_pruners.analysis.replay.sampler import Configurations, RecordedSampler
from lc_pruners.analysis.replay.search import Recording, Search, play
from lc_pruners.analysis.trials import Trials
from lc_pruners.decision import Decision
from lc_pruners.study.records import Record
from lc_pruners.study.scoring import objective_losses

# Below this many reports, starting processes takes longer than it saves.
PARALLEL_FROM = 20_000


class Outcome:
    """One pruner's replay. A step is one report.

    Attributes:
        decisions: Our pruner's, by trial.
        seconds_saved: None if the source has no times.
        unknown: How many trials were still going where their record was cut short.
        best: The best trial that finished here.
        best_kept: Whether it is as good as the search's best; None if the search has no best.
        front: With several objectives, the whole search's, and what this pruner kept of it.
    """

    def __init__(self, trials: Trials, contender: Contender, search: Search) -> None:
        self.contender, self.search, self._ranked = contender, search, trials.ranked
        attempts = dict(zip(trials, search.attempts, strict=True))
        self.decisions = {t: _named(a.decision, trials) for t, a in attempts.items() if a.decision}
        self.stopped = sum(bool(attempt.stopped) for attempt in search.attempts)
        self.steps_spent = sum(attempt.spent for attempt in search.attempts)
        timed = [(t.seconds, t.curve, a) for t, a in attempts.items() if t.seconds is not None]
        saved = [seconds * (1 - a.spent / len(curve)) for seconds, curve, a in timed]
        self.seconds_saved = sum(saved) if saved else None
        self.unknown = sum(t.curve.cut_short and not a.stopped for t, a in attempts.items())
        self._kept = [trial for trial in trials.ranked if not attempts[trial].stopped]
        self.best = self._kept[0] if self._kept else None
        self.best_kept = bool(self.top_kept(1)) if trials.ranked else None
        self.front = None
        if trials.curves.objectives:
            # The stops go on record as a dry run's would.
            records = [Record(self.decisions.get(trial)) for trial in trials]
            self.front = front_of(Trials(trials.curves, trials.direction, records))

    def top_kept(self, k: int) -> int:
        """How many of the best `k` finished. Of trials that tie, any will do."""
        top, kept = (Counter(t.loss for t in some) for some in (self._ranked[:k], self._kept))
        return (top & kept).total()


def replay(trials: Trials, contenders: Sequence[Contender]) -> list[Outcome]:
    parts = trials.curves.objectives or [trials.curves]
    ways = [part.direction or trials.direction for part in parts]
    first, *others = map(Recording, parts, ways, map(objective_losses, parts, ways))
    shared = replace(first, others=others), Configurations(trials.curves)
    jobs = 1 if sum(map(len, trials.curves)) < PARALLEL_FROM else None
    searches = run_all(_search, [(*shared, contender) for contender in contenders], jobs)
    return [Outcome(trials, *pair) for pair in zip(contenders, searches, strict=True)]


def _search(recording: Recording, configurations: Configurations, contender: Contender) -> Search:
    sampler = RecordedSampler(configurations, range(len(recording.curves)))
    return play(recording, sampler, contender.build(recording), len(recording.curves))


def _named(decision: Decision, trials: Trials) -> Decision:
    """A replay numbers its trials and objectives; the user knows them by the source's names."""
    pairs = zip(decision.objectives or (), trials.curves.objectives, strict=False)
    objectives = [one | {"name": part.metric} for one, part in pairs]
    rival = None if decision.bar_trial is None else trials[int(decision.bar_trial)].name
    return replace(decision, bar_trial=rival, objectives=objectives or None)
