"""Draw the live page's picture, part of the way through a real search with four workers.

python benchmarks/draw_live.py docs/images/live.png
"""

import argparse
from pathlib import Path

import numpy as np
import optuna

from lc_pruners import RolloutPruner, analyze
from lc_pruners.analysis.notes import Notes
from lc_pruners.analysis.running import running_of
from lc_pruners.analysis.running_frame import frame_of
from lc_pruners.analysis.running_picture import colours_of, draw_running, featured_of
from lc_pruners.bench.tables import load_tables

WORKERS = 4


def train(trial, curve, curves):
    """Replays a recorded run, and pauses after each report."""
    for name in curve.params:
        trial.suggest_categorical(name, list(dict.fromkeys(c.params[name] for c in curves)))
    for step, loss in enumerate(curve.values, 1):
        trial.report(loss, step)
        if trial.should_prune():
            trial.study.tell(trial, state=optuna.trial.TrialState.PRUNED)
            return
        yield True
    trial.study.tell(trial, curve.values[-1])


def search(curves, n_reports, seed):
    """Random search over the table, in which a worker drawn at random makes each report."""
    rng, study = np.random.default_rng(seed), optuna.create_study(pruner=RolloutPruner())
    order, workers = iter(rng.permutation(len(curves))), [iter(())] * WORKERS
    for turn in rng.integers(WORKERS, size=n_reports):
        while not next(workers[turn], False):
            curve = curves[next(order)]
            study.enqueue_trial(curve.params)
            workers[turn] = train(study.ask(), curve, curves)
    return study


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("picture", type=Path)
    parser.add_argument("--table", default="mlp_digits")
    parser.add_argument("--reports", type=int, default=300, help="the moment that is drawn")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    curves = load_tables(only=args.table)[0].curves
    trials = analyze(search(curves, args.reports, args.seed), metric=curves.metric).trials
    running = running_of(trials, [t for t in trials if t.state == "running"], Notes())
    frame = frame_of(running, featured_of(running))
    draw_running(running, frame, colours_of(running, {})).savefig(args.picture, dpi=150)


if __name__ == "__main__":
    main()
