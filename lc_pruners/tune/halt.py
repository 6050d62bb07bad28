"""Why a search is to end early: a signal, its time limit, or an error."""

from __future__ import annotations

import math
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from lc_pruners.tune.errors import explained

# A batch system warns with one of these, or ends a job with it.
SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1, signal.SIGUSR2)
# It may signal a script this many seconds before it signals us.
SIGNAL_LAG = 5.0


class Halt:
    """
    Attributes:
        signal: The number of the first signal that came, and `signalled_at` its time.
        error: The first error that ended the search.
    """

    def __init__(self, timeout: float | None) -> None:
        self.signal: int | None = None
        self.signalled_at = math.inf
        self.error: BaseException | None = None
        self.is_done = False
        self._began, self._timeout = time.monotonic(), timeout or math.inf

    @property
    def time_spent(self) -> float:
        """As a share of the time limit."""
        return (time.monotonic() - self._began) / self._timeout

    @property
    def is_due(self) -> bool:
        return self.is_done or bool(self.signal or self.error) or self.time_spent >= 1

    @property
    def cause(self) -> str:
        """What has interrupted the trials."""
        if self.signal:
            return f"by {signal.Signals(self.signal).name}"
        return "by an error in the search" if self.error else "at the end of --timeout"

    def fail(self, error: BaseException) -> None:
        self.error = self.error or explained(error)

    def signal_follows(self, seconds: float) -> bool:
        """Whether a signal has come, or comes within that time."""
        deadline = time.monotonic() + seconds
        while not self.signal and time.monotonic() < deadline:
            time.sleep(0.02)
        return self.signal is not None

    @contextmanager
    def on_signals(self) -> Iterator[None]:
        """A signal that is ignored, as under `nohup`, stays so."""
        earlier = {}
        if threading.current_thread() is threading.main_thread():
            for number in SIGNALS:
                if signal.getsignal(number) != signal.SIG_IGN:
                    earlier[number] = signal.signal(number, self._note)
        try:
            yield
        finally:
            for number, handler in earlier.items():
                signal.signal(number, handler)

    def _note(self, number: int, _: object) -> None:
        if self.signal is None:
            self.signalled_at, self.signal = time.monotonic(), number
