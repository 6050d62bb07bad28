"""Runs studies on all cores, with a progress bar."""

from __future__ import annotations

from collections.abc import Callable, Sequence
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
    results = parallel(delayed(function)(*arguments) for arguments in calls)
    bar = tqdm(results, label, len(calls), leave=False, mininterval=1, delay=1, disable=None)
    return list(bar)
