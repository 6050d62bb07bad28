"""Keeps the model's small matrices on one thread. On a busy machine, more are 30 times slower."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from threadpoolctl import ThreadpoolController

# The limit holds for the whole process, so only one thread at a time may set and restore it.
_lock = threading.RLock()
_controller = cache(ThreadpoolController)


@contextmanager
def one_thread() -> Iterator[None]:
    with _lock, _controller().limit(limits=1, user_api="blas"):
        yield
