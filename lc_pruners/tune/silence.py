"""How long a script has been silent, and how long is too long."""

from __future__ import annotations

import math
import re
import time

from optuna.trial import FrozenTrial, TrialState

from lc_pruners.readers.printed.terminal import ESCAPE
from lc_pruners.tune.records import SILENCE, Snapshot

# A trial hangs if it is silent for this many times as long as any other ever was. While few trials
# have ended, a larger model or a smaller batch may well be slower than all of them.
TIMES, TIMES_WHILE_FEW, FEW = 10, 30, 5
# No shorter silence is a hang, in seconds.
SHORTEST_HANG = 60.0
# While no trial has finished to show what is usual, a silence of this length is pointed out.
NOTEWORTHY = 1800.0
# If this process was itself held up for longer, as when its job is suspended, that does not count.
LONGEST_TICK = 2.0
# A bar that redraws itself changes only these while its script hangs.
CLOCKS_AND_SPINNERS = re.compile(r"[\d-]+(?::[\d-]{2})+|[^A-Za-z0-9\r]")


class Stopwatch:
    """
    Attributes:
        elapsed: The seconds for which the script has run.
        silent: The seconds since it last printed or logged something new.
        longest: The longest silence that has ended.
    """

    def __init__(self) -> None:
        self.elapsed = self.silent = self.longest = 0.0
        self._ticked, self._last_frame = time.monotonic(), ""

    def tick(self) -> None:
        now = time.monotonic()
        passed, self._ticked = min(now - self._ticked, LONGEST_TICK), now
        self.elapsed += passed
        self.silent += passed

    def hear(self, chunk: bytes) -> None:
        text = ESCAPE.sub("", chunk[-2000:].decode(errors="replace"))
        frame = CLOCKS_AND_SPINNERS.sub("", text).rstrip("\r").rpartition("\r")[2]
        if "\r" not in text or frame != self._last_frame:
            self.end_silence()
        self._last_frame = frame

    def end_silence(self) -> None:
        self.longest, self.silent = max(self.longest, self.silent), 0.0


def usual_silence(study: Snapshot) -> tuple[float, float]:
    """The longest silence of any other trial, and the multiple of it that means a hang.

    Only a trial that has finished shows what a whole run needs, as for its last checkpoint.
    """
    if not study.finished:
        return math.inf, TIMES
    others = [trial for trial in study.counted if trial.state == TrialState.PRUNED]
    silences = [_longest_silence(trial) for trial in [*study.finished, *others]]
    return max(silences), TIMES_WHILE_FEW if len(silences) < FEW else TIMES


def _longest_silence(trial: FrozenTrial) -> float:
    """Where it was not recorded, it was no longer than the trial."""
    seconds = trial.duration.total_seconds() if trial.duration else 0.0
    return trial.user_attrs.get(SILENCE, seconds)
