"""Trials whose reports are written in advance, and a way to play them through real Optuna."""

from dataclasses import dataclass, field, replace

import numpy as np
import optuna
import pytest
from optuna.trial import TrialState

from lc_pruners import RolloutPruner

optuna.logging.set_verbosity(optuna.logging.WARNING)

# Optuna's callback that runs a failed trial again, by its newer name where it has that.
Retry = getattr(optuna.storages, "RetryHeartbeatStaleTrialCallback", None) or (
    optuna.storages.RetryFailedTrialCallback
)
both_predictors = pytest.mark.parametrize("predictor", ["pretrained", "forest"])


@pytest.fixture(autouse=True)
def no_unread_warnings(caplog):
    """The pruner logs its failures and carries on, which must not let a test pass."""
    yield
    unread = _warnings(caplog.get_records("call"))
    assert not unread, unread


def take_warnings(caplog):
    """The warnings that the pruner has logged since the last call."""
    messages = _warnings(caplog.records)
    caplog.clear()
    return messages


def _warnings(records):
    return [record.getMessage() for record in records if record.name == "lc_pruners"]


@dataclass
class Script:
    """Steps are 1, 2, 3, ... and the objective is the last report, unless they are given."""

    values: np.ndarray
    params: dict = field(default_factory=dict)
    steps: list | None = None
    objective: float | None = None

    def reports(self):
        steps = range(1, len(self.values) + 1) if self.steps is None else self.steps
        return [(int(step), float(value)) for step, value in zip(steps, self.values, strict=True)]

    def result(self):
        return float(self.values[-1] if self.objective is None else self.objective)

    def __call__(self, trial):
        for name, value in self.params.items():
            suggest = trial.suggest_int if isinstance(value, int) else trial.suggest_float
            suggest(name, value, value)
        for step, value in self.reports():
            trial.report(value, step)
            if trial.should_prune():
                raise optuna.TrialPruned
        return self.result()


def badness(rng, n=40, winner=25):
    """How bad each trial is, from 0 to 1. The winner is clear of the rest."""
    xs = rng.uniform(0.06, 1, n)
    xs[winner] = 0.0
    return xs.tolist()


def decay(rng, x, progress, noise=0.003):
    """A loss that falls from 1.5 to about 0.2 + 0.8 x as `progress` goes from 0 to 1."""
    level = 0.2 + 0.8 * x
    return level + (1.5 - level) * np.exp(-5 * progress) + rng.normal(0, noise, len(progress))


def shares(length):
    return np.arange(1, length + 1) / length


def easy(seed=0, n=40, winner=25, length=30):
    """Smooth losses that never cross."""
    rng = np.random.default_rng(seed)
    return [Script(decay(rng, x, shares(length)), {"x": x}) for x in badness(rng, n, winner)]


def mapped(scripts, function):
    return [replace(script, values=function(script.values)) for script in scripts]


def new_study(direction="minimize", storage=None, **arguments):
    """A study named "search", whose pruner takes `arguments`."""
    return optuna.create_study(
        study_name="search",
        direction=direction,
        storage=storage,
        sampler=optuna.samplers.RandomSampler(0),
        pruner=RolloutPruner(**arguments),
    )


def play(scripts, study=None, **arguments):
    """Run each script as a trial, in a new study unless one is given."""
    study = study or new_study(**arguments)
    for script in scripts:
        study.optimize(script, n_trials=1)
    return study


def add_finished(study, scripts):
    """Add each script as a trial that ran to its end, without asking the pruner."""
    for script in scripts:
        study.add_trial(
            optuna.trial.create_trial(
                params=script.params,
                distributions={
                    name: optuna.distributions.FloatDistribution(value, value)
                    for name, value in script.params.items()
                },
                intermediate_values=dict(script.reports()),
                value=script.result(),
            )
        )
    return study


def begin(study, values):
    """A running trial that has reported these values, without asking the pruner."""
    trial = study.ask()
    for step, value in enumerate(values, 1):
        trial.report(float(value), step)
    return trial


def lengths(study):
    """How many reports each trial made. Equal lengths mean equal decisions."""
    return [len(trial.intermediate_values) for trial in study.trials]


def spent(study, scripts):
    """The share of the scripts' reports that the study's latest trials made."""
    return sum(lengths(study)[-len(scripts) :]) / sum(len(script.values) for script in scripts)


def stopped(study):
    return study.get_trials(states=[TrialState.PRUNED])


def assert_prunes_well(study, scripts):
    """The best script ran to its end, and the study spent at most 60% of its steps."""
    choose = max if study.direction == optuna.study.StudyDirection.MAXIMIZE else min
    results = [script.result() for script in scripts]
    best = study.trials[-len(scripts) :][results.index(choose(filter(np.isfinite, results)))]
    if best.state != TrialState.COMPLETE:
        pytest.fail(f"The best trial, {best.number}: {study.pruner.explain(study, best)}")
    if (share := spent(study, scripts)) > 0.6:
        pytest.fail(f"The study spent {share:.0%} of its steps.")
