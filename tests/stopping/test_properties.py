"""What holds for every study, tried on generated ones."""

import numpy as np
import optuna
import pytest
from hypothesis import Phase, assume, given, settings
from hypothesis import strategies as st
from mishaps import break_constraint
from optuna.trial import TrialState
from scripted import (
    Script,
    add_finished,
    begin,
    both_predictors,
    decay,
    lengths,
    mapped,
    new_study,
    no_unread_warnings,  # noqa: F401
    play,
    shares,
)

from lc_pruners import RolloutPruner, RolloutSampler, read_curves, recommend


def examples(count):
    # Shrinking a whole study takes minutes.
    return settings(max_examples=count, derandomize=True, deadline=None, phases=[Phase.generate])


@st.composite
def searches(draw):
    """Noisy curves that cross, and sometimes fail."""
    rng = np.random.default_rng(draw(st.integers(0, 10**6)))
    length, noise = draw(st.integers(3, 25)), draw(st.sampled_from([1e-4, 0.01, 0.1]))
    pick = draw(st.sampled_from([np.nanmin, lambda values: values[-1]]))
    scripts = []
    for x in rng.random(draw(st.integers(3, 12))).tolist():
        values = decay(rng, x, shares(length) * rng.uniform(0.5, 2), noise)
        if rng.random() < 0.1:
            values[rng.integers(1, length - 1)] = np.nan
        scripts.append(Script(values, {"x": x}, objective=pick(values)))
    return scripts


numbers = st.floats() | st.floats(0, 1) | st.sampled_from([0.0, 1.0])
steps = st.integers(0, 12) | st.integers(0, 2**53)
endings = st.sampled_from([TrialState.COMPLETE] * 3 + [TrialState.PRUNED, TrialState.FAIL, None])
trials = st.tuples(st.lists(st.tuples(steps, numbers), max_size=8), endings, numbers | st.none())
arguments = st.fixed_dictionaries(
    {"direction": st.sampled_from(["minimize", "maximize"])},
    optional={
        "max_step": st.integers(1, 15),
        "judge_by": st.sampled_from(["last", "best"]),
        "top_k": st.integers(1, 3),
        "min_delta": st.floats(0, 1),
        "dry_run": st.booleans(),
    },
)


@both_predictors
@pytest.mark.filterwarnings("ignore::UserWarning", "error::RuntimeWarning")
def test_no_reports_make_the_pruner_raise_or_its_forecast_fail(predictor, caplog):
    @examples(150)
    @given(st.lists(trials, max_size=7), arguments)
    def check(trials, arguments):
        caplog.clear()
        study = new_study(predictor=predictor, **arguments)
        for reports, ending, objective in trials:
            trial, value = study.ask(), 0.0
            for step, value in reports:
                trial.report(value, step)
                assert trial.should_prune() in (True, False)
            if ending == TrialState.COMPLETE:
                study.tell(trial, value if objective is None else objective)
            elif ending is not None:
                study.tell(trial, state=ending)
        assert all(str(study.pruner.explain(study, trial)) for trial in study.trials)
        assert study.pruner.summary(study)
        assert not [
            r.message for r in caplog.records if r.name == "lc_pruners" and "failed" in r.message
        ]
        caplog.clear()

    check()


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_a_report_near_the_largest_float_breaks_no_forecast():
    scripts = [Script(np.array([first, 0.5, 0.4])) for first in (1.7e308, 2, 3, 4, 1, 1, 1)]
    assert "failed" not in (study := play(scripts)).pruner.summary(study)


@both_predictors
def test_flipping_or_rescaling_the_metric_changes_no_decision(predictor, caplog):
    @examples(25)
    @given(searches(), st.sampled_from([-1, 1]), st.floats(-6, 6), st.floats(-100, 100))
    def check(scripts, sign, power, shift):
        def convert(value):
            return sign * 10**power * (value + shift)

        converted = mapped(scripts, convert)
        for script in converted:
            script.objective = convert(script.objective)
        direction = "minimize" if sign > 0 else "maximize"
        study = play(converted, direction=direction, predictor=predictor)
        assert lengths(study) == lengths(play(scripts, predictor=predictor))

    check()
    assert "failed" not in caplog.text
    caplog.clear()


@examples(40)
@given(searches(), st.integers(1, 25), st.lists(st.floats(0.001, 0.999), min_size=4, max_size=4))
def test_higher_risk_never_keeps_what_a_lower_one_stops(scripts, seen, risks):
    study = add_finished(new_study(), scripts[1:])
    trial = begin(study, scripts[0].values[:seen])
    stops = [RolloutPruner(risk=risk).explain(study, trial).stop for risk in sorted(risks)]
    assert stops == sorted(stops)


@both_predictors
def test_stored_reports_alone_determine_the_answer(predictor, caplog):
    """Three workers interleave. The pruner that saw it all agrees with one made on the spot."""

    @examples(15)
    @given(searches(), st.integers(0, 10**6), st.booleans())
    def check(scripts, seed, tell_horizon):
        rng = np.random.default_rng(seed)
        arguments = {
            "predictor": predictor,
            "max_step": len(scripts[0].values) * tell_horizon or None,
        }
        study, waiting, running = new_study(**arguments), scripts[::-1], []
        while waiting or running:
            if waiting and len(running) < 3:
                running.append((study.ask(), (script := waiting.pop()), script.reports()))
            trial, script, reports = running.pop(rng.integers(len(running)))
            step, value = reports.pop(0)
            trial.report(value, step)
            if compare := rng.random() < 0.3:
                expected = RolloutPruner(**arguments).explain(study, trial)
                assert study.pruner.explain(study, trial) == expected
            stop = trial.should_prune()
            assert not compare or stop == expected.stop
            if stop:
                study.tell(trial, state=optuna.trial.TrialState.PRUNED)
            elif reports:
                running.append((trial, script, reports))
            else:
                study.tell(trial, script.result())

    check()
    assert "failed" not in caplog.text
    caplog.clear()


SAMPLERS = [optuna.samplers.RandomSampler, optuna.samplers.TPESampler, RolloutSampler]


@st.composite
def objectives(draw):
    """Training with a cliff, whose reports may change scale, and whose trials may be odd."""
    seed, length = draw(st.integers(0, 10**6)), draw(st.integers(2, 16))
    noise, cliff = draw(st.sampled_from([0, 0.01, 0.2])), draw(st.floats(0.2, 1))
    change, factor = draw(st.integers(4, 40)), draw(st.sampled_from([0.01, 3, 100]))
    odd_share = draw(st.sampled_from([0, 0.2]))

    def train(trial):
        rng = np.random.default_rng([seed, trial.number])
        x, size = trial.suggest_float("x", 0, 1), trial.suggest_int("size", 1, 3)
        level = x / size + 2 * (x > cliff) + noise * abs(rng.normal())
        losses = decay(rng, level, shares(length), noise / 5) + 1
        kind = rng.choice(["leak", "diverged", "infeasible"]) if rng.random() < odd_share else None
        if kind == "leak":
            losses /= 100
        if kind == "diverged":
            losses[-1] = np.inf
        if kind == "infeasible":
            losses /= 2
        return losses * (factor if trial.number >= change else 1), kind != "infeasible"

    return train


def search(train, sampler, sign, n_trials, at_report=lambda trial: trial.should_prune()):
    def objective(trial):
        losses, feasible = train(trial)
        for step, loss in enumerate(losses.tolist(), 1):
            trial.report(sign * loss, step)
            if at_report(trial):
                raise optuna.TrialPruned
        if not feasible:
            break_constraint(trial)
            trial.set_user_attr("infeasible", True)
        return sign * loss

    direction = "minimize" if sign > 0 else "maximize"
    study = optuna.create_study(sampler=sampler, pruner=RolloutPruner(), direction=direction)
    study.optimize(objective, n_trials=n_trials)
    return study


def test_the_recommended_trial_is_feasible_and_as_good_as_the_best(caplog):
    @examples(60)
    @given(objectives(), st.sampled_from(SAMPLERS), st.sampled_from([1, -1]), st.integers(4, 24))
    def check(train, sampler, sign, n_trials):
        study = search(train, sampler(seed=0), sign, n_trials)
        usable = [
            trial
            for trial in study.get_trials(states=[TrialState.COMPLETE])
            if np.isfinite(trial.value) and "infeasible" not in trial.user_attrs
        ]
        assume(usable)
        # A copy of the curves is read as any saved search is.
        for answer in recommend(study), recommend(read_curves(study)):
            assert answer.name in [str(trial.number) for trial in usable]
            assert sign * answer.value == min(sign * trial.value for trial in usable)
            assert answer.interval[0] <= answer.expected <= answer.interval[1]

    check()
    assert "failed" not in caplog.text
    caplog.clear()


def test_a_study_loaded_afresh_decides_as_the_live_one_does(caplog):
    def at_report(trial):
        live = trial.study
        fresh = optuna.load_study(study_name=None, storage=live._storage, pruner=RolloutPruner())
        assert fresh.pruner.explain(fresh, trial) == live.pruner.explain(live, trial)
        return trial.should_prune()

    @examples(20)
    @given(objectives(), st.sampled_from(SAMPLERS), st.sampled_from([1, -1]))
    def check(train, sampler, sign):
        search(train, sampler(seed=0), sign, 16, at_report)

    check()
    assert "failed" not in caplog.text
    caplog.clear()
