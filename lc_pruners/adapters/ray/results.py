"""Puts decisions into Ray's results."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from lc_pruners.adapters.ray.private import callbacks_of
from lc_pruners.decision import Decision, to_fields
from lc_pruners.study.run import Run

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
    callbacks = callbacks_of(controller)
    if callbacks is None:
        return
    notify = callbacks.on_trial_result

    def on_trial_result(**info: Any) -> None:
        info["result"].update(fields_of(info["trial"].trial_id))
        notify(**info)

    callbacks.on_trial_result = on_trial_result


def pass_over(trial: Any) -> None:
    """Keep `get_best_result` from picking a stopped trial for a lucky last report.

    It ranks by these summaries, and skips NaN. The trial's results stay as they were reported.
    """
    for summaries in trial.metric_analysis.values():
        summaries.update(dict.fromkeys(summaries.keys() - {"min", "max"}, math.nan))


def tell_forecasts(search: Any, runs: Mapping[Any, Run], metrics: Sequence[str]) -> None:
    """Give another searcher a stopped trial's forecast, in place of its early value."""
    tell = search.on_trial_complete

    def on_trial_complete(trial_id: str, result: Any = None, error: bool = False) -> None:
        run = runs.get(trial_id)
        if result and run and run.stop and run.cut_short:
            for metric, one in zip(metrics, run.stop.objectives or [vars(run.stop)], strict=False):
                result = result if one["forecast"] is None else result | {metric: one["forecast"]}
        tell(trial_id, result=result, error=error)

    search.on_trial_complete = on_trial_complete
