"""A script's process, with a terminal of its own whose output is kept in a file."""

from __future__ import annotations

import fcntl
import os
import select
import socket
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
    """A small process that ends the scripts if this one is killed, and logs their last words."""

    def __init__(self, grace: float) -> None:
        self._command = [sys.executable, guard.__file__, str(grace)]
        self._scripts: dict[str, guard.Script] = {}
        self._lock = threading.Lock()
        self._start()

    def watch(self, mark: str, script: guard.Script) -> None:
        with self._lock:
            self._restart_if_dead()
            self._scripts[mark] = script
            self._tell(mark)

    def forget(self, mark: str) -> None:
        with self._lock:
            self._scripts.pop(mark, None)
            self._tell(mark)

    def close(self) -> None:
        self._connection.close()
        self._process.wait()

    def _start(self) -> None:
        self._connection, its_end = socket.socketpair()
        with its_end:
            self._process = subprocess.Popen(
                self._command,
                stdin=its_end.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )

    def _restart_if_dead(self) -> None:
        if self._process.poll() is not None:
            self._connection.close()
            self._start()
            for mark in self._scripts:
                self._tell(mark)

    def _tell(self, mark: str) -> None:
        script = self._scripts.get(mark)
        with suppress(OSError):  # It has been killed, and is started again for the next trial.
            if script is None:
                self._connection.sendall(f"{mark}\n".encode())
            else:
                line = f"{mark} {script.session}\n".encode()
                socket.send_fds(self._connection, [line], [script.output, script.log])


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
            watched = guard.Script(NO_SESSION, self._output, self._log.fileno())
            guardian.watch(mark, watched)
            stack.callback(guardian.forget, mark)
            self._script = subprocess.Popen(
                words,
                stdin=subprocess.DEVNULL,
                stdout=terminal,
                stderr=terminal,
                env=environment,
                start_new_session=True,
            )
            guardian.watch(mark, watched._replace(session=self._script.pid))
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
            self._log.write(pieces[-1])
            self._log.flush()
            size, wait = size + len(pieces[-1]), min(wait, QUIET)
            if size >= CHUNK:
                yield b"".join(pieces)
                pieces, size = [], 0
        if pieces:
            yield b"".join(pieces)

    def end(self, grace: float) -> None:
        """Leaves none of its processes. What they print meanwhile is logged."""
        with self._resources:
            guard.end_processes([self._mark], [self._script.pid], grace, self._log_output)
            self._log_output(0)
            self._script.poll()
            with suppress(OSError):
                os.utime(self._log.name)  # Its time then says when the run ended.

    def _log_output(self, wait: float) -> None:
        with suppress(OSError):  # A full disk must not keep the processes alive.
            for _ in self.burst(wait):
                pass
