"""Forecasts early in a study, with and without related tables as its history."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from lc_pruners.bench.forecast_measures import TINY, measure
from lc_pruners.bench.forecast_split import Split, prefix_of
from lc_pruners.bench.forecasts import BASELINES, build
from lc_pruners.cache import Cache
from lc_pruners.curves import Curve, CurveSet, History, Trace, as_trace
from lc_pruners.predictors.base import Evidence

OBSERVED = 0.1
# How many trials the new study has ended. With none, it has this many that are running.
TRIALS, RUNNING = (0, 1, 2, 20), 8
# The most earlier studies, and the trials of each.
STUDIES, OLD_TRIALS = 5, 40
# Each table is drawn as this many studies, which each forecast this many runs.
DRAWS, FORECASTS = 2, 16
# As in Optuna's MedianPruner, this many trials finish before any is stopped.
STARTUP = 5


def compare_transfer(splits: Sequence[Split], names: Sequence[str], seed: int) -> pd.DataFrame:
    """Leave out one table at a time. The result has a row for each forecast."""
    jobs = [(split, kin) for split in splits if (kin := relatives(split, splits))]
    if not jobs:
        raise ValueError("Transfer needs two tables with mostly the same hyperparameters.")
    # The baselines take no history. The last value stays, as the mark to beat.
    names = [name for name in names if name == "last-value" or name not in BASELINES]
    if not names:
        raise ValueError("Transfer needs a predictor that takes history, such as forest.")
    rng = np.random.default_rng(seed)
    progress = tqdm(jobs * DRAWS, desc="Transferring", unit="study", leave=False, disable=None)
    with threadpool_limits(1):
        return pd.DataFrame(row for s, kin in progress for row in _study(s, kin, names, rng, seed))


def relatives(split: Split, splits: Sequence[Split]) -> list[Split]:
    """The other tables that share most of the hyperparameters that either has."""

    def names(of: Split) -> set[str]:
        return {name for curve in of.train for name in curve.params}

    own, others = names(split), [(s, names(s)) for s in splits if s is not split]
    return [other for other, theirs in others if 2 * len(own & theirs) > len(own | theirs)]


def summarise(forecasts: pd.DataFrame) -> pd.DataFrame:
    """A row for each predictor and number of trials. Tables are averaged geometrically."""
    rows = []
    for (name, trials), part in forecasts.groupby(["predictor", "trials"], sort=False):
        errors = part.pivot_table("absolute_error", "table", "history").clip(lower=TINY)
        alone, helped = np.log(errors.to_numpy()).T
        resampled = np.random.default_rng(0).choice(helped - alone, (2000, len(alone))).mean(axis=1)
        logs = alone.mean(), helped.mean(), (helped - alone).mean()
        figures = np.exp([*logs, *np.quantile(resampled, [0.025, 0.975])])
        rows.append([name, trials, *figures, *part.groupby("history").coverage.mean()])
    errors = ["alone", "with_history", "ratio", "low", "high"]
    columns = ["predictor", "trials", *errors, "coverage_alone", "coverage_with_history"]
    return pd.DataFrame(rows, columns=columns).sort_values("predictor", kind="stable")


def searched(split: Split, trials: int, rng: np.random.Generator) -> CurveSet:
    """Random runs, each stopped once its best report trails the finished runs' median."""
    curves: list[Curve] = []
    finished: list[Trace] = []
    for curve in (split.train[i] for i in rng.permutation(len(split.train))[:trials]):
        trace, behind = as_trace(curve, split.table.direction), np.zeros(0)
        if len(finished) >= STARTUP:
            others = [np.interp(trace.steps, other.steps, other.losses) for other in finished]
            trails = np.minimum.accumulate(trace.losses) > np.median(others, axis=0)
            behind = trace.steps[:-1][trails[:-1]]
        if len(behind):
            kept = curve.steps <= behind[0]
            curves.append(
                Curve(curve.values[kept], curve.params, steps=curve.steps[kept], status="stopped")
            )
        else:
            curves.append(curve)
            finished.append(trace)
    return CurveSet(curves, direction=split.table.direction)


def _study(
    split: Split, kin: list[Split], names: list[str], rng: np.random.Generator, seed: int
) -> Iterator[dict[str, Any]]:
    earlier = History(
        searched(kin[i], OLD_TRIALS, rng) for i in rng.permutation(len(kin))[:STUDIES]
    )
    own, horizon = searched(split, max(TRIALS), rng), max(c.steps[-1] for c in split.table.curves)
    running = [prefix_of(split.train[i], OBSERVED) for i in rng.permutation(len(split.train))]
    tested = [split.test[i] for i in rng.permutation(len(split.test))[:FORECASTS]]
    for trials in TRIALS:
        curves = own[:trials] or running[:RUNNING]
        for name in names:
            for history in (History(), earlier):
                evidence = Evidence(curves, [horizon] * len(curves), "last", history, Cache())
                predictor = build(name, split.table.direction, seed).fit(evidence)
                case = {"predictor": name, "table": split.table.name, "trials": trials}
                for curve in tested:
                    forecast = predictor.forecast(prefix_of(curve, OBSERVED), horizon)
                    yield case | {"history": bool(history)} | measure(forecast, curve, split.unit)
