"""A trial that is sure to end like a finished one is stopped."""

import numpy as np
import pytest
from scripted import Script, lengths, no_unread_warnings, play  # noqa: F401

from lc_pruners import RolloutPruner

CURVE = 0.5 + 1 / np.arange(1, 31)
COOLED = np.r_[CURVE[:20], CURVE[20:] - 0.1]


def script(values=CURVE, objective=None, **params):
    return Script(values, {"clip": 1.0, "cooldown": 0.0} | params, objective=objective)


@pytest.mark.parametrize(("direction", "sign"), [("minimize", 1), ("maximize", -1)])
def test_twins_stop_once_a_pair_has_ended_alike(direction, sign):
    study = play([script(sign * CURVE, clip=clip) for clip in (1, 2, 3, 4)], direction=direction)
    assert lengths(study) == [30, 30, 2, 2]
    stop = RolloutPruner().explain(study, 2)
    assert (stop.reason, stop.stop, stop.forecast) == ("repeat", True, sign * CURVE[-1])
    assert "the same as trial 0's" in str(stop)


def test_twin_finishes_if_it_differs_in_a_parameter_that_may_act_later():
    study = play([script(), script(clip=2.0), script(COOLED, cooldown=0.3)])
    assert study.best_trial.number == 2


def test_twins_finish_where_a_pair_has_parted():
    scripts = [script(clip=1), script(CURVE + 0.1 * (COOLED != CURVE), clip=2), script(clip=3)]
    assert play([*scripts, script(COOLED, clip=4)]).best_trial.number == 3


def test_twins_finish_where_their_objectives_differed():
    scripts = [script(objective=CURVE[-1] - 0.01 * clip, clip=clip) for clip in range(5)]
    assert lengths(play(scripts)) == [30] * 5


def test_a_coarse_metric_that_levels_off_shows_no_twins():
    flat = np.r_[0.9, np.full(29, 0.8)]
    scripts = [script(flat, clip=clip) for clip in range(3)]
    study = play(scripts)
    assert "repeat" not in [study.pruner.explain(study, trial).reason for trial in study.trials]
