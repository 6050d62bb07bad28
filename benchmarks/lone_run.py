"""Forecasts of one run with no other, beside its last value and a power-law fit.

python benchmarks/lone_run.py tables/
"""

import argparse

import numpy as np
import pandas as pd
from common import draws, with_interval
from scipy.stats import norm, t

from lc_pruners import forecast_run
from lc_pruners.bench.forecast_split import prefix_of
from lc_pruners.bench.forecasts import SHARES
from lc_pruners.bench.tables import load_tables
from lc_pruners.curves import origin_of

EXPONENTS = np.geomspace(0.05, 4, 40)
OTHERS = 10


def last_value(curve, until):
    """With the interval of a random walk whose moves are the size of the run's."""
    last = curve.values[-1]
    moves = np.diff(curve.values)
    left = len(curve) * (until - curve.steps[-1]) / (curve.steps[-1] - origin_of(curve.steps))
    half = norm.ppf(0.95) * np.sqrt(left * (moves**2).sum() / max(len(moves), 1))
    return last - half, last, last + half


def power_law(curve, until):
    """c + a * step**-b by least squares, with its linearised prediction interval."""
    y, n = curve.values, len(curve)
    if n < 4:
        return last_value(curve, until)
    x = np.r_[curve.steps, until] - origin_of(curve.steps)
    x /= x[0]
    powers = x ** -EXPONENTS[:, None]
    centred = powers - powers[:, :n].mean(axis=1, keepdims=True)
    sizes = centred[:, :n] @ y / (centred[:, :n] ** 2).sum(axis=1)
    fits = y.mean() + sizes[:, None] * centred
    errors = ((fits[:, :n] - y) ** 2).sum(axis=1)
    best = errors.argmin()
    slopes = np.c_[np.ones(n + 1), powers[best], powers[best] * np.log(x)]
    leverage = ((slopes[n] @ np.linalg.pinv(slopes[:n])) ** 2).sum()
    half = t.ppf(0.95, n - 3) * np.sqrt(errors[best] / (n - 3) * (1 + leverage))
    return fits[best, n] - half, fits[best, n], fits[best, n] + half


def measure(table, runs, rng):
    whole = [c for c in table.curves if len(c) > 4 and np.isfinite(c.values).all()]
    whole = [whole[i] for i in rng.permutation(len(whole))]
    for number, curve in enumerate(whole[:runs]):
        until, end, unit = curve.steps[-1], curve.values[-1], np.ptp(curve.values) or 1.0
        rest = whole[:number] + whole[number + 1 :]
        others = [rest[i] for i in rng.permutation(len(rest))[:OTHERS]]
        for share in SHARES:
            start, way = prefix_of(curve, share), table.direction
            forecasts = {
                "alone": forecast_run(start, until, direction=way).score(),
                "last value": last_value(start, until),
                "power law": power_law(start, until),
                f"{OTHERS} others": forecast_run(
                    start, until, others=others, direction=way
                ).score(),
            }
            for name, (low, median, high) in forecasts.items():
                yield {
                    "family": table.family,
                    "run": f"{table.name}/{number}",
                    "method": name,
                    "observed": share,
                    "coverage": float(low <= end <= high),
                    "error": min(abs(median - end) / unit, 1),
                    "width": min((high - low) / unit, 10),
                }


def with_intervals(rows, column):
    """Families weigh equally. The intervals resample the runs of each."""
    families, rng = [], np.random.default_rng(0)
    for _, own in rows.groupby("family"):
        runs = own.pivot(index="run", columns=["method", "observed"], values=column)
        # Shuffled, so that families of one size do not all draw the same places.
        families.append(rng.permutation(runs.to_numpy())[draws(len(runs))].mean(axis=1))
    cells = [with_interval(samples, ".2f") for samples in np.mean(families, axis=0).T]
    return pd.Series(cells, runs.columns).unstack()


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("tables", nargs="*", help="default: the bundled tables")
    parser.add_argument("--runs", type=int, default=50, help="of each table")
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    rng = np.random.default_rng(args.seed)
    tables = load_tables(args.tables)
    rows = pd.DataFrame([row for table in tables for row in measure(table, args.runs, rng)])
    for column in ("coverage", "error", "width"):
        print(f"{column}\n{with_intervals(rows, column).to_string()}\n")
    families = rows.pivot_table(["coverage", "error"], "family", "method")
    print(families.round(2).to_string())


if __name__ == "__main__":
    main()
