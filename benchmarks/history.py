"""What `history=` does for short studies, from a related table and from an unrelated one.

A related table is the next of the same family; an unrelated one is from the next family.

python benchmarks/history.py TABLES
"""

import argparse

import numpy as np
import optuna
import pandas as pd

from lc_pruners import CurveSet, RolloutPruner
from lc_pruners.analysis.replay.sampler import Configurations, RecordedSampler
from lc_pruners.analysis.replay.search import Recording, play
from lc_pruners.bench.measures import MEASURES, measure
from lc_pruners.bench.tables import load_tables

TRIALS, OLD_RUNS = 20, 100


def old_study(table, seed):
    rows = np.random.default_rng([seed, 1]).permutation(len(table.curves))[:OLD_RUNS]
    return CurveSet([table.curves[row] for row in rows], direction=table.direction)


def scores(table, sources, seeds):
    recording = Recording(table.curves, table.direction, table.losses)
    configurations = Configurations(table.curves)

    def search(pruner, seed):
        order = np.random.default_rng(seed).permutation(len(table.curves)).tolist()
        return play(recording, RecordedSampler(configurations, order), pruner, TRIALS)

    unpruned = [search(optuna.pruners.NopPruner(), seed) for seed in range(seeds)]
    for name, source in sources.items():
        searches = [
            search(RolloutPruner(history=source and old_study(source, seed)), seed)
            for seed in range(seeds)
        ]
        values = measure(recording, searches, unpruned, np.full((1, seeds), 1 / seeds))[:, 0]
        yield {"family": table.family, "history": name, **dict(zip(MEASURES, values, strict=True))}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="+")
    parser.add_argument("--seeds", type=int, default=20)
    args = parser.parse_args()

    tables, rows = load_tables(args.tables), []
    for i, table in enumerate(tables):
        others = tables[i + 1 :] + tables[:i]
        kin = [t for t in others if t.family == table.family]
        kin = [t for t in kin if t.curves[0].params.keys() & table.curves[0].params.keys()]
        stranger = next(t for t in others if t.family != table.family)
        if kin:
            sources = {"none": None, "related": kin[0], "unrelated": stranger}
            rows += scores(table, sources, args.seeds)
    frame = pd.DataFrame(rows).assign(speed_up=lambda f: np.log(f.speed_up))
    families = frame.groupby(["history", "family"]).mean()
    overall = families.groupby("history").mean()
    print(np.exp(families.speed_up).unstack().round(2).to_string(), end="\n\n")
    print(overall.assign(speed_up=np.exp(overall.speed_up)).round(3).to_string())


if __name__ == "__main__":
    main()
