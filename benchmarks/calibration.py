"""The chance of winning that the pruner gives, beside how often such trials really won.

python benchmarks/calibration.py [TABLES...]

Each forecast in a pruned random search counts once. Without TABLES, it uses the bundled ones.
"""

from itertools import pairwise

import numpy as np
from common import parser_for, print_means, seeds_of

from lc_pruners import RolloutPruner
from lc_pruners.analysis.replay.sampler import Configurations, RecordedSampler
from lc_pruners.analysis.replay.search import Recording, play
from lc_pruners.bench.tables import load_tables
from lc_pruners.curves import SIGNS
from lc_pruners.predictors.rungs import RUNGS

TRIALS = 50
EDGES = [0, 0.01, 0.03, 0.1, 0.25, 0.5, 1]
BINS = [f"{low:.0%} to {high:.0%}" for low, high in pairwise(EDGES)]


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


def forecasts(table, seeds):
    recording = Recording(table.curves, table.direction, table.losses)
    configurations = Configurations(table.curves)
    for seed in seeds:
        order = np.random.default_rng(seed).permutation(len(table.curves)).tolist()
        witness = Witness(table.judge_by)
        play(recording, RecordedSampler(configurations, order), witness, min(TRIALS, len(order)))
        for number, chance, bar in witness.seen:
            yield {
                "search": f"{table.name} {seed}",
                "bin": BINS[np.digitize(chance, EDGES[1:-1])],
                "given": chance,
                "won": table.losses[order[number]] < SIGNS[table.direction] * bar,
            }


def main():
    parser = parser_for(__doc__, seeds=4, first_seed=100)
    parser.add_argument("tables", nargs="*")
    args = parser.parse_args()
    rows = []
    for table in load_tables(args.tables):
        rows += forecasts(table, seeds_of(args))
    print_means(sorted(rows, key=lambda row: row["given"]), ["bin"], "given", "won")


if __name__ == "__main__":
    main()
