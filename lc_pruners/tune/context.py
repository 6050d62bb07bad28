"""What all the workers of one search share."""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import dataclass, field

from lc_pruners.curves import History
from lc_pruners.tune.devices import Ports
from lc_pruners.tune.halt import Halt
from lc_pruners.tune.lock import FileLock
from lc_pruners.tune.process import Guard
from lc_pruners.tune.records import Records, Snapshot
from lc_pruners.tune.settings import Settings
from lc_pruners.tune.space import Distribution

RECENT = 1.0


@dataclass
class Context:
    """
    Attributes:
        distributions: The space as the study stores it.
        turn: Held while a trial is being started, so that the workers of all copies take turns.
        say: Shows the user a line.
        running: The numbers of the trials that this process runs, and how far each has come.
        late_trials: How many trials in a row gave nearly all their reports at once.
        shown_source: The series that the user was last told is being read.
    """

    settings: Settings
    records: Records
    distributions: dict[str, Distribution]
    history: History
    turn: FileLock
    guard: Guard
    halt: Halt
    say: Callable[[str], None]
    ports: Ports = field(default_factory=Ports)
    running: dict[int, str] = field(default_factory=dict)
    late_trials: int = 0
    shown_source: str | None = None
    _said: set[str] = field(default_factory=set)
    _recent: tuple[float, Snapshot] | None = None

    def say_once(self, topic: str, text: str) -> None:
        if topic not in self._said:
            self._said.add(topic)
            self.say(text)

    def recent(self) -> Snapshot:
        """The study as it was up to a second ago, for those who ask often."""
        if self._recent is None or time.monotonic() > self._recent[0] + RECENT:
            self._recent = time.monotonic(), self.records.now()
        return self._recent[1]
