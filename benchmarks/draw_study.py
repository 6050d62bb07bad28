"""Draw the docs' pictures of a study and of a forecast, from a bundled table.

python benchmarks/draw_study.py docs/images
"""

import argparse
from pathlib import Path

import optuna

from lc_pruners import Curve, PretrainedPredictor, RolloutPruner
from lc_pruners.bench.tables import load_tables
from lc_pruners.plot import plot_forecast, plot_study

TRIALS = 60
SEEN = 6


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    curves = load_tables(only="mlp_digits")[0].curves

    def objective(trial):
        curve = curves[trial.number]
        for name in curve.params:
            trial.suggest_categorical(name, list(dict.fromkeys(c.params[name] for c in curves)))
        for step, loss in enumerate(curve.values, 1):
            trial.report(loss, step)
            if trial.should_prune():
                raise optuna.TrialPruned
        return curve.values[-1]

    optuna.logging.set_verbosity(optuna.logging.WARNING)
    study = optuna.create_study(pruner=RolloutPruner())
    for curve in curves[:TRIALS]:
        study.enqueue_trial(curve.params)
    study.optimize(objective, TRIALS)
    print(study.pruner.summary(study))
    ax = plot_study(study)
    ax.set(xlabel="epoch", ylabel=curves.metric)
    ax.figure.savefig(folder / "study.png", dpi=110)

    prefix = Curve(curves[TRIALS].values[:SEEN], curves[TRIALS].params)
    forecast = PretrainedPredictor().fit(curves[:TRIALS]).forecast(prefix, until=len(curves[0]))
    ax = plot_forecast(prefix, forecast, bar=study.best_value)
    ax.set(xlabel="epoch", ylabel=curves.metric)
    ax.figure.savefig(folder / "forecast.png", dpi=110)


if __name__ == "__main__":
    main()
