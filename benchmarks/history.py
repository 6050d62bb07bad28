"""What `history=` does for short searches, from related tables and from misleading ones.

The earlier studies are those of `lc-pruners bench-forecast --transfer`. Misleading ones are the
same, upside down.

python benchmarks/history.py TABLES
"""

import argparse

import numpy as np
import pandas as pd

from lc_pruners import Curve, CurveSet, RolloutPruner
from lc_pruners.analysis.replay.sampler import Configurations, RecordedSampler
from lc_pruners.analysis.replay.search import Recording, play
from lc_pruners.bench.forecast_split import Split
from lc_pruners.bench.forecast_transfer import OLD_TRIALS, STUDIES, relatives, searched
from lc_pruners.bench.tables import load_tables

TRIALS = 20


def upside_down(study):
    curves = (Curve(-c.values, c.params, steps=c.steps, status=c.status) for c in study)
    return CurveSet(curves, direction=study.direction)


def measures(table, search):
    rows = [attempt.row for attempt in search.attempts]
    spent = np.array([attempt.spent for attempt in search.attempts])
    lengths, losses = np.array([len(table.curves[row]) for row in rows]), table.losses[rows]
    finished = np.array([not attempt.stopped for attempt in search.attempts])
    # The share of its steps that a trial spends when it would not have been the best so far.
    wasted = np.where(losses > np.minimum.accumulate(losses), spent / lengths, np.nan)
    return {
        "cost": spent.sum() / lengths.sum(),
        "kept": float(losses[finished].min() == losses.min()),
        "second loser": wasted[1],
        "twentieth loser": wasted[19],
    }


def searches(split, kin, seeds):
    table = split.table
    recording = Recording(table.curves, table.direction, table.losses)
    configurations = Configurations(table.curves)
    for seed in seeds:
        rng = np.random.default_rng(seed)
        order = rng.permutation(len(table.curves)).tolist()
        related = [searched(kin[i], OLD_TRIALS, rng) for i in rng.permutation(len(kin))[:STUDIES]]
        misleading = [upside_down(old) for old in related]
        for name, history in {"none": None, "related": related, "misleading": misleading}.items():
            sampler = RecordedSampler(configurations, order)
            search = play(recording, sampler, RolloutPruner(history=history), TRIALS)
            yield {"history": name, "search": f"{table.name} {seed}", **measures(table, search)}


def with_interval(values):
    """The mean, and its 95% interval as twice the standard error."""
    return f"{values.mean():.3f} ± {2 * values.sem():.3f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="+")
    parser.add_argument("--seeds", type=int, default=12)
    parser.add_argument("--first-seed", type=int, default=0)
    args = parser.parse_args()

    splits = [Split.of(table, len(table.curves), 0) for table in load_tables(args.tables)]
    seeds, rows = range(args.first_seed, args.first_seed + args.seeds), []
    for split in splits:
        if kin := relatives(split, splits):
            rows += searches(split, kin, seeds)
    frame = pd.DataFrame(rows).set_index(["history", "search"]).sort_index()
    changes = frame.drop("none").sub(frame.loc["none"], level="search")
    print(f"{len(frame.loc['none'])} searches of {TRIALS} trials")
    print(frame.groupby("history").agg(with_interval).to_string(), end="\n\nAgainst none:\n")
    print(changes.groupby("history").agg(with_interval).to_string())


if __name__ == "__main__":
    main()
