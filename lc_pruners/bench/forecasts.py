"""Every predictor's forecasts of the same held-out runs."""

from __future__ import annotations

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from lc_pruners.bench.baselines import LastValue, LCNet, ParametricFit, StaticForest
from lc_pruners.bench.forecast_measures import measure
from lc_pruners.bench.forecast_split import Split, prefix_of
from lc_pruners.curves import SIGNS, Curve, Direction
from lc_pruners.forecast import Forecast
from lc_pruners.predictors.base import Predictor
from lc_pruners.predictors.forest import ForestPredictor
from lc_pruners.predictors.registry import CLASSES, make_predictor

BASELINES: dict[str, type[Predictor]] = {
    "last-value": LastValue,
    "static-forest": StaticForest,
    "parametric": ParametricFit,
    "lcnet": LCNet,
}
NAMES = [*CLASSES, "paper-forest", *BASELINES]
SHARES = (0.1, 0.2, 0.4, 0.8)
# The share observed in the pictures.
MAIN_SHARE = 0.2
# The first table's held-out runs at these ranks, from best to worst, are kept as examples.
EXAMPLE_RANKS = (0.05, 0.5, 0.9)


@dataclass
class Results:
    """`runs` has a row for each forecast; `examples` holds whole curves beside their forecasts."""

    runs: pd.DataFrame
    examples: dict[str, list[tuple[Curve, Forecast]]]


def build(name: str, direction: Direction = "minimize", seed: int = 0) -> Predictor:
    if name == "paper-forest":
        return ForestPredictor(direction=direction, seed=seed, variant="paper")
    cls = BASELINES.get(name) or type(make_predictor(name, seed))
    return cls(direction=direction, seed=seed)


def compare_forecasts(splits: Sequence[Split], names: Sequence[str], seed: int) -> Results:
    """Fit each predictor on each table, then forecast its held-out runs."""
    rows: list[dict[str, Any]] = []
    examples = {}
    jobs = [(split, name) for split in splits for name in names]
    # One thread, so that CPU time is comparable between predictors.
    with threadpool_limits(1):
        for split, name in tqdm(jobs, desc="Forecasting", unit="fit", leave=False, disable=None):
            predictor = build(name, split.table.direction, seed)
            start = time.process_time()
            predictor.fit(split.train)
            seconds = time.process_time() - start
            fit = {"predictor": name, "fit_seconds": seconds}
            rows += [fit | row for share in SHARES for row in _forecasts(predictor, split, share)]
            if split is splits[0]:
                examples[name] = _examples(predictor, split)
    return Results(pd.DataFrame(rows), examples)


def _forecasts(predictor: Predictor, split: Split, share: float) -> Iterator[dict[str, Any]]:
    sign = SIGNS[split.table.direction]
    for curve in split.test:
        prefix = prefix_of(curve, share)
        start = time.process_time()
        forecast = predictor.forecast(prefix, until=curve.steps[-1])
        finals = forecast.paths[:, -1]
        seconds = time.process_time() - start
        yield {
            "table": split.table.name,
            "observed": share,
            "true": sign * (curve.values[-1] - split.median) / split.unit,
            "predicted": sign * (np.median(finals) - split.median) / split.unit,
            "forecast_ms": 1e3 * seconds,
        } | measure(forecast, curve, split.unit)


def _examples(predictor: Predictor, split: Split) -> list[tuple[Curve, Forecast]]:
    ranked = sorted(split.test, key=lambda curve: SIGNS[split.table.direction] * curve.values[-1])
    chosen = dict.fromkeys(ranked[int(rank * len(ranked))] for rank in EXAMPLE_RANKS)
    return [(c, predictor.forecast(prefix_of(c, MAIN_SHARE), until=c.steps[-1])) for c in chosen]
