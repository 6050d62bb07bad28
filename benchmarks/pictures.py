"""Draw the manual's pictures. `lc-pruners race` and `bench-forecast` draw the other two.

python benchmarks/pictures.py docs/images [--only live]
"""

import argparse
from itertools import count
from pathlib import Path

import numpy as np
import optuna
from common import report_losses, silence
from matplotlib.figure import Figure

from lc_pruners import Curve, PretrainedPredictor, RolloutPruner, analyze
from lc_pruners.analysis.notes import Notes
from lc_pruners.analysis.running import running_of
from lc_pruners.analysis.running_frame import frame_of
from lc_pruners.analysis.running_picture import colours_of, draw_running, featured_of
from lc_pruners.bench.race.jobs import JOBS
from lc_pruners.bench.tables import load_tables
from lc_pruners.curves import SIGNS
from lc_pruners.plot import plot_forecast, plot_study
from lc_pruners.predictors.pretrained.training.generator import KINDS, Task

TRIALS, SEEN, COLUMNS = 60, 6, 4
# The live picture's search, and the report after which it is drawn. They give a clear picture.
WORKERS, SEED, MOMENT = 3, 3, 333


def replayed(curves):
    """A pruned study of the table's first runs."""

    def objective(trial):
        curve = curves[trial.number]
        for name in curve.params:
            trial.suggest_categorical(name, list(dict.fromkeys(c.params[name] for c in curves)))
        return report_losses(trial, curve.values)

    study = optuna.create_study(pruner=RolloutPruner())
    for curve in curves[:TRIALS]:
        study.enqueue_trial(curve.params)
    study.optimize(objective, TRIALS)
    return study


def draw_study(path):
    curves = load_tables(only="mlp_digits")[0].curves
    axes = plot_study(replayed(curves))
    axes.set(xlabel="epoch", ylabel=curves.metric)
    axes.figure.savefig(path, dpi=110)


def draw_forecast(path):
    curves = load_tables(only="mlp_digits")[0].curves
    prefix = Curve(curves[TRIALS].values[:SEEN], curves[TRIALS].params)
    forecast = PretrainedPredictor().fit(curves[:TRIALS]).forecast(prefix, until=len(curves[0]))
    axes = plot_forecast(prefix, forecast, bar=replayed(curves).best_value)
    axes.set(xlabel="epoch", ylabel=curves.metric)
    axes.figure.savefig(path, dpi=110)


def draw_panel(axes, curves, title):
    """All the curves as losses, with the three that end best in colour."""
    curves = sorted((c for c in curves if np.isfinite(c).all()), key=lambda c: c[-1])
    for rank, curve in enumerate(curves):
        axes.plot(curve, **({"zorder": 3} if rank < 3 else {"color": "0.6", "linewidth": 0.4}))
    low, high = min(map(min, curves)), np.quantile([curve[0] for curve in curves], 0.8)
    axes.set(ylim=(low - 0.05 * (high - low), high + 0.1 * (high - low)), yticks=[])
    axes.set_title(title, fontsize=9)


def draw_generator(path):
    """The bundled tables above synthetic tasks, to check the generator by eye."""
    tables, rng = load_tables(), np.random.default_rng(0)
    rows = -(-len(tables) // COLUMNS) + 2
    figure = Figure(figsize=(2.6 * COLUMNS, 2 * rows), layout="constrained")
    panels = iter(figure.subplots(rows, COLUMNS).flat)
    for table in tables:
        curves = [SIGNS[table.direction] * curve.values for curve in table.curves[:TRIALS]]
        draw_panel(next(panels), curves, f"real: {table.name}")
    tasks, kinds = map(Task, count()), list(KINDS)
    for i, axes in enumerate(panels):
        task = next(task for task in tasks if task.kind == kinds[i % len(kinds)])
        runs = task.run(task.place(rng.random((TRIALS, task.n_params))), rng)
        curves = [losses[:n] for losses, n in zip(runs.losses, runs.lengths, strict=True)]
        draw_panel(axes, curves, f"synthetic: {task.kind}")
    figure.savefig(path, dpi=80)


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


def draw_live(path):
    """The live page's picture, part of the way through a real search with several workers."""
    study = search(JOBS["factors"], MOMENT, SEED)
    trials = analyze(study, metric="validation loss").trials
    running = running_of(trials, [t for t in trials if t.state == "running"], Notes())
    frame = frame_of(running, featured_of(running))
    draw_running(running, frame, colours_of(running, {})).savefig(path, dpi=150)


PICTURES = {
    "study": draw_study,
    "forecast": draw_forecast,
    "generator": draw_generator,
    "live": draw_live,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", nargs="+", choices=PICTURES, default=list(PICTURES))
    args = parser.parse_args()
    silence()
    args.folder.mkdir(parents=True, exist_ok=True)
    for name in args.only:
        path = args.folder / f"{name}.png"
        PICTURES[name](path)
        print(f"Drew {path}")


if __name__ == "__main__":
    main()
