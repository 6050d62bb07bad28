"""A script's process, with a terminal of its own whose output is kept in a file."""

from __future__ import annotations

import fcntl
import os
import select
import struct
import subprocess
import sys
import termios
import threading
import time
import tty
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

from lc_pruners.tune import guard
from lc_pruners.tune.private_files import open_private

# It is wide, so that no report is wrapped or cut. Rich draws its bars only if it is not "dumb".
ROWS, COLUMNS = 50, 250
TERMINAL = {"TERM": "xterm", "NO_COLOR": "1", "LINES": str(ROWS), "COLUMNS": str(COLUMNS)}
# Output has paused if none comes for this long. A burst is read for at most the second time.
QUIET, LONGEST_BURST = 0.03, 0.2
CHUNK = 2**18
NO_SESSION = -1


class Guard:
    """A small process that ends the scripts if this one is killed."""

    def __init__(self, grace: float) -> None:
        self._command = [sys.executable, guard.__file__, str(grace)]
        self._sessions: dict[str, int] = {}
        self._lock = threading.Lock()
        self._process = self._start()

    def watch(self, mark: str, session: int = NO_SESSION) -> None:
        with self._lock:
            self._sessions[mark] = session
            self._tell(f"{mark} {session}\n")

    def forget(self, mark: str) -> None:
        with self._lock:
            self._sessions.pop(mark, None)
            self._tell(f"{mark}\n")

    def close(self) -> None:
        self._process.communicate()

    def _start(self) -> subprocess.Popen[bytes]:
        return subprocess.Popen(
            self._command,
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            bufsize=0,
            start_new_session=True,
        )

    def _tell(self, text: str) -> None:
        if self._process.poll() is not None:
            self._process.communicate()
            self._process = self._start()
            text = "".join(f"{mark} {session}\n" for mark, session in self._sessions.items())
        assert self._process.stdin
        with suppress(BrokenPipeError):
            self._process.stdin.write(text.encode())


class ScriptProcess:
    """Started when it is made. Whoever makes one must call `end`.

    Programs in any language flush each line if they write to a terminal. Both streams go to the
    same one, so the log holds exactly what was read, in order.
    """

    def __init__(
        self,
        words: Sequence[str],
        variables: Mapping[str, str],
        log: Path,
        mark: str,
        guardian: Guard,
    ) -> None:
        self._mark, self._guard = mark, guardian
        environment = {**os.environ, **TERMINAL, "PYTHONUNBUFFERED": "1", **variables}
        environment[guard.MARK] = mark
        with ExitStack() as stack:
            self._log = stack.enter_context(open_private(log, "ab"))
            self._output, terminal = os.openpty()
            stack.callback(os.close, self._output)
            stack.callback(os.close, terminal)
            tty.setraw(terminal)
            fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", ROWS, COLUMNS, 0, 0))
            guardian.watch(mark)
            stack.callback(guardian.forget, mark)
            self._script = subprocess.Popen(
                words,
                stdin=subprocess.DEVNULL,
                stdout=terminal,
                stderr=terminal,
                env=environment,
                start_new_session=True,
            )
            guardian.watch(mark, self._script.pid)
            self._resources = stack.pop_all()

    @property
    def exit_code(self) -> int | None:
        """Minus the signal's number if one ended it, and None while it runs."""
        return self._script.poll()

    def burst(self, wait: float) -> Iterator[bytes]:
        """What the script prints until it pauses. Nothing if it stays silent for `wait` seconds."""
        deadline = time.monotonic() + wait + LONGEST_BURST
        pieces, size = [], 0
        while time.monotonic() < deadline and select.select([self._output], [], [], wait)[0]:
            pieces.append(os.read(self._output, CHUNK))
            size, wait = size + len(pieces[-1]), min(wait, QUIET)
            if size >= CHUNK:
                yield self._logged(pieces)
                pieces, size = [], 0
        if pieces:
            yield self._logged(pieces)

    def end(self, grace: float) -> None:
        """Leaves none of its processes. What they print meanwhile is logged."""
        with self._resources:
            guard.end_processes([self._mark], [self._script.pid], grace, self._log_output)
            self._log_output(0)
            self._script.poll()
            with suppress(OSError):
                os.utime(self._log.name)  # Its time then says when the run ended.

    def _logged(self, pieces: list[bytes]) -> bytes:
        chunk = b"".join(pieces)
        self._log.write(chunk)
        self._log.flush()
        return chunk

    def _log_output(self, wait: float) -> None:
        with suppress(OSError):  # A full disk must not keep the processes alive.
            for _ in self.burst(wait):
                pass
