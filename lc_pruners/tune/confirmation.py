"""`--confirm`: when its runs are due, how many are left, and putting the next into the queue."""

from __future__ import annotations

import math
import threading

from lc_pruners import recommend
from lc_pruners.advice.confirmation import next_repeat
from lc_pruners.advice.recommendation import Recommendation
from lc_pruners.tune.context import Context
from lc_pruners.tune.models import load_study
from lc_pruners.tune.records import Snapshot, is_confirmation

# A run is given the time of the slowest of so many best trials, by this factor and these seconds.
LEADERS, SLACK, OVERHEAD = 5, 1.15, 1.0
# The runs are given at most this share of `--timeout`.
MOST_TIME = 0.5


class Confirmation:
    def __init__(self, context: Context) -> None:
        self._context, self._n_runs = context, context.settings.options.confirm or 0
        self._lock = threading.Lock()
        self._latest: tuple[int, Recommendation] | None = None
        # `--timeout` counts anew, but a confirmation that was cut short has ended that search.
        self._is_due = context.settings.trials is None and self._was_cut_short()

    def is_due(self, study: Snapshot) -> bool:
        """Whether the rest of `--timeout` belongs to it. Once it does, it always will."""
        timeout = self._context.settings.options.timeout
        if timeout and not self._is_due:
            share = min(MOST_TIME, self._seconds_needed(study) / timeout)
            self._is_due = self._context.halt.time_spent + share >= 1
        return self._is_due

    def n_left(self, study: Snapshot) -> int:
        """How many runs are still to begin."""
        n_left = self._n_runs - len(study.confirming)
        if n_left <= 0 or self.is_pointless(study):
            return 0
        return n_left

    def is_pointless(self, study: Snapshot) -> bool:
        """Whether a repeat has given the very same reports, so that the seed changes nothing."""
        if not study.confirming:
            return False
        answer = self._answer(study)
        return answer.basis == "exact" and answer.runs > 1

    def enqueue(self, study: Snapshot) -> None:
        answer, n_left = self._answer(study), self._n_runs - len(study.confirming)
        leaders = [trial.params for trial in (answer.trial, *answer.ties)]
        params = next_repeat(leaders, [trial.params for trial in study.counted], n_left)
        runs = "1 run" if n_left == 1 else f"{n_left} runs"
        self._context.say_once("confirm", f"Confirming the winner, in {runs} with new seeds.")
        self._context.records.add_repeat(next(t for t in study.counted if t.params == params))

    def _answer(self, study: Snapshot) -> Recommendation:
        """It changes only when a trial ends, and takes too long to work out at every look."""
        n_ended = sum(trial.state.is_finished() for trial in study.trials)
        with self._lock:
            if self._latest is None or self._latest[0] < n_ended:
                self._latest = n_ended, recommend(load_study(self._context, study.void))
            return self._latest[1]

    def _was_cut_short(self) -> bool:
        study = self._context.records.now()
        ended = [trial for trial in study.confirming if trial.state.is_finished()]
        has_begun = any(map(is_confirmation, study.trials[-1:]))
        return has_begun and len(ended) < self._n_runs and not self.is_pointless(study)

    def _seconds_needed(self, study: Snapshot) -> float:
        """With one more round, for the search's last trials to end."""
        durations = [trial.duration for trial in study.finished[:LEADERS] if trial.duration]
        longest = max((duration.total_seconds() for duration in durations), default=0.0)
        rounds = math.ceil(self._n_runs / len(self._context.settings.shares)) + 1
        return rounds * (SLACK * longest + OVERHEAD)
