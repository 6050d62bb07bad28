"""Each argument of RolloutPruner, each reason, and what happens when things go wrong."""

import copy
import re
import subprocess
import sys

import numpy as np
import optuna
import pytest
from optuna.trial import TrialState
from scripted import (
    Script,
    add_finished,
    assert_prunes_well,
    begin,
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

import lc_pruners
from lc_pruners import Curve, ForestPredictor, PretrainedPredictor, RolloutPruner

HOPELESS = np.linspace(1.5, 1.4, 30)
LEADING = decay(np.random.default_rng(0), -0.2, shares(30))
NANS = [np.nan] * 3


@pytest.mark.parametrize(
    ("values", "arguments", "reason", "stop"),
    [
        (HOPELESS[:10], {}, "unlikely", True),
        (LEADING[:10], {}, "promising", False),
        ([1.0, *NANS], {}, "diverged", True),
        ([], {}, "no_forecast", False),
        (HOPELESS, {}, "last_step", False),
        (LEADING[:20], {"judge_by": "best"}, "record", False),
        (HOPELESS[:10], {"n_warmup_steps": 11}, "warming_up", False),
        (HOPELESS[:10], {"n_warmup_steps": 10}, "unlikely", True),
        (HOPELESS[:10], {"n_startup_trials": 11}, "warming_up", False),
        (HOPELESS[:10], {"n_startup_trials": 10}, "unlikely", True),
        # Where two reasons apply, the earlier one decides.
        (HOPELESS, {"exempt": lambda trial: True}, "exempt", False),
        (LEADING, {"judge_by": "best"}, "last_step", False),
        (LEADING[:20], {"judge_by": "best", "n_warmup_steps": 25}, "record", False),
        ([1.0, *NANS], {"n_warmup_steps": 25}, "warming_up", False),
        ([*LEADING[:20], *NANS], {"judge_by": "last"}, "diverged", True),
    ],
)
def test_first_reason_that_applies_decides(values, arguments, reason, stop):
    study = add_finished(new_study(**arguments), easy(n=10, winner=3))
    trial = begin(study, values)
    assert trial.should_prune() is stop
    decision = study.pruner.explain(study, trial)
    assert (decision.reason, decision.stop, decision.step) == (reason, stop, len(values) or None)
    assert re.fullmatch(r"(Stopped|Kept).*: .+\.", str(decision))
    assert "None" not in str(decision)


def test_non_finite_reports_must_be_consecutive_to_diverge():
    study = new_study()
    assert not begin(study, [1.0, np.nan, np.inf, 0.9, np.nan, np.nan]).should_prune()


@pytest.mark.parametrize("max_step", [None, 30])
def test_first_trial_has_nothing_to_be_compared_with(max_step):
    study = new_study(max_step=max_step)
    assert study.pruner.explain(study, begin(study, HOPELESS[:10])).reason == "no_forecast"


def test_default_prunes_the_second_trial():
    assert lengths(play([Script(LEADING), Script(HOPELESS)]))[1] <= 15


def test_startup_and_warm_up_hold_for_a_whole_study():
    study = play(easy(), n_startup_trials=6, n_warmup_steps=8)
    assert lengths(study)[:6] == [30] * 6
    assert min(lengths(study)) == 8


def test_higher_risk_spends_fewer_steps():
    scripts = easy()
    careful, usual, bold = (spent(play(scripts, risk=risk), scripts) for risk in (1e-3, 0.1, 0.6))
    assert careful > usual > bold


def test_top_k_finishes_the_best_k():
    scripts = easy()
    study = play(scripts, top_k=5)
    assert_prunes_well(study, scripts)
    for number in np.argsort([script.result() for script in scripts])[:5]:
        assert study.trials[number].state == TrialState.COMPLETE
    last = stopped(study)[-1]
    finished = sorted(
        t.value for t in study.trials[: last.number] if t.state == TrialState.COMPLETE
    )
    assert study.pruner.explain(study, last).bar == finished[4]


@pytest.mark.parametrize(("direction", "sign"), [("minimize", 1), ("maximize", -1)])
def test_min_delta_stops_a_small_gain_and_keeps_a_large_one(direction, sign):
    def finishes(gain, min_delta):
        scripts = easy(n=10, winner=3)
        scripts.append(Script(scripts[3].values - gain * shares(30) ** 0.2, {"x": 0.001}))
        *earlier, latest = mapped(scripts, lambda y: sign * y)
        study = play([latest], add_finished(new_study(direction, min_delta=min_delta), earlier))
        return study.trials[-1].state == TrialState.COMPLETE

    assert finishes(0.01, min_delta=0.0)
    assert not finishes(0.01, min_delta=0.1)
    assert finishes(0.15, min_delta=0.1)


@pytest.mark.parametrize(("judge_by", "bar"), [("last", 0.6), ("best", 0.4), ("auto", 0.4)])
def test_judge_by_chooses_the_report_that_scores(judge_by, bar):
    finished = Script(np.r_[np.linspace(1, 0.4, 20), np.linspace(0.42, 0.6, 10)], objective=0.4)
    study = add_finished(new_study(judge_by=judge_by), [finished])
    assert study.pruner.explain(study, begin(study, HOPELESS[:5])).bar == pytest.approx(bar)


@pytest.mark.parametrize("max_step", [6, 12, lambda params: 12])
def test_max_step_that_is_too_small_is_named_and_does_not_cost_the_best_trial(max_step, caplog):
    study = play(easy(), max_step=max_step)
    assert lengths(study)[25] == 30
    assert {trial.user_attrs["lc_pruners.horizon"] for trial in stopped(study)} == {30}
    assert study.pruner.explain(study, begin(study, HOPELESS[:12])).reason == "last_step"
    (message,) = take_warnings(caplog)
    assert "max_step is too small" in message


def test_max_step_that_is_too_large_does_not_swell_the_saving():
    study = play(easy(), max_step=100)
    summary = study.pruner.summary(study)
    assert f"{1200 - sum(lengths(study)):,} of 1,200 steps" in summary
    assert "ran 30% of the length" in summary


def test_max_step_may_read_a_parameter_that_is_suggested_late(caplog):
    study = add_finished(
        new_study(max_step=lambda params: params["epochs"]), [Script(LEADING, {"epochs": 30})]
    )
    trial = begin(study, HOPELESS[:10])
    assert not trial.should_prune()
    assert "epochs" in take_warnings(caplog)[0]
    trial.suggest_int("epochs", 30, 30)
    assert trial.should_prune()


def test_same_seed_gives_the_same_decisions():
    def stops(seed):
        return [trial.user_attrs for trial in play(easy(), predictor="forest", seed=seed).trials]

    assert stops(1) == stops(1) != stops(2)


def test_dry_run_stops_nothing_and_records_what_it_would_have():
    study = play(easy(), dry_run=True)
    assert lengths(study) == [30] * 40
    would_stop = [d for t in study.trials if (d := study.pruner.explain(study, t)).stop]
    assert len(would_stop) >= 25
    assert all("dry run" in str(decision) for decision in would_stop)
    saved = sum(30 - decision.step for decision in would_stop)
    summary = study.pruner.summary(study)
    assert f"would have stopped {len(would_stop)} of 40" in summary
    assert f"{saved:,} of 1,200 steps" in summary


def test_summary_counts_stops_by_reason_and_steps_saved():
    scripts = easy()
    scripts[10].values[:] = np.nan
    study = play(scripts)
    summary = study.pruner.summary(study)
    assert f"{len(stopped(study))} of 40 trials" in summary
    assert f"{len(stopped(study)) - 1} unlikely, 1 diverged" in summary
    assert f"{1200 - sum(lengths(study)):,} of 1,200 steps" in summary


@pytest.mark.parametrize(
    ("calls", "hint"),
    [(0, "trial.report"), (1, "calls trial.should_prune"), (2, "raise optuna.TrialPruned")],
)
def test_summary_names_what_the_objective_left_out(calls, hint):
    study = new_study()
    for script in easy(n=8, winner=0):
        trial = study.ask()
        for step, value in script.reports()[: 30 * bool(calls)]:
            trial.report(value, step)
            if calls == 2:
                trial.should_prune()
        study.tell(trial, script.result())
    assert hint in study.pruner.summary(study)


def test_explain_and_summary_say_what_they_take():
    study = play(easy(n=2, winner=0))
    with pytest.raises(TypeError, match="load_study"):
        study.pruner.summary("study.db")
    with pytest.raises(TypeError, match="Expected a study"):
        study.pruner.explain(1, study)
    with pytest.raises(ValueError, match="whole number"):
        study.pruner.explain(study, "1")


def test_a_chance_just_under_the_threshold_does_not_print_as_equal():
    grounds = {"forecast": 2.0, "interval": (1.0, 3.0), "bar": 1.0, "bar_trial": 0}
    stop = lc_pruners.Decision(
        stop=True, reason="unlikely", chance=0.01996, threshold=0.02001, **grounds
    )
    assert "is 1.996%, under the threshold of 2.001%" in str(stop)


def test_summary_says_in_any_process_why_nothing_was_stopped(caplog):
    study = play(easy(n=6, winner=0), max_step=lambda params: params["absent"])
    assert "6 finished with no forecast, as forecasting failed (failed)" in RolloutPruner().summary(
        study
    )
    assert len(take_warnings(caplog)) == 1
    assert "1 finished with no forecast, as no trial has" in RolloutPruner().summary(play(easy()))


@pytest.mark.parametrize(
    ("finished", "values", "cause"),
    [
        (0, [], "no_reports"),
        (0, [1.0], "no_horizon"),
        (3, [1.0, np.nan], "not_finite"),
        (3, np.ones(31), "past_horizon"),
    ],
)
def test_no_forecast_has_a_code_for_its_cause(finished, values, cause):
    study = add_finished(new_study(), easy()[:finished])
    assert study.pruner.explain(study, begin(study, values)).cause == cause


def test_summary_of_an_empty_study():
    study = new_study()
    assert "0 of 0 trials" in study.pruner.summary(study)


@pytest.mark.parametrize("kind", [ForestPredictor, PretrainedPredictor])
def test_unfitted_predictor_object_is_copied_and_fitted_on_the_study(kind):
    predictor, scripts = kind(), mapped(easy(), np.negative)
    assert_prunes_well(play(scripts, direction="maximize", predictor=predictor), scripts)
    assert predictor.direction == "minimize"
    with pytest.raises(ValueError, match="fit"):
        predictor.forecast(Curve([1.0]), until=5)


@pytest.mark.parametrize("kind", [ForestPredictor, PretrainedPredictor])
def test_fitted_predictor_object_is_used_as_it_is(kind):
    predictor = kind().fit([Curve(script.values, script.params) for script in easy(seed=1)])
    before = predictor.forecast(Curve(HOPELESS[:5]), until=30)
    scripts = easy()
    study = play(scripts, predictor=predictor)
    assert_prunes_well(study, scripts)
    assert np.array_equal(predictor.forecast(Curve(HOPELESS[:5]), until=30).paths, before.paths)
    decision = study.pruner.explain(study, begin(study, HOPELESS[:5]))
    assert decision.chance == pytest.approx(before.chance_to_beat(decision.bar))


@pytest.mark.parametrize("method", ["fit", "forecast"])
def test_failing_predictor_stops_nothing_and_warns_once(method, caplog):
    def fail(*args, **kwargs):
        raise RuntimeError("out of luck")

    study = play(easy(), predictor=type("Broken", (ForestPredictor,), {method: fail})())
    assert not stopped(study)
    assert study.pruner.explain(study, begin(study, HOPELESS[:5])).reason == "no_forecast"
    assert begin(study, NANS).should_prune()
    [warning] = take_warnings(caplog)
    assert "out of luck" in warning


def test_failing_exempt_function_stops_nothing_and_is_named(caplog):
    assert not stopped(play(easy(), exempt=lambda trial: trial.params["no such name"]))
    [warning] = take_warnings(caplog)
    assert "no such name" in warning
    assert "exempt" in warning


def test_failed_trial_sets_no_bar():
    study = new_study()
    study.tell(begin(study, LEADING - 1), state=TrialState.FAIL)
    scripts = easy()
    assert_prunes_well(play(scripts, study), scripts)


def test_objective_may_return_at_a_stop_instead_of_raising(caplog):
    scripts = [Script(script.values) for script in easy()]

    def objective(trial):
        for step, value in scripts[trial.number].reports():
            trial.report(value, step)
            if trial.should_prune():
                break
        return value

    study = new_study()
    study.optimize(objective, n_trials=len(scripts))
    assert lengths(study) == lengths(play(scripts))
    (warning,) = take_warnings(caplog)
    assert "check_pruned()" in warning and "optuna.TrialPruned" in warning


@pytest.mark.filterwarnings("ignore:PatientPruner is experimental")
def test_pruner_works_inside_patient_pruner():
    scripts = easy()
    study = optuna.create_study(pruner=optuna.pruners.PatientPruner(RolloutPruner(), patience=1))
    play(scripts, study)
    assert study.best_trial.number == 25
    assert len(stopped(study)) >= 20


def test_threads_share_one_pruner():
    scripts, study = easy(n=60), new_study(max_step=30)
    study.optimize(lambda trial: scripts[trial.number](trial), n_trials=60, n_jobs=4)
    assert_prunes_well(study, scripts)
    assert not any(study.pruner.explain(study, trial).recomputed for trial in stopped(study))


def test_copied_pruner_keeps_its_arguments():
    pruner = play(easy(), n_warmup_steps=8).pruner
    study = play(easy(), optuna.create_study(pruner=copy.deepcopy(pruner)))
    assert min(lengths(study)) == 8


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *[("risk", value) for value in (0, 1, -0.1, 10, np.nan, "0.1", None)],
        *[("predictor", value) for value in ("lstm", None, ForestPredictor)],
        *[("max_step", value) for value in (0, -5, np.inf, np.nan, "30", True)],
        *[("top_k", value) for value in (0, 1.5, True)],
        *[("min_delta", value) for value in (-0.1, np.inf, np.nan)],
        *[("history", value) for value in (5, [[1.0, 0.5]])],
        ("judge_by", "mean"),
        ("direction", "min"),
        ("exempt", [0, 1]),
        ("n_startup_trials", -1),
        ("n_warmup_steps", -1),
        ("dry_run", "no"),
        ("seed", -1),
    ],
    ids=repr,
)
def test_bad_argument_is_refused_by_name(name, value):
    with pytest.raises(ValueError, match=name):
        RolloutPruner(**{name: value})


def test_arguments_are_keyword_only():
    with pytest.raises(TypeError):
        RolloutPruner(0.1)


def test_import_and_first_decisions_load_no_heavy_library():
    code = (
        "import sys, optuna, lc_pruners\n"
        "study = optuna.create_study(pruner=lc_pruners.RolloutPruner())\n"
        "for level in range(3):\n"
        "    trial = study.ask()\n"
        "    for step in range(9):\n"
        "        trial.report(level - step, step), trial.should_prune()\n"
        "    study.tell(trial, level - step)\n"
        "print(*{'ray', 'torch', 'matplotlib', 'pandas'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == ""


def test_public_names():
    assert set(lc_pruners.__all__) == {
        *("RolloutPruner", "RolloutScheduler", "Decision", "Curve", "CurveSet", "Forecast"),
        *("ForestPredictor", "VRNNPredictor", "PretrainedPredictor"),
        *("RolloutSampler", "RolloutSearcher", "load_predictor", "read_curves"),
        *("optimize", "forecast_run", "analyze", "recommend", "RolloutTerminator"),
    }
