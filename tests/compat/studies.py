"""Seeded studies, played through public names alone, so that any commit can run them.

    PYTHONPATH=tests/support python tests/compat/studies.py decisions|pickles

That records this commit's decisions, or its pickles. Record decisions again only for a change that
is meant to alter them. Never record the pickles of a release again.
"""

import gzip
import pickle
import sys
from functools import partial
from pathlib import Path

import numpy as np
import optuna
from optuna.trial import TrialState
from scripted import Script, decay, easy, new_study, play, shares

import lc_pruners
from lc_pruners import Curve, ForestPredictor, PretrainedPredictor, RolloutPruner

HERE = Path(__file__).parent
DECISIONS = HERE / "decisions.txt"
LENGTH = 16


def scripts(seed, n=20):
    """Noisy curves that cross. One diverges, and one recovers."""
    rng = np.random.default_rng(seed)
    made = []
    for x, pace in rng.random((n, 2)).tolist():
        values = decay(rng, x, shares(LENGTH) * (0.5 + 2 * pace), 0.01)
        made.append(Script(values, {"x": x, "pace": pace}))
    made[2].values[3:] = made[4].values[1] = np.nan
    return made


def curves(seed):
    return [Curve(script.values, script.params) for script in scripts(seed)]


def take_turns(waiting, workers, begin, advance):
    """Workers report in a seeded order. `advance` says whether the trial goes on."""
    rng, running = np.random.default_rng(0), []
    while waiting or running:
        while waiting and len(running) < workers:
            script = waiting.pop(0)
            running.append((begin(script), script, script.reports()))
        trial, script, reports = running.pop(rng.integers(len(running)))
        if advance(trial, script, *reports.pop(0)):
            running.append((trial, script, reports))


def optuna_study(seed, workers=1, n=20, objective=lambda values: values[-1], **arguments):
    """For each trial: the first letter of the reason at each report, and its explanation."""
    study, reasons = new_study(**arguments), {}

    def begin(script):
        spaces = {k: optuna.distributions.FloatDistribution(v, v) for k, v in script.params.items()}
        return study.ask(spaces)

    def advance(trial, script, step, value):
        trial.report(value, step)
        stop = trial.should_prune()
        reasons.setdefault(trial.number, []).append(study.pruner.explain(study, trial).reason[0])
        if stop:
            study.tell(trial, state=TrialState.PRUNED)
        elif step == LENGTH:
            study.tell(trial, np.nan_to_num(objective(script.values), nan=9.0))
        return not stop and step < LENGTH

    take_turns(scripts(seed, n), workers, begin, advance)
    return [
        f"{t.number} {''.join(reasons[t.number])} {study.pruner.explain(study, t)}"
        for t in study.trials
    ]


def ray_search(seed, workers=1, **arguments):
    """For each trial: its last step, and the stop that its record then holds."""
    from tuning import new_trial, report

    scheduler = lc_pruners.RolloutScheduler(metric="loss", mode="min", **arguments)
    lines, names = {}, iter(range(100))

    def begin(script):
        trial = new_trial(0.0, trial_id=f"t{next(names)}")
        trial.config = script.params
        return trial

    def advance(trial, script, step, value):
        goes_on = report(scheduler, trial, step, value, last=step == LENGTH)
        stop = trial.run_metadata.lc_pruners["stop"]
        lines[trial.trial_id] = f"{trial.trial_id} {step} {stop.get('explanation', 'Kept.')}"
        return goes_on

    take_turns(scripts(seed), workers, begin, advance)
    return list(lines.values())


STUDIES = {
    "optuna": partial(optuna_study, 0, n=90),
    "optuna, by the best report": partial(optuna_study, 1, objective=np.nanmin, min_delta=0.01),
    "optuna, another objective": partial(optuna_study, 2, objective=lambda y: y[-4:].mean()),
    "optuna, many workers": partial(optuna_study, 3, 6, max_step=LENGTH),
    "optuna, many workers, top 2": partial(optuna_study, 4, 8, max_step=LENGTH, top_k=2),
    "optuna, history": lambda: optuna_study(5, history=curves(50)),
    "optuna, dry run": partial(optuna_study, 6, 2, dry_run=True),
    "optuna, forest": partial(optuna_study, 7, 2, predictor="forest"),
    "optuna, fitted": lambda: optuna_study(8, predictor=PretrainedPredictor().fit(curves(51))),
    "optuna, vrnn": partial(optuna_study, 9, n=7, predictor="vrnn"),
    "ray": partial(ray_search, 10, grace_period=2),
    "ray, many workers": partial(ray_search, 11, 8, max_t=LENGTH),
    "ray, dry run": partial(ray_search, 12, 3, max_t=LENGTH, dry_run=True),
    "ray, forest, history": lambda: ray_search(13, predictor="forest", history=curves(52)),
}


def stored_objects():
    """What users pickle. The predictors have been used, so they hold whatever they cache."""
    predictors = {
        kind.__name__: kind(seed=2).fit(curves(51))
        for kind in (PretrainedPredictor, ForestPredictor, lc_pruners.VRNNPredictor)
    }
    start = Curve([1.2, 1.0, 0.9], {"x": 0.5, "pace": 0.5})
    forecasts = {name: p.forecast(start, LENGTH) for name, p in predictors.items()}
    study = play(easy(n=12, winner=3), n_warmup_steps=3, history=curves(50))
    return {
        "study": study,
        "decision": study.pruner.explain(study, 11),
        "pruner": RolloutPruner(risk=0.2, max_step=30, n_warmup_steps=6, top_k=2, seed=4),
        "pruner, forest": RolloutPruner(predictor="forest", n_warmup_steps=6),
        "pruner, fitted": RolloutPruner(
            predictor=predictors["PretrainedPredictor"], n_warmup_steps=6
        ),
        "scheduler": lc_pruners.RolloutScheduler(
            metric="loss", mode="min", grace_period=6, predictor=ForestPredictor()
        ),
        "medians": {name: float(f.quantile(0.5)[-1]) for name, f in forecasts.items()},
        **predictors,
    }


if __name__ == "__main__":
    if sys.argv[1] == "decisions":
        lines = (f"{name} | {line}\n" for name, study in STUDIES.items() for line in study())
        DECISIONS.write_text("".join(lines))
    else:
        pickles = {name: pickle.dumps(thing) for name, thing in stored_objects().items()}
        (HERE / "pickles.gz").write_bytes(gzip.compress(pickle.dumps(pickles), mtime=0))
