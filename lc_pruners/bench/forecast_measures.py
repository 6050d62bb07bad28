"""How good one forecast was, and how such figures are averaged."""

from __future__ import annotations

import math

import numpy as np
import pandas as pd

from lc_pruners.curves import LARGEST, Array, Curve
from lc_pruners.forecast import Forecast

# Over one table's runs. A log-likelihood or a ratio has no bound, so one run could set its mean.
OVER_RUNS = {
    "squared_error": "mean",
    "absolute_error": "mean",
    "log_likelihood": "median",
    "crps": "mean",
    "coverage": "mean",
    "roughness": "median",
    "fit_seconds": "mean",
    "forecast_ms": "mean",
}
# These differ between tables by orders of magnitude, so tables are averaged geometrically.
GEOMETRIC = ["squared_error", "absolute_error", "crps", "roughness"]
# Stands in for zero, in units, wherever a logarithm or a ratio is taken.
TINY = 1e-6


def measure(forecast: Forecast, curve: Curve, unit: float) -> dict[str, float]:
    """Score a forecast of this curve's final value."""
    finite = np.isfinite(curve.values)
    real = np.interp(forecast.steps, curve.steps[finite], curve.values[finite])
    errors = np.clip((forecast.paths[:, -1] - real[-1]) / unit, -LARGEST, LARGEST)
    errors[np.isnan(errors)] = LARGEST  # pandas would leave a failed forecast out of the means.
    low, median, high = np.quantile(errors, [0.05, 0.5, 0.95])
    mean, std = errors.mean(), max(errors.std(), TINY)
    roughness = math.nan
    if len(real) > 2 and (real_bend := bend(forecast.steps, real)) > TINY * unit:
        roughness = float(np.median(bend(forecast.steps, forecast.paths)) / real_bend)
    return {
        "squared_error": mean**2,
        "absolute_error": abs(median),
        "log_likelihood": -((mean / std) ** 2 + math.log(2 * math.pi)) / 2 - math.log(std),
        "crps": crps(errors),
        "coverage": float(low <= 0 <= high),
        "roughness": roughness,
    }


def crps(errors: Array) -> float:
    """E|X - y| - E|X - X'| / 2, for samples of X - y."""
    n = len(errors)
    return float(np.abs(errors).mean() - np.sort(errors) @ (2 * np.arange(n) - n + 1) / n**2)


def bend(steps: Array, values: Array) -> Array:
    """The mean distance of a point from the line between its neighbours."""
    place = (steps[1:-1] - steps[:-2]) / (steps[2:] - steps[:-2])
    line = values[..., :-2] + place * (values[..., 2:] - values[..., :-2])
    return np.abs(values[..., 1:-1] - line).mean(axis=-1)


def by_table(runs: pd.DataFrame) -> pd.DataFrame:
    """One row for each predictor, table and share observed."""
    keys = ["predictor", "table", "observed"]
    return runs.groupby(keys, sort=False).agg(OVER_RUNS).reset_index()


def overall(tables: pd.DataFrame) -> pd.DataFrame:
    """From `by_table`'s rows, one for each predictor and share observed."""
    own = tables.copy()
    own[GEOMETRIC] = np.log(own[GEOMETRIC].clip(lower=TINY))
    means = own.groupby(["predictor", "observed"], sort=False)[list(OVER_RUNS)].mean()
    means[GEOMETRIC] = np.exp(means[GEOMETRIC])
    return means.reset_index()
