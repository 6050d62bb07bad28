"""Awkward learning curves: the best trial survives, and the study still saves steps."""

from dataclasses import replace

import numpy as np
import pytest
from optuna.trial import TrialState
from scripted import (
    Script,
    add_finished,
    assert_prunes_well,
    badness,
    both_predictors,
    decay,
    easy,
    lengths,
    mapped,
    new_study,
    no_unread_warnings,  # noqa: F401
    play,
    shares,
    spent,
    stopped,
)

pytestmark = pytest.mark.parametrize(
    "seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in (1, 2))]
)


def test_easy_study_keeps_its_best_trial_and_saves_steps(seed):
    scripts = easy(seed)
    assert_prunes_well(play(scripts), scripts)


@both_predictors
@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
def test_diverged_trials_stop_and_a_recovering_one_survives(seed, predictor, bad):
    scripts = easy(seed, winner=22)
    for script in scripts[::5]:
        script.values[2:] = bad
    scripts[22].values[4] = bad
    scripts[7].values[3:] = np.geomspace(10, 1e30, 27)
    study = play(scripts, predictor=predictor)
    assert_prunes_well(study, scripts)
    assert study.trials[0].last_step == 5
    assert study.trials[7].state == TrialState.PRUNED
    for trial in study.trials[::5]:
        assert trial.state == TrialState.PRUNED
        if trial.last_step >= 3:
            assert study.pruner.explain(study, trial).reason == "diverged"


@both_predictors
def test_finished_trial_that_exploded_harms_no_other_forecast(seed, predictor):
    scripts = easy(seed)
    exploded = Script(np.r_[1.3, 1.2, np.geomspace(10, 1e30, 28)], {"x": 0.5})
    study = play(scripts, add_finished(new_study(predictor=predictor), [exploded]))
    assert_prunes_well(study, scripts)
    assert spent(study, scripts) < spent(play(scripts, predictor=predictor), scripts) + 0.15


@both_predictors
@pytest.mark.parametrize("gap", [-0.1, 0.1])
def test_bar_comes_from_the_reports_not_the_objective(seed, predictor, gap):
    rng = np.random.default_rng(seed)
    scripts = [
        replace(script, objective=script.values[-1] + gap + rng.normal(0, 0.002))
        for script in mapped(easy(seed), lambda loss: 0.95 - gap / 2 - 0.2 * loss)
    ]
    study = play(scripts, direction="maximize", predictor=predictor)
    assert_prunes_well(study, scripts)
    decision = study.pruner.explain(study, stopped(study)[-1])
    assert decision.bar == pytest.approx(scripts[decision.bar_trial].values[-1])


def u_shaped(seed):
    """Every run overfits, and the better ones may well end worse."""
    rng = np.random.default_rng(seed)
    t = shares(30)
    scripts = []
    for x in badness(rng):
        rise = 4.0 if x == 0 else rng.uniform(1, 4)
        values = decay(rng, x, 2 * t) + rise * np.maximum(0, t - 0.45) ** 2
        scripts.append(Script(values, {"x": x}, objective=values.min()))
    return scripts


def test_u_shaped_losses_are_judged_by_their_best_point(seed):
    scripts = u_shaped(seed)
    study = play(scripts)
    assert_prunes_well(study, scripts)
    decision = study.pruner.explain(study, stopped(study)[-1])
    assert decision.bar == pytest.approx(scripts[decision.bar_trial].values.min())


def test_trial_that_holds_the_record_is_never_stopped(seed):
    scripts = u_shaped(seed)
    scripts[25].values[16:] = np.r_[np.full(7, 50.0), np.full(7, np.nan)]
    assert_prunes_well(play(scripts), scripts)


@pytest.mark.parametrize("lag", [1.0, 1.25])
def test_slow_winner_survives_among_trainers_that_stop_themselves(seed, lag):
    rng = np.random.default_rng(seed)

    def run(x, length, time_scale):
        return Script(decay(rng, x, np.arange(1, length + 1) / time_scale), {"x": x})

    first = [run(x, 10, 8) for x in (0.5, 0.6, 0.45, 0.7)] + [run(0.25, 100, 80)]
    others = [run(rng.uniform(0.4, 1), n, 0.8 * n) for n in rng.choice([10, 30, 60, 100], 30)]
    scripts = [run(0.0, 80, 80 * lag), *others]
    study = play(scripts, add_finished(new_study(), first))
    assert_prunes_well(study, scripts)


def test_short_run_counts_as_finished_and_sets_the_bar(seed):
    rng = np.random.default_rng(seed)
    first = [Script(decay(rng, x, shares(n))) for x, n in [(0.5, 10), (0.0, 10), (0.3, 100)]]
    study = play([Script(decay(rng, 0.9, shares(100)))], add_finished(new_study(), first))
    assert study.pruner.explain(study, study.trials[-1]).bar_trial == 1
    assert lengths(study)[-1] <= 60


def test_trainers_that_stop_themselves_are_pruned_from_the_first_trial(seed):
    """Training ends after five reports without progress, and returns its best."""
    rng = np.random.default_rng(seed)
    scripts = []
    for x in badness(rng):
        t = np.arange(1, 101) / (60 if x == 0 else rng.uniform(25, 70))
        values = decay(rng, x, t) + 0.3 * np.maximum(0, t - 0.8) ** 2
        best = np.minimum.accumulate(values)
        end = next((i for i in range(5, 100) if best[i] == best[i - 5]), 99)
        scripts.append(Script(values[: end + 1], {"x": x}, objective=best[end]))
    assert_prunes_well(play(scripts), scripts)


@pytest.mark.parametrize("first_step", [0, 1])
@pytest.mark.parametrize("size", [1.0, 20.0])
def test_best_trial_survives_one_spike(seed, first_step, size):
    scripts = [replace(s, steps=range(first_step, first_step + 30)) for s in easy(seed)]
    scripts[25].values[7 - first_step] += size
    assert_prunes_well(play(scripts), scripts)


@pytest.mark.parametrize("noise", [0.0, 0.003])
@pytest.mark.parametrize("winner", [2, 25])
def test_winner_survives_when_every_curve_starts_flat(seed, noise, winner):
    rng = np.random.default_rng(seed)
    progress = np.maximum(0, shares(40) - 0.3) / 0.7
    scripts = [Script(decay(rng, x, progress, noise), {"x": x}) for x in badness(rng, 40, winner)]
    assert_prunes_well(play(scripts), scripts)


@pytest.mark.parametrize("winner", [2, 25])
def test_winner_survives_a_drop_in_the_learning_rate(seed, winner):
    rng = np.random.default_rng(seed)
    t = shares(40)
    scripts = [
        Script(decay(rng, x, 2 * t, 0.01) + rng.uniform(0.28, 0.34) * (t < 0.6), {"x": x})
        for x in badness(rng, 40, winner)
    ]
    assert_prunes_well(play(scripts), scripts)


@pytest.mark.parametrize("winner", [5, 25])
def test_low_learning_rate_starts_slowly_and_wins(seed, winner):
    """High rates fall fast and level off high, so the early order is the reverse of the last."""
    rng = np.random.default_rng(seed)
    scripts = [
        Script(decay(rng, x, shares(40) * 10**x), {"lr": 1e-3 * 100**x})
        for x in badness(rng, 40, winner)
    ]
    assert_prunes_well(play(scripts), scripts)


@both_predictors
def test_direction_scale_and_offset_change_no_decision(seed, predictor):
    scripts = easy(seed)
    expected = lengths(play(scripts, predictor=predictor))
    assert sum(expected) <= 0.6 * 40 * 30
    for direction, function in [
        ("maximize", lambda y: -y),
        ("minimize", lambda y: 1000 * y + 5),
        ("minimize", lambda y: 1e-6 * y),
    ]:
        study = play(mapped(scripts, function), direction=direction, predictor=predictor)
        assert lengths(study) == expected


def test_accuracies_that_tie_at_one_are_handled(seed):
    scripts = mapped(easy(seed), lambda loss: np.minimum(1.0, np.round(1.6 - loss, 2)))
    assert play(scripts, direction="maximize").best_value == 1.0


@both_predictors
def test_constant_reports_are_handled(seed, predictor):
    constant = [0.0, 1.0, -1e9][seed]
    study = play([Script(np.full(20, constant))] * 15, predictor=predictor)
    assert study.best_value == constant


@pytest.mark.filterwarnings("ignore:The reported value is ignored")
@pytest.mark.parametrize("stride", [0, 20], ids=["repeated steps", "sawtooth"])
def test_best_trial_survives_cross_validation(seed, stride):
    """Folds differ in difficulty, and each trial has its own luck on each."""
    rng = np.random.default_rng(seed)
    difficulty = rng.normal(0, 0.05, 5)
    steps = [stride * fold + epoch for fold in range(5) for epoch in range(20)]
    scripts = []
    for x in badness(rng, 30, 20):
        folds = np.array([decay(rng, x + d + rng.normal(0, 0.02), shares(20)) for d in difficulty])
        scripts.append(Script(folds.ravel(), {"x": x}, steps, folds[:, -1].mean()))
    best = np.argmin([script.objective for script in scripts])
    assert play(scripts).best_trial.number == best
