"""What a decision says is true, and within the metric's bounds."""

import numpy as np
import pytest
from scripted import (
    Script,
    easy,
    mapped,
    no_unread_warnings,  # noqa: F401
    play,
    stopped,
)

from lc_pruners import RolloutPruner

GOOD, POOR = Script(0.2 + 1 / np.arange(1, 21)), Script(0.9 + 1 / np.arange(1, 21))


@pytest.mark.parametrize(
    ("scripts", "arguments", "reason", "words"),
    [
        ([POOR], {}, "no_forecast", "no trial has finished"),
        ([GOOD, POOR], {"n_startup_trials": 2}, "warming_up", "warm-up"),
        ([GOOD, POOR], {"n_warmup_steps": 20}, "warming_up", "warm-up"),
        ([GOOD, POOR], {"exempt": lambda trial: True}, "exempt", "exempt"),
        (
            [GOOD, Script(GOOD.values + 1e-4)],
            {},
            "promising",
            "ruled out its beating trial 0's 0.25",
        ),
        ([POOR, GOOD], {}, "last_step", "beat trial 0's 0.95"),
    ],
)
def test_explain_says_what_kept_a_finished_trial(scripts, arguments, reason, words):
    study = play(scripts, **arguments)
    for pruner in (study.pruner, RolloutPruner(**arguments)):
        decision = pruner.explain(study, len(scripts) - 1)
        assert decision.reason == reason and words in str(decision)


@pytest.mark.parametrize("top", [1, 100])
def test_forecasts_of_an_accuracy_keep_to_its_bounds(top):
    scripts = mapped(easy(n=20, winner=0), lambda y: top * np.clip(1.19 - 1.1 * y, 0.01, 1))
    study = play(scripts, direction="maximize")
    ends = [end for trial in stopped(study) for end in study.pruner.explain(study, trial).interval]
    assert min(ends) == 0 and max(ends) <= top
