"""Time the forest's rollouts against scikit-learn's `predict`, and against the curves' length.

python benchmarks/forest_speed.py
"""

import time

import numpy as np
from sklearn.ensemble import RandomForestRegressor

from lc_pruners import Curve, ForestPredictor
from lc_pruners.predictors.base import Evidence
from lc_pruners.predictors.forest.effort import IN_STUDY
from lc_pruners.predictors.forest.trees import Trees


def milliseconds(call, repeats):
    """The median CPU time of a call."""
    times = []
    for _ in range(repeats):
        start = time.process_time()
        call()
        times.append(time.process_time() - start)
    return 1e3 * np.median(times)


def roll(predict, rollouts):
    windows = np.full((rollouts, 4), 0.5)
    for _ in range(IN_STUDY.checkpoints):
        windows = np.column_stack([windows[:, 1:], predict(windows)])


def compare_rollouts():
    """The same trees each way. `predict` does less: it gives no variance."""
    x = np.random.default_rng(0).random((600, 4))
    forest = RandomForestRegressor(IN_STUDY.trees, max_depth=IN_STUDY.depth, random_state=0)
    trees, n = Trees.of(forest.fit(x, x.mean(axis=1)).estimators_), IN_STUDY.rollouts
    print(f"{n} rollouts of {IN_STUDY.checkpoints} steps through {IN_STUDY.trees} trees")
    ways = {
        "arrays, all rollouts together": (lambda: roll(lambda w: trees.predict(w)[0], n), 100),
        "predict, all rollouts together": (lambda: roll(forest.predict, n), 20),
        "predict, one rollout at a time": (lambda: [roll(forest.predict, 1) for _ in range(n)], 3),
    }
    for name, (call, repeats) in ways.items():
        print(f"  {name:32}{milliseconds(call, repeats):9.2f} ms")


def runs(reports):
    rng, progress = np.random.default_rng(0), np.arange(1, reports + 1) / reports
    shape = 1 / (1 + 20 * progress)
    return [floor + shape + rng.normal(0, 0.005, reports) for floor in rng.random(12)]


def time_forecast(reports):
    *curves, new = runs(reports)
    evidence = Evidence(map(Curve, curves), [reports] * len(curves), "last")
    predictor, prefix = ForestPredictor().fit(evidence), Curve(new[: reports // 5])
    return milliseconds(lambda: predictor.forecast(prefix, reports).chance_to_beat(0.1), 100)


if __name__ == "__main__":
    compare_rollouts()
    print("One forecast and its chance, from the first fifth of a run")
    for reports in (50, 500, 5_000, 50_000):
        print(f"  {reports:6,} reports{time_forecast(reports):9.2f} ms")
