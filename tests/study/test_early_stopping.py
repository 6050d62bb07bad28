"""Trainers that stop themselves, after a number of rounds that depends on the parameters."""

import numpy as np
import pytest
from scripted import (
    Script,
    add_finished,
    new_study,
    no_unread_warnings,  # noqa: F401
    play,
    spent,
    stopped,
)


def boosted(rate, floor, name="learning_rate"):
    """A loss that falls, overfits, and is given up ten rounds after its best."""
    work = rate * np.arange(1, 3001)
    values = floor + (1 - floor) * np.exp(-work) + 0.002 * work
    values = values[: values.argmin() + 11]
    return Script(values, {name: rate} if name else {}, objective=values.min())


@pytest.mark.parametrize("name", ["learning_rate", "p0", None])
@pytest.mark.parametrize("max_step", [None, 3000])
@pytest.mark.parametrize("rates", [[0.2], [0.2, 0.3, 0.1]])
def test_low_rate_that_wins_after_many_rounds_is_kept(name, max_step, rates):
    study = add_finished(new_study(max_step=max_step), [boosted(r, 0.3, name) for r in rates])
    winner = boosted(0.008, 0.28, name)
    assert len(winner.values) > 700
    assert play([winner], study).best_trial.number == len(rates)


def test_search_saves_steps_and_expects_about_each_runs_own_length():
    rng = np.random.default_rng(0)
    scripts = [boosted(10 ** rng.uniform(-2, -0.5), rng.uniform(0.3, 0.5)) for _ in range(30)]
    study = play(scripts)
    assert study.best_value == min(script.result() for script in scripts)
    assert spent(study, scripts) <= 0.7
    for trial in stopped(study):
        assert (
            0.5 < study.pruner.explain(study, trial).horizon / len(scripts[trial.number].values) < 2
        )
