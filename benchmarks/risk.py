"""How often the best trial is lost at each `risk`. Without TABLES, on simulated tasks.

python benchmarks/risk.py [TABLES...]
"""

import argparse

import numpy as np
import pandas as pd

from lc_pruners import Curve, CurveSet
from lc_pruners.analysis.replay.pruners import Contender
from lc_pruners.bench.compare import Plan, compare
from lc_pruners.bench.tables import Table, load_tables
from lc_pruners.predictors.pretrained.training.generator import Task

# Far from the seeds that the network was trained on.
FIRST_SEED = 10**12


def simulated_table(index: int) -> Table:
    task, rng = Task(FIRST_SEED + index), np.random.default_rng(index)
    points = task.place(rng.random((134, task.n_params)))
    runs = task.run(points, rng)
    curves = [
        Curve(losses[:length], {f"x{i}": x for i, x in enumerate(point.tolist())})
        for losses, length, point in zip(runs.losses, runs.lengths, points, strict=True)
    ]
    judge_by = "best" if task.by_best else "last"
    return Table(str(index), "simulated", CurveSet(curves), "minimize", judge_by)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*")
    parser.add_argument("--tasks", type=int, default=300, help="simulated tasks")
    parser.add_argument("--seeds", type=int, default=30, help="studies of each of TABLES")
    parser.add_argument("--trials", type=int, nargs="+", default=[15, 100])
    parser.add_argument("--risk", type=float, nargs="+", default=[0.02, 0.1, 0.3])
    parser.add_argument("--predictor", default="pretrained")
    parser.add_argument("--jobs", type=int)
    args = parser.parse_args()

    if args.tables:
        tables, seeds = load_tables(args.tables), args.seeds
    else:
        tables, seeds = [simulated_table(i) for i in range(args.tasks)], 1
    rows = {}
    for trials in args.trials:
        contenders = [Contender(args.predictor, risk) for risk in args.risk]
        result = compare(tables, contenders, Plan(trials=trials, seeds=seeds), args.jobs)
        for contender in contenders:
            overall = result.overall[str(contender)].values
            scores = result.families[str(contender)]
            rows[trials, contender.risk] = {
                "speed_up": overall["speed_up"],
                "cost": overall["cost"],
                "lost": 1 - overall["kept"],
                **{family: 1 - score.values["kept"] for family, score in scores.items()},
            }
    print(pd.DataFrame(rows).T.rename_axis(["trials", "risk"]).round(3).to_string())


if __name__ == "__main__":
    main()
