"""The ways in which people set up, interrupt and drive an Optuna study."""

import cProfile
import pickle
import pstats
import subprocess
import sys
from dataclasses import replace

import numpy as np
import optuna
import pytest
import sqlalchemy
from optuna.trial import TrialState
from scripted import (
    Script,
    add_finished,
    assert_prunes_well,
    begin,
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
    take_warnings,
)

from lc_pruners import Curve, RolloutPruner


def opposed(direction):
    """Reports that improve one way, and an objective that improves the other."""
    sign = 1 if direction == "maximize" else -1
    scripts = mapped(easy(), lambda loss: sign * loss)
    return [replace(script, objective=1 - script.values[-1] / 2) for script in scripts]


@pytest.mark.parametrize(
    ("direction", "other"), [("maximize", "minimize"), ("minimize", "maximize")]
)
def test_reports_opposed_to_the_objective_stop_nothing_and_warn_once(direction, other, caplog):
    study = play(opposed(direction), direction=direction)
    assert not stopped(study)
    [warning] = take_warnings(caplog)
    assert f"direction={other!r}" in warning


@pytest.mark.parametrize(
    ("direction", "other"), [("maximize", "minimize"), ("minimize", "maximize")]
)
def test_direction_argument_restores_pruning(direction, other):
    scripts = opposed(direction)
    study = optuna.create_study(direction=direction, pruner=RolloutPruner(direction=other))
    assert_prunes_well(play(scripts, study), scripts)


def test_opposed_reports_show_even_if_the_first_trial_gets_worse(caplog):
    scripts = opposed("maximize")
    scripts[0] = Script(np.linspace(1.6, 1.9, 30), {"x": 1.0}, objective=0.05)
    assert play(scripts, direction="maximize").best_trial.number == 25
    assert len(take_warnings(caplog)) == 1


def test_first_trial_that_gets_worse_does_not_end_pruning():
    scripts = easy()
    scripts[0] = Script(np.linspace(1.4, 3.0, 30), {"x": 1.0})
    scripts = [replace(script, objective=2 * script.values[-1]) for script in scripts]
    assert_prunes_well(play(scripts), scripts)


@both_predictors
@pytest.mark.slow
def test_study_resumed_in_a_new_process_carries_on_unchanged(predictor, tmp_path):
    scripts, url = easy(n=20, winner=12), f"sqlite:///{tmp_path / 'study.db'}"
    study = play(scripts[:8], storage=url, predictor=predictor)
    resume = (
        "import optuna, scripted, lc_pruners\n"
        f"pruner = lc_pruners.RolloutPruner(predictor={predictor!r})\n"
        f"study = optuna.load_study(study_name='search', storage={url!r}, pruner=pruner)\n"
        "scripted.play(scripted.easy(n=20, winner=12)[8:], study)"
    )
    subprocess.run([sys.executable, "-c", resume], check=True)
    unbroken = play(scripts, predictor=predictor)
    assert_prunes_well(study, scripts)
    assert [t.user_attrs for t in study.trials] == [t.user_attrs for t in unbroken.trials]


@both_predictors
def test_pickled_study_carries_on_unchanged(predictor):
    scripts = easy()
    study = play(scripts[:12], predictor=predictor)
    revived = play(scripts[12:], pickle.loads(pickle.dumps(study)))
    assert_prunes_well(revived, scripts)
    assert lengths(revived) == lengths(play(scripts[12:], study))


@both_predictors
def test_one_pruner_keeps_two_studies_apart(predictor):
    """They have the same name and id, in different storages."""
    losses, scores = easy(0), mapped(easy(1), lambda loss: 100 - 50 * loss)
    pruner = RolloutPruner(predictor=predictor)
    low = optuna.create_study(study_name="search", pruner=pruner)
    high = optuna.create_study(study_name="search", pruner=pruner, direction="maximize")
    for loss, score in zip(losses, scores, strict=True):
        play([loss], low)
        play([score], high)
    assert lengths(low) == lengths(play(losses, predictor=predictor))
    assert lengths(high) == lengths(play(scores, predictor=predictor, direction="maximize"))
    assert_prunes_well(high, scores)


def test_waiting_trials_change_no_decision():
    scripts, study = easy(), new_study()
    for _ in range(100):
        study.enqueue_trial({})
    assert lengths(play(scripts, study))[:40] == lengths(play(scripts))


def test_enqueued_baseline_can_be_exempted():
    scripts = easy()
    scripts[20] = Script(np.linspace(1.5, 1.4, 30), {"x": 1.0})
    study = play(scripts[:20], exempt=lambda trial: trial.user_attrs.get("baseline"))
    study.enqueue_trial({"x": 1.0}, user_attrs={"baseline": True})
    assert_prunes_well(play(scripts[20:], study), scripts)
    assert study.trials[20].state == TrialState.COMPLETE
    assert study.pruner.explain(study, study.trials[20]).reason == "exempt"


@both_predictors
def test_conditional_categorical_and_late_parameters_work(predictor):
    scripts = easy()

    def objective(trial):
        if trial.suggest_categorical("optimizer", ["sgd", "adam", None]) == "sgd":
            trial.suggest_float("momentum", 0, 1)
        trial.suggest_categorical("depth", [None, 4, 8.5, True, "deep", float("inf")])
        for layer in range(trial.suggest_int("layers", 0, 3)):
            trial.suggest_int(f"width_{layer}", 1, 1000, log=True)
        for step, value in scripts[trial.number].reports():
            trial.report(value, step)
            if trial.should_prune():
                raise optuna.TrialPruned
            trial.suggest_float("late", -1, 1)
        return value

    study = new_study(predictor=predictor)
    study.optimize(objective, n_trials=len(scripts))
    assert_prunes_well(study, scripts)


@both_predictors
def test_study_without_parameters_is_pruned(predictor):
    scripts = [replace(script, params={}) for script in easy()]
    assert_prunes_well(play(scripts, predictor=predictor), scripts)


@pytest.mark.filterwarnings("ignore:.*constraints_func")
@pytest.mark.parametrize("route", ["constraints_func", "set_constraint"])
def test_only_a_feasible_trial_sets_the_bar(route):
    if route == "set_constraint" and not hasattr(optuna.Trial, route):
        pytest.skip("new in Optuna 5")
    scripts, infeasible = easy(), (0, 9)
    for number in infeasible:
        scripts[number] = Script(decay(np.random.default_rng(0), -0.2, shares(30)), {"x": -0.2})

    def violation(trial):
        return 1.0 if trial.number in infeasible else -1.0

    def objective(trial):
        if route == "set_constraint":
            trial.set_constraint("memory", violation(trial))
        return scripts[trial.number](trial)

    study = new_study()
    if route == "constraints_func":
        study.sampler = optuna.samplers.TPESampler(constraints_func=lambda t: [violation(t)])
    study.optimize(objective, n_trials=len(scripts))
    assert study.best_trial.number == 25
    assert spent(study, scripts) <= 0.6
    assert {study.pruner.explain(study, t).bar_trial for t in stopped(study)}.isdisjoint(infeasible)


@both_predictors
def test_asking_before_any_report_is_harmless(predictor):
    study = new_study(predictor=predictor)
    assert study.ask().should_prune() is False
    assert play(easy(), study).ask().should_prune() is False


@both_predictors
def test_repeated_call_gives_the_same_answer(predictor):
    scripts, study = easy(), new_study(predictor=predictor)
    for script in scripts:
        trial = study.ask()
        for step, value in script.reports():
            trial.report(value, step)
            if stop := trial.should_prune():
                break
            assert trial.should_prune() is False
        assert trial.should_prune() is stop
        study.tell(trial, state=TrialState.PRUNED) if stop else study.tell(trial, value)
    assert_prunes_well(study, scripts)


@both_predictors
@pytest.mark.parametrize("max_step", [None, 30])
@pytest.mark.parametrize("first_step", [0, 1])
@pytest.mark.parametrize("value", [9.0, np.nan])
def test_trial_at_its_last_step_is_never_pruned(predictor, max_step, first_step, value):
    steps = range(first_step, first_step + 30)
    scripts = [replace(script, steps=steps) for script in easy(n=10, winner=3)]
    study = play(scripts, predictor=predictor, max_step=max_step)
    trial = study.ask()
    for step in steps:
        trial.report(value, step)
    assert trial.should_prune() is False
    assert study.pruner.explain(study, trial).reason == "last_step"


@both_predictors
def test_order_of_reporting_changes_no_decision(predictor):
    def decide(order):
        study = play(easy(), predictor=predictor)
        trial = study.ask()
        for step in order:
            trial.report(2.5 - 0.02 * step, step)
            trial.should_prune()
        return trial.should_prune(), study.pruner.explain(study, trial).step

    assert decide([3, 1, 8, 2, 6, 7, 4, 5]) == (True, 8)


def test_optuna_refuses_to_prune_with_two_objectives():
    trial = optuna.create_study(directions=["minimize"] * 2, pruner=RolloutPruner()).ask()
    with pytest.raises(NotImplementedError):
        trial.report(1.0, 1)
    with pytest.raises(NotImplementedError):
        trial.should_prune()


def test_history_never_sets_the_bar():
    """The earlier study had wider bounds, one parameter fewer and far lower losses."""
    history = [Curve(0.3 * s.values, {"x": 2 * s.params["x"]}) for s in easy(seed=7)]
    scripts = [replace(s, params={**s.params, "new": i % 3}) for i, s in enumerate(easy())]
    study = play(scripts, history=history)
    assert_prunes_well(study, scripts)
    assert study.trials[0].state == TrialState.COMPLETE
    for decision in (study.pruner.explain(study, trial) for trial in stopped(study)):
        assert decision.bar == pytest.approx(scripts[decision.bar_trial].values[-1])


@both_predictors
def test_history_informs_the_forecast(predictor):
    """A trial that trails early has more hope if trials like it won the earlier study."""
    rng = np.random.default_rng(0)

    def losses(x, late_fall):
        """Runs with a high x start slowly, and may make up for it in the second half."""
        return decay(rng, x, shares(30)) - late_fall * x * np.maximum(2 * shares(30) - 1, 0)

    def chance(late_fall):
        history = [Curve(losses(x, late_fall), {"x": x}) for x in rng.random(40)]
        study = new_study(predictor=predictor, history=history)
        add_finished(study, [Script(losses(0.1, 0), {"x": 0.1})])
        trial = begin(study, losses(0.5, 0)[:3])
        trial.suggest_float("x", 0.5, 0.5)
        return study.pruner.explain(study, trial).chance

    assert chance(late_fall=1.0) > 1.5 * chance(late_fall=0)


def test_history_shows_how_long_runs_last_until_one_has_finished():
    def study_after(steps):
        return new_study(history=[Curve(s.values, s.params, steps=steps) for s in easy(seed=7)])

    rng = np.random.default_rng(0)
    starts = [decay(rng, x, shares(30))[:13] for x in (0.1, 0.2, 0.3, 0.4, 0.9)]
    told, shown = (
        study.pruner.explain(study, [begin(study, values) for values in starts][-1])
        for study in (new_study(max_step=30), study_after(np.arange(1, 31)))
    )
    assert (shown.horizon, shown.chance) == (30, pytest.approx(told.chance))
    # Runs that reported at other steps, or that this one has outlasted, are no guide.
    for steps in (10 * np.arange(1, 31), np.r_[1, np.linspace(2, 10, 29)]):
        study = study_after(steps)
        assert study.pruner.explain(study, begin(study, starts[0])).cause == "no_horizon"


def test_work_for_a_trial_does_not_grow_with_the_study():
    def function_calls(n_trials):
        study = add_finished(new_study(), easy(n=n_trials))
        prefixes = [script.values[:6] for script in easy(seed=1, n=6, winner=0)]
        profile = cProfile.Profile()
        for number, values in enumerate(prefixes):
            trial = begin(study, values)
            # The first call reads the whole study.
            profile.runcall(trial.should_prune) if number else trial.should_prune()
            study.tell(trial, state=TrialState.PRUNED)
        return pstats.Stats(profile).total_calls

    assert function_calls(5000) < 2 * function_calls(200)


def test_storage_is_written_only_at_a_stop(tmp_path):
    storage = optuna.storages.RDBStorage(f"sqlite:///{tmp_path / 'study.db'}")
    study = add_finished(new_study(storage=storage), easy(n=5, winner=2))
    statements = []
    sqlalchemy.event.listen(
        storage.engine, "before_cursor_execute", lambda *a: statements.append(a[2])
    )

    def writes(values):
        trial, count = study.ask(), 0
        for step, value in enumerate(values, 1):
            trial.report(value, step)
            statements.clear()
            trial.should_prune()
            count += any(not statement.startswith("SELECT") for statement in statements)
        study.tell(trial, value)
        return count

    assert writes(study.best_trial.intermediate_values.values()) == 0
    # This trial ignores every stop.
    assert 0 < writes(np.linspace(1.5, 1.4, 30)) < 15
