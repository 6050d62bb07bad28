"""`recommend`, for a live study or a saved search."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from copy import deepcopy
from typing import Any

import numpy as np
from optuna import Study

from lc_pruners.adapters.optuna.pruner import feed_of
from lc_pruners.adapters.optuna.space import declared_space
from lc_pruners.advice.advice import Advice
from lc_pruners.advice.recommendation import Recommendation
from lc_pruners.curves import CurveSet, Direction
from lc_pruners.study.dominance import on_front
from lc_pruners.study.saved import forecaster_of
from lc_pruners.study.scoring import objective_losses

# An error names at most this many trials of a Pareto front.
MOST_NAMED = 20


def recommend(
    source: Any,
    metric: str | None = None,
    direction: Direction | None = None,
    study: str | None = None,
) -> Recommendation:
    """The configuration to use, and what to expect when it is trained again.

    >>> import optuna
    >>> search = optuna.create_study()
    >>> search.optimize(lambda trial: trial.suggest_float("x", -1, 1) ** 2, n_trials=5)
    >>> answer = recommend(search)
    >>> answer.params == search.best_params, answer.expected == search.best_value
    (True, True)

    The answer is the best feasible trial that finished. Repeats of a configuration count by their
    mean. With noise between runs that trial was partly lucky, so `expected` is less good.

    Args:
        source: An Optuna study, a Ray Tune `ResultGrid`, or any saved search that `read_curves`
            takes, whichever sampler made it. Its trials need no reports.
        metric: Which metric or objective to judge by, where there are several.
        direction: "minimize" or "maximize", where the source does not say.
        study: Which study or experiment to read, where there are several.

    Raises:
        ValueError: No trial has finished, or a choice is needed. With several objectives, the
            message names the trials of the Pareto front.
    """
    if (
        isinstance(source, Study)
        and len(source.directions) == 1
        and not (metric or direction or study)
    ):
        with (feed := feed_of(source)).lock:
            trials, forecaster = feed.sync(source), feed.controller.forecaster
            return _answer(
                Advice(forecaster, declared_space(trials), lambda run: deepcopy(trials[run.number]))
            )
    # Imported here, since they load pandas.
    from lc_pruners.readers.choices import Wanted
    from lc_pruners.readers.sources import read_trials

    curves = read_trials(source, Wanted(metric, direction, study))
    if curves.objectives and metric is None:
        raise ValueError(_choose_from_front(curves.objectives))
    if curves.direction is None:
        raise ValueError(
            f"Say which way {curves.metric or 'the metric'} improves, with direction='minimize' or "
            "'maximize'."
        )
    return _answer(Advice.of_saved(curves, forecaster_of(curves, curves.direction)))


def _answer(advice: Advice) -> Recommendation:
    if advice.recommendation is None:
        states = Counter(run.status for run in advice.forecaster.ledger.runs.values())
        found = ", ".join(f"{count} {state}" for state, count in states.items()) or "no trials"
        raise ValueError(
            f"No feasible trial has finished with a finite result ({found}), so there is nothing "
            "to recommend."
        )
    return advice.recommendation


def _choose_from_front(parts: Sequence[CurveSet]) -> str:
    losses = np.column_stack([objective_losses(p, p.direction or "minimize") for p in parts])
    rows = np.flatnonzero(np.isfinite(losses).all(axis=1))
    front = [str(parts[0][row].name) for row in rows[on_front(losses[rows])]]
    named = ", ".join(front[:MOST_NAMED]) + " and more" * (len(front) > MOST_NAMED)
    metrics = " or ".join(repr(part.metric) for part in parts)
    return (
        f"With several objectives no one trial is best. Give metric={metrics}, or choose from the "
        f"Pareto front{f': trials {named}' if front else ', which is still empty'}."
    )
