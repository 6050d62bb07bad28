"""Draw the live page's picture, part of the way through a real search with several workers.

python benchmarks/draw_live.py docs/images/live.png

The default seed and moment were chosen for a clear picture.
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
from lc_pruners.bench.race.jobs import JOBS

WORKERS = 3


def train(study, job):
    """One trial, which pauses after each report."""
    trial = study.ask()
    for step, loss in enumerate(job(trial, 0), 1):
        trial.report(loss, step)
        if trial.should_prune():
            study.tell(trial, state=optuna.trial.TrialState.PRUNED)
            return
        yield True
    study.tell(trial, loss)


def search(job, n_reports, seed):
    """A worker drawn at random makes each report."""
    sampler = optuna.samplers.TPESampler(seed=seed)
    study = optuna.create_study(sampler=sampler, pruner=RolloutPruner(max_step=job.steps))
    workers = [train(study, job) for _ in range(WORKERS)]
    for turn in np.random.default_rng(seed).integers(WORKERS, size=n_reports):
        while not next(workers[turn], False):
            workers[turn] = train(study, job)
    return study


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("picture", type=Path)
    parser.add_argument("--job", choices=JOBS, default="factors")
    parser.add_argument("--reports", type=int, default=333, help="the moment that is drawn")
    parser.add_argument("--seed", type=int, default=3)
    args = parser.parse_args()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    study = search(JOBS[args.job], args.reports, args.seed)
    trials = analyze(study, metric="validation loss").trials
    running = running_of(trials, [t for t in trials if t.state == "running"], Notes())
    frame = frame_of(running, featured_of(running))
    draw_running(running, frame, colours_of(running, {})).savefig(args.picture, dpi=150)


if __name__ == "__main__":
    main()
