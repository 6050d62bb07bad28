"""Seeded studies in which something goes wrong, or the winner comes late.

A maker gives the scripts to play, and perhaps those among which the best must finish, a study to
play them in, and how many of them it has played already.
"""

from dataclasses import replace
from functools import partial

import numpy as np
import optuna
from optuna.trial import TrialState
from scripted import Script, begin, decay, easy, new_study, play, shares

K = np.arange(1, 31)


def shuffled(rng, n=40):
    return easy(rng.integers(10**6), n, winner=rng.integers(n))


def penalty(rng, share):
    """The best curves return a penalty."""
    floors = rng.uniform(0.5, 0.9, 30)
    floors[0], floors[rng.random(30) < share] = 0.1, 0.2
    scripts = [Script(f + np.exp(-K / 5), {"f": f}) for f in floors.tolist()]
    return [replace(s, objective=1e9) if s.params["f"] < 0.3 else s for s in scripts]


def hidden_term(rng, weight, tied):
    """The objective adds the model's size, which may also lower the curve."""
    scripts = []
    for x, size in rng.random((40, 2)).tolist():
        values = decay(rng, x - tied * size, shares(30))
        scripts.append(Script(values, {"x": x, "size": size}, objective=values[-1] + weight * size))
    return scripts


ODD = {
    "one report": lambda y: np.zeros(1),
    "last report": lambda y: np.r_[y[:-1], 0.0],
    "leak": lambda y: 0.02 / K,
    "subtle leak": lambda y: y - y[-1] + 0.01,
}


def odd_trial(rng, kind):
    scripts = [Script(f + 1 / K, {"f": f}) for f in rng.uniform(0.5, 0.9, 31).tolist()]
    odd = scripts.pop()
    at = rng.choice([0, 0, 5])
    return [*scripts[:at], replace(odd, values=ODD[kind](odd.values)), *scripts[at:]], scripts


def annealed(rng, length, shape="cosine", epochs=None):
    """One part of the loss falls with the sum of the rates, and one follows the current rate."""
    lr, x, t = 10 ** rng.uniform(-3.5, -1.5), rng.random(), shares(length)
    heat = {
        "cosine": np.cos(np.pi / 2 * t) ** 2,
        "linear": 1 - t,
        "step": 0.1 ** ((t > 0.6) * 1 + (t > 0.85)),
    }[shape]
    progress = np.cumsum(heat) * lr / 1e-3
    values = 0.3 + 0.05 * x + 0.8 / (1 + progress) ** 0.4 + 3 * (lr * heat) ** 0.5
    return Script(values + rng.normal(0, 0.002, length), {"lr": lr, "x": x})


def longer_runs(rng, first, stretched):
    """The first trials are short. A stretched schedule slows the start of the later ones."""
    if stretched:
        short = [
            Script(decay(rng, x + 0.1, shares(first)), {"x": x}) for x in rng.random(10).tolist()
        ]
        later = easy(rng.integers(10**6), 30, winner=rng.integers(30), length=50)
    else:
        short = [annealed(rng, first) for _ in range(10 if first > 3 else 3)]
        later = [annealed(rng, 50) for _ in range(30)]
    return [*short, *later], later


def rescaled(rng, change):
    later = [replace(s, values=change(s.values)) for s in shuffled(rng, 28)]
    return [*shuffled(rng, 12), *later], later


def reshaped(rng):
    """With no parameters to go by, the later loss starts as the old one did, and falls less."""
    old = [Script(f + 1 / K) for f in rng.uniform(0.5, 0.9, 12)]
    later = [Script(f + 0.6 + 0.4 / K) for f in rng.uniform(0.5, 0.9, 30)]
    return [*old, *later], later


def second_descent(rng):
    scripts = []
    for width, x in rng.random((40, 2)).tolist():
        t, wide = shares(30), 1 / (1 + np.exp(-12 * (width - 0.7)))
        bump = 0.15 * np.exp(-(((t - 0.45) / 0.2) ** 2)) - 0.25 / (1 + np.exp(-15 * (t - 0.72)))
        values = decay(rng, 0.3 + 0.2 * x, 2 * t) + wide * bump
        scripts.append(Script(values, {"width": width, "x": x}))
    return scripts


def regularised(rng):
    scripts = []
    for strength, x in rng.random((40, 2)).tolist():
        t = shares(30)
        overfit = 0.8 * (1 - strength) * np.maximum(t - 0.45, 0) ** 1.5
        values = decay(rng, 0.1 + 0.15 * x, t * (3 - 2.2 * strength)) + overfit
        scripts.append(Script(values, {"decay": 10 ** (4 * strength - 5), "x": x}))
    return scripts


def killed_workers(rng):
    study, scripts = new_study(max_step=30), shuffled(rng)
    for lead in 0.1, 0.15, 0.2, 0.25:
        begin(study, decay(rng, -lead, shares(30))[: rng.choice([20, 20, 7])])
    return scripts, scripts, study


def infeasible_leaders(rng):
    study, scripts = new_study(max_step=30), shuffled(rng)
    leaders = [(study.ask(), decay(rng, -lead, shares(30))) for lead in (0.1, 0.2, 0.3)]
    for trial, _ in leaders:
        break_constraint(trial)

    def alongside(script, trial):
        trial.suggest_float("x", script.params["x"], script.params["x"])
        for step, value in script.reports():
            for leader, values in leaders if trial.number == 3 and step < 29 else []:
                leader.report(values[step - 1], step)
            trial.report(value, step)
            if trial.should_prune():
                raise optuna.TrialPruned
        return value

    study.optimize(partial(alongside, scripts[0]), n_trials=1)
    return scripts, scripts, study, 1


def break_constraint(trial):
    """What `set_constraint` stores. That method is new in Optuna 5."""
    trial.study._storage.set_trial_system_attr(trial._trial_id, "constraints:latency", 1.0)


# The maker, and the share of its steps that the studies may spend.
MISHAPS = {
    "a penalty first": (partial(penalty, share=0), 0.6),
    "many penalties": (partial(penalty, share=0.15), 0.6),
    "a hidden term": (partial(hidden_term, weight=0.2, tied=0), 0.6),
    "a hidden term that opposes the curve": (partial(hidden_term, weight=0.3, tied=0.25), 0.6),
    **{f"odd trial: {kind}": (partial(odd_trial, kind=kind), 0.6) for kind in ODD},
    "epochs raised, slower start": (partial(longer_runs, first=10, stretched=True), 0.6),
    "epochs raised, same start": (partial(longer_runs, first=10, stretched=False), 0.75),
    "smoke tests first": (partial(longer_runs, first=3, stretched=False), 0.75),
    "100 times larger": (partial(rescaled, change=lambda y: 100 * y), 0.6),
    "another loss": (partial(rescaled, change=lambda y: 1 + 2 * y), 0.6),
    "a loss that starts alike": (partial(rescaled, change=lambda y: 0.6 + 0.6 * y), 0.6),
    "a loss that starts alike, no parameters": (reshaped, 0.6),
    "killed workers": (killed_workers, 0.6),
    "infeasible leaders": (infeasible_leaders, 0.6),
    **{
        f"{shape} decay": (lambda rng, s=shape: [annealed(rng, 30, s) for _ in range(40)], 0.75)
        for shape in ("cosine", "linear", "step")
    },
    "second descent": (second_descent, 0.75),
    "regularisation": (regularised, 0.75),
}


def one_learns(rng):
    """Most error rates stay near 90%."""
    scripts = [
        Script(0.9 - gain * shares(30) + rng.normal(0, 0.002, 30), {"x": x})
        for gain, x in (rng.random((30, 2)) * [0.03, 1]).tolist()
    ]
    start = rng.uniform(0.12, 0.8)
    scripts[rng.integers(10)].values = 0.1 + (start - 0.1) * np.exp(-(K - 1) / 4)
    return scripts


def best_enqueued(rng):
    first = Script(0.1 + rng.uniform(0.3, 1.2) * np.exp(-K / 4), {"x": 0.0})
    xs = rng.uniform(0.4, 1, 29).tolist()
    return [first, *(Script(decay(rng, x, shares(30)), {"x": x}) for x in xs)]


def better_region(rng):
    xs = [*rng.uniform(0.8, 1, 10).tolist(), *rng.uniform(0, 0.2, 20).tolist()]
    return [Script((0.2 + 3 * x**2) * (1 + 1 / K), {"x": x}) for x in xs]


def small_step(rng, step, fall):
    """Nine scores near 0.5, then five a little apart."""
    levels = rng.normal(0.5, 0.001, 14) + step * (np.arange(14) >= 9)
    return [Script(level + fall / K + rng.normal(0, 0.001, 30)) for level in levels]


# Studies in which nothing is wrong, though one trial or the later ones stand apart.
HONEST = {
    "only one trial learns": one_learns,
    "last week's best enqueued": best_enqueued,
    "a better region": better_region,
    "a small step down": partial(small_step, step=-0.03, fall=0),
    "a small step up": partial(small_step, step=0.03, fall=0),
    "a small step up, in curves": partial(small_step, step=0.03, fall=1),
}


def outcome(name, seed):
    """Whether the best trial finished, and the share of the steps spent."""
    made = MISHAPS[name][0](np.random.default_rng(seed))
    made = (made, made) if isinstance(made, list) else made
    scripts, rivals, study, done = (*made, *(None, 0)[len(made) - 2 :])
    trials = play(scripts[done:], study).get_trials(deepcopy=False)[-len(scripts) :]
    best = min(rivals, key=Script.result)
    kept = next(
        t.state == TrialState.COMPLETE for t, s in zip(trials, scripts, strict=True) if s is best
    )
    spent = sum(len(trial.intermediate_values) for trial in trials)
    return kept, spent / sum(len(script.values) for script in scripts)
