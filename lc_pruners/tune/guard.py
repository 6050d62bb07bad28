"""Ends all of a trial's processes.

As a program, it does so for every trial of a search when its input closes, as after `kill -9`.
It then runs by its path, without the package, so that it starts quickly and stays small.
"""

from __future__ import annotations

import os
import select
import signal
import socket
import sys
import time
from collections.abc import Callable, Collection
from contextlib import suppress
from typing import NamedTuple

import psutil

# Descendants that leave the script's session, as under `torchrun`, still inherit this variable.
MARK = "LC_PRUNERS_TRIAL"
# A process that is stuck in a driver survives SIGKILL. It is waited for this many seconds.
AFTER_KILL = 30.0
PAUSE, LONGEST_COPY = 0.03, 0.2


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
        # Parents first. One that saw its child die first might end before it could save.
        for process in sorted(alive, key=lambda one: one.pid):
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


class Script(NamedTuple):
    """Its session, or -1 before it has one, and the descriptors of its terminal and its log."""

    session: int
    output: int
    log: int


def _follow(connection: socket.socket) -> dict[str, Script]:
    """The scripts that are running when the connection closes.

    Each line is a mark and a session, sent with two descriptors, or an ended trial's mark.
    """
    scripts: dict[str, Script] = {}
    pending, descriptors = b"", []
    while True:
        data, received, _, _ = socket.recv_fds(connection, 4096, 64)
        if not data:
            return scripts
        descriptors += received
        *lines, pending = (pending + data).split(b"\n")
        for line in lines:
            mark, *session = line.decode().split()
            if mark in scripts:
                _, output, log = scripts.pop(mark)
                os.close(output)
                os.close(log)
            if session:
                scripts[mark] = Script(int(session[0]), descriptors.pop(0), descriptors.pop(0))


def _log_output(logs: dict[int, int], wait: float) -> None:
    """A script may report again, and save a checkpoint from which it will not repeat that."""
    deadline = time.monotonic() + LONGEST_COPY
    while logs and time.monotonic() < deadline:
        ready = select.select(list(logs), [], [], wait)[0]
        if not ready:
            return
        for output in ready:
            try:
                os.write(logs[output], os.read(output, 2**16))
            except OSError:  # Nobody has the terminal open any more, or the disk is full.
                del logs[output]
    if not logs:
        time.sleep(wait)


def main(grace: float) -> None:
    # A batch system signals every process of a job, and this one must be the last to go.
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGUSR1, signal.SIGUSR2):
        signal.signal(number, signal.SIG_IGN)
    scripts = _follow(socket.socket(fileno=sys.stdin.fileno()))
    if scripts:
        logs = {script.output: script.log for script in scripts.values()}
        sessions = [script.session for script in scripts.values()]
        end_processes(scripts.keys(), sessions, grace, lambda wait: _log_output(logs, wait))
        _log_output(logs, 0)


if __name__ == "__main__":
    main(float(sys.argv[1]))
