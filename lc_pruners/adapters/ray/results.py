"""Puts decisions into Ray's results."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from lc_pruners.decision import Decision, to_fields

PREFIX = "lc_pruners/"


def result_fields(stop: Decision | None) -> dict[str, Any]:
    """The flag is in every result, so that it is a whole column in logs and dataframes."""
    flag = {PREFIX + "stopped": stop is not None and not stop.dry_run}
    return flag | to_fields(stop, PREFIX) if stop else flag


def mark_results(controller: Any, fields_of: Callable[[str], dict[str, Any]]) -> None:
    """Add `fields_of(trial id)` to each result before any callback or logger sees it.

    A scheduler is handed only a copy of the result, and Ray has no public way for it to add a
    callback. One put first in the list would also shift the saved states of the user's own.
    """
    callbacks = getattr(getattr(controller, "_tune_controller", None), "_callbacks", None)
    if callbacks is None:
        return
    notify = callbacks.on_trial_result

    def on_trial_result(**info: Any) -> None:
        info["result"].update(fields_of(info["trial"].trial_id))
        notify(**info)

    callbacks.on_trial_result = on_trial_result
