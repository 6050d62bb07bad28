"""Ends all of a trial's processes.

As a program, it does so for every trial of a search when its input closes, as after `kill -9`.
It then runs by its path, without the package, so that it starts quickly and stays small.
"""

from __future__ import annotations

import os
import signal
import sys
import time
from collections.abc import Callable, Collection
from contextlib import suppress

import psutil

# Descendants that leave the script's session, as under `torchrun`, still inherit this variable.
MARK = "LC_PRUNERS_TRIAL"
# A process that is stuck in a driver survives SIGKILL. It is waited for this many seconds.
AFTER_KILL = 30.0
PAUSE = 0.03


def end_processes(
    marks: Collection[str],
    sessions: Collection[int],
    grace: float,
    pause: Callable[[float], object] = time.sleep,
) -> None:
    """SIGTERM, and SIGKILL after `grace` seconds. It returns once they are gone."""
    began = time.monotonic()
    signalled: set[psutil.Process] = set()
    while time.monotonic() < began + grace + AFTER_KILL:
        alive = [one for one in signalled | _find(marks, sessions) if _is_alive(one)]
        if not alive:
            return
        for process in alive:
            with suppress(psutil.Error):
                if time.monotonic() > began + grace:
                    process.kill()
                elif process not in signalled:
                    process.terminate()
                    process.resume()
        signalled.update(alive)
        pause(PAUSE)


def _find(marks: Collection[str], sessions: Collection[int]) -> set[psutil.Process]:
    found = set()
    for pid in psutil.pids():
        with suppress(psutil.Error, OSError):
            process = psutil.Process(pid)
            if os.getsid(pid) in sessions or process.environ().get(MARK) in marks:
                found.add(process)
    return found


def _is_alive(process: psutil.Process) -> bool:
    """A process shows as a zombie while its other threads still hold its GPU's memory."""
    try:
        if not process.is_running():
            return False
        return process.status() != psutil.STATUS_ZOMBIE or process.num_threads() > 1
    except psutil.Error:
        return False


def main(grace: float) -> None:
    """Each line of input is a mark and its session, or a mark alone once its trial has ended."""
    # A batch system signals every process of a job, and this one must be the last to go.
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGUSR1, signal.SIGUSR2):
        signal.signal(number, signal.SIG_IGN)
    sessions: dict[str, int] = {}
    for line in sys.stdin:
        mark, *session = line.split()
        if session:
            sessions[mark] = int(session[0])
        else:
            sessions.pop(mark, None)
    if sessions:
        end_processes(sessions.keys(), sessions.values(), grace)


if __name__ == "__main__":
    main(float(sys.argv[1]))
