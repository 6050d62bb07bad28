"""Runs studies on all cores, with a progress bar."""

from __future__ import annotations

import signal
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

from joblib import Parallel, delayed
from tqdm import tqdm

T = TypeVar("T")


def run_all(
    function: Callable[..., T],
    calls: Sequence[tuple[Any, ...]],
    jobs: int | None,
    label: str = "Replaying",
) -> list[T]:
    """The result of each call, in order. `jobs` counts processes; None is one for each core."""
    parallel = Parallel(n_jobs=jobs or -1, return_as="generator", max_nbytes=None)
    with _unwinding_on_sigterm():
        results = parallel(delayed(function)(*arguments) for arguments in calls)
        bar = tqdm(results, label, len(calls), leave=False, mininterval=1, delay=1, disable=None)
        return list(bar)


@contextmanager
def _unwinding_on_sigterm() -> Iterator[None]:
    """Python's default is to die at once, which would leave the worker processes running."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    before = signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)
