"""Every use of Ray's private names. `controller` is what Tune hands to a scheduler."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any


def callbacks_of(controller: Any) -> Any:
    """The experiment's list of callbacks, or None. A scheduler has no public way to add one."""
    return getattr(_whole(controller), "_callbacks", None)


def stoppers_of(controller: Any) -> Iterator[Any]:
    """The experiment's stopper, and all that it combines."""
    waiting = [getattr(_whole(controller), "_stopper", None)]
    while waiting:
        stopper = waiting.pop()
        yield stopper
        waiting.extend(getattr(stopper, "_stoppers", ()))


def _whole(controller: Any) -> Any:
    return getattr(controller, "_tune_controller", None)
