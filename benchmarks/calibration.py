"""Draws the forecast chance against how often trials really beat the bar, in pruned studies.

python benchmarks/calibration.py calibration.png [TABLES...]
"""

import argparse

import numpy as np
from matplotlib.figure import Figure

from lc_pruners import RolloutPruner
from lc_pruners.analysis.replay.sampler import Configurations, RecordedSampler
from lc_pruners.analysis.replay.search import Recording, play
from lc_pruners.bench.tables import load_tables
from lc_pruners.curves import SIGNS
from lc_pruners.predictors.rungs import RUNGS
from lc_pruners.study.scoring import loss_of

EDGES = [0, 0.001, 0.003, 0.01, 0.03, 0.1, 0.25, 0.5, 0.75, 1]


class Witness(RolloutPruner):
    """Prunes as usual, and remembers each forecast."""

    def __init__(self, judge_by):
        super().__init__(judge_by=judge_by)
        self.seen = []

    def prune(self, study, trial):
        if len(trial.intermediate_values) not in RUNGS:
            return False
        decision = self.explain(study, trial)
        if decision.chance is not None:
            self.seen.append((trial.number, decision.chance, decision.bar))
        return decision.stop


def forecasts(table, judge_by, seeds):
    """A (chance, won) pair for each forecast."""
    losses = np.array([loss_of(curve, table.direction, judge_by) for curve in table.curves])
    recording = Recording(table.curves, table.direction, losses)
    configurations = Configurations(table.curves)
    for seed in range(seeds):
        order = np.random.default_rng(seed).permutation(len(losses)).tolist()
        witness = Witness(judge_by)
        play(recording, RecordedSampler(configurations, order), witness, min(50, len(order)))
        for number, chance, bar in witness.seen:
            yield chance, losses[order[number]] < SIGNS[table.direction] * bar


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("picture")
    parser.add_argument("tables", nargs="*")
    parser.add_argument("--seeds", type=int, default=10)
    args = parser.parse_args()

    tables = load_tables(args.tables)
    figure = Figure(figsize=(5.5, 5), layout="constrained")
    axes = figure.subplots()
    axes.plot([1e-4, 1], [1e-4, 1], color="0.6", linestyle="--", label="perfect")
    for judge_by in ("last", "best"):
        pairs = np.array([p for table in tables for p in forecasts(table, judge_by, args.seeds)])
        bins = np.digitize(pairs[:, 0], EDGES[1:-1])
        means = np.array([pairs[bins == i].mean(axis=0) for i in np.unique(bins)])
        print(judge_by, len(pairs), "forecasts (chance, won):", means.round(4).tolist())
        axes.plot(*means[means[:, 1] > 0].T, marker="o", label=f"judged by {judge_by} report")
    axes.set(xscale="log", yscale="log", xlabel="Forecast chance of beating the bar")
    axes.set(ylabel="Share that did", title="Below the line, forecasts are cautious")
    axes.legend()
    figure.savefig(args.picture, dpi=90)


if __name__ == "__main__":
    main()
