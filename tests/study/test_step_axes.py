"""Steps that differ between trials in their spacing, their number or their end."""

import math
from dataclasses import replace

import numpy as np
import pytest
from scripted import (
    Script,
    assert_prunes_well,
    badness,
    decay,
    easy,
    no_unread_warnings,  # noqa: F401
    play,
    shares,
    stopped,
)

from lc_pruners import PretrainedPredictor

pytestmark = pytest.mark.parametrize(
    "seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in (1, 2))]
)


def assert_none_stopped_at_its_end(study, scripts):
    for trial in stopped(study):
        assert trial.last_step < scripts[trial.number].reports()[-1][0]


def test_trials_that_report_at_different_steps_share_one_axis(seed):
    rng = np.random.default_rng(seed)
    scripts = []
    for number, x in enumerate(badness(rng)):
        steps = np.arange(10, 201, 10) - 5 * (number % 2)
        scripts.append(Script(decay(rng, x, steps / 200), {"x": x}, steps))
    study = play(scripts)
    assert_prunes_well(study, scripts)
    assert_none_stopped_at_its_end(study, scripts)


def test_step_may_be_seconds_within_a_time_budget(seed):
    rng = np.random.default_rng(seed)
    scripts = []
    for x in badness(rng):
        clock = np.cumsum(rng.uniform(8, 30) * rng.uniform(0.8, 1.2, 100))
        steps = clock[clock <= 600]
        scripts.append(Script(decay(rng, x, steps / 600), {"x": x}, steps))
    assert_prunes_well(play(scripts), scripts)


def test_step_may_be_seconds_over_a_fixed_number_of_epochs(seed):
    rng = np.random.default_rng(seed)
    scripts = [
        replace(script, steps=np.cumsum(rng.uniform(8, 30) * rng.uniform(0.8, 1.2, 30)))
        for script in easy(seed)
    ]
    assert_prunes_well(play(scripts), scripts)


@pytest.mark.parametrize("first_step", [0, 1, 1000])
def test_steps_may_start_anywhere(seed, first_step):
    scripts = [replace(s, steps=range(first_step, first_step + 30)) for s in easy(seed)]
    study = play(scripts)
    assert_prunes_well(study, scripts)
    assert_none_stopped_at_its_end(study, scripts)


def rewards(seed, reports, last_step):
    """The objective is the mean of the latest rewards, as one alone is mostly noise."""
    rng = np.random.default_rng(seed)
    steps = np.linspace(0, last_step, reports + 1)[1:]
    scripts = []
    for x in badness(rng, 20, 12):
        values = 300 - 200 * decay(rng, x or -0.1, shares(reports), noise=0.1)
        scripts.append(Script(values, {"x": x}, steps, values[-reports // 20 :].mean()))
    return scripts


@pytest.mark.slow
def test_long_noisy_rewards_are_pruned(seed):
    scripts = rewards(seed, 2000, 1e6)
    assert_prunes_well(play(scripts, direction="maximize"), scripts)


@pytest.mark.slow
def test_work_grows_with_neither_the_reports_nor_the_last_step(seed):
    def work(reports, last_step):
        steps_forecast = []

        class Counting(PretrainedPredictor):
            def forecast(self, curve, until):
                forecast = super().forecast(curve, until)
                steps_forecast.append(len(forecast.steps))
                return forecast

        # At this risk no trial stops, so both studies forecast whole runs.
        scripts = rewards(seed, reports, last_step)[:6]
        play(scripts, direction="maximize", predictor=Counting(), risk=1e-12)
        return sum(steps_forecast)

    assert 0 < work(2000, 1e6) < 3 * work(200, 200)


def tuned_batch_size(seed, winning_size, every=None):
    """Twelve epochs in `global_step`, evaluated at each epoch's end or every so many batches."""
    rng = np.random.default_rng(seed)
    scripts = []
    for x in badness(rng):
        size = int(rng.choice([16, 32, 64, 128])) if x else winning_size
        batches = math.ceil(5000 / size)
        steps = np.arange(every or batches, 12 * batches + 1, every or batches)
        values = decay(rng, x, steps / (12 * batches))
        scripts.append(Script(values, {"x": x, "batch_size": size}, steps))
    return scripts


def tuned_epochs(seed, winning_epochs):
    """The schedule stretches with the run, so a longer one is behind at any given epoch."""
    rng = np.random.default_rng(seed)
    scripts = []
    for x in badness(rng):
        epochs = int(rng.integers(10, 41)) if x else winning_epochs
        scripts.append(Script(decay(rng, x, shares(epochs)), {"x": x, "epochs": epochs}))
    return scripts


@pytest.mark.parametrize("every", [None, 50])
@pytest.mark.parametrize("winning_size", [8, 128])
def test_last_step_may_depend_on_the_batch_size(seed, winning_size, every):
    scripts = tuned_batch_size(seed, winning_size, every)
    assert_prunes_well(play(scripts), scripts)


def test_longer_runs_survive_when_the_first_trial_was_the_shortest(seed):
    shortest = Script(decay(np.random.default_rng(seed), 0.15, shares(9)), steps=range(50, 451, 50))
    shortest.params = {"x": 0.15, "batch_size": 128}
    scripts = [shortest, *tuned_batch_size(seed, 16, every=50)]
    assert_prunes_well(play(scripts), scripts)


@pytest.mark.parametrize("winner", [(2, 64), (5, 4)])
def test_last_step_may_depend_on_both_epochs_and_batch_size(seed, winner):
    """As in the default search space of transformers, with two evaluations an epoch."""
    rng = np.random.default_rng(seed)
    scripts = []
    for x in badness(rng):
        epochs, size = (int(rng.integers(1, 6)), 2 ** int(rng.integers(2, 7))) if x else winner
        steps = np.arange(1, 2 * epochs + 1) * math.ceil(2500 / size)
        params = {"x": x, "num_train_epochs": epochs, "per_device_train_batch_size": size}
        scripts.append(Script(decay(rng, x, shares(2 * epochs)), params, steps))
    assert_prunes_well(play(scripts), scripts)


@pytest.mark.parametrize("winning_epochs", [10, 80])
def test_epochs_may_be_tuned(seed, winning_epochs):
    scripts = tuned_epochs(seed, winning_epochs)
    study = play(scripts)
    assert_prunes_well(study, scripts)
    assert_none_stopped_at_its_end(study, scripts)


def test_horizon_may_be_given_for_each_trial(seed):
    scripts = tuned_epochs(seed, 80)
    study = play(scripts, max_step=lambda params: params["epochs"])
    assert_prunes_well(study, scripts)
    assert_none_stopped_at_its_end(study, scripts)
    for trial in stopped(study):
        assert study.pruner.explain(study, trial).horizon == trial.params["epochs"]
