"""Which process holds a trial or a lock, and whether it is known to have died."""

from __future__ import annotations

import os
import socket
from contextlib import suppress
from functools import cache
from typing import NamedTuple

import psutil


class Owner(NamedTuple):
    """
    Attributes:
        booted: When process 1 began. Containers may share a host's name, but not its process ids.
    """

    host: str
    pid: int
    booted: int | None = None

    def is_here(self) -> bool:
        me = this_process()
        return self.host == me.host and self.booted in (None, me.booted)

    def has_died(self) -> bool:
        """False if it is alive, or if that cannot be told from here."""
        if not self.is_here():
            return False
        try:
            return psutil.Process(self.pid).status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True
        except psutil.AccessDenied:
            return False


def this_process() -> Owner:
    return Owner(socket.gethostname(), os.getpid(), _booted())


@cache
def _booted() -> int:
    with suppress(psutil.Error):
        return round(psutil.Process(1).create_time())
    return round(psutil.boot_time())  # Some clusters hide other users' processes.
