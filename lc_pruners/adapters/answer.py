"""`recommend`, for a live study or a saved search."""

from __future__ import annotations

from typing import Any

from lc_pruners.curves import Direction
from lc_pruners.sampling.advice import Advice
from lc_pruners.sampling.recommendation import Recommendation


def recommend(
    source: Any,
    metric: str | None = None,
    direction: Direction | None = None,
    study: str | None = None,
) -> Recommendation:
    """The configuration to use, and what to expect when it is trained again."""
    # Imported here, since they load pandas.
    from lc_pruners.readers.choices import Wanted
    from lc_pruners.readers.sources import read_trials

    curves = read_trials(source, Wanted(metric, direction, study))
    if curves.direction is None:
        raise ValueError('Say which way the metric improves: direction="minimize" or "maximize".')
    advice = Advice.of_saved(curves, curves.direction)
    if advice.recommendation is None:
        raise ValueError("No trial has finished, so there is nothing to recommend.")
    return advice.recommendation
