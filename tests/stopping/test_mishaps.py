"""No single trial poisons a study, and late winners survive."""

from dataclasses import replace
from datetime import timedelta

import numpy as np
import optuna
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from mishaps import HONEST, MISHAPS, ODD, K, annealed, break_constraint, outcome, penalty, rescaled
from optuna.trial import TrialState
from scripted import (
    Retry,
    Script,
    add_finished,
    assert_prunes_well,
    begin,
    decay,
    easy,
    lengths,
    new_study,
    no_unread_warnings,  # noqa: F401
    play,
    shares,
    stopped,
    take_warnings,
)

from lc_pruners import RolloutPruner, read_curves, recommend


@pytest.mark.slow
def test_best_trial_finishes_in_nine_studies_of_ten(caplog):
    """A case that keeps 70% passes one time in six, and 90% over all cases one in 24."""
    outcomes = {name: np.mean([outcome(name, s) for s in range(18)], axis=0) for name in MISHAPS}
    assert not [message for message in take_warnings(caplog) if "failed" in message]
    assert not {name for name, (kept, _) in outcomes.items() if kept < 15 / 18}
    assert not {name for name, (_, spent) in outcomes.items() if spent > MISHAPS[name][1]}
    assert np.mean([kept for kept, _ in outcomes.values()]) >= 0.925


GARBAGE = [
    lambda rng, y: np.zeros(1),
    lambda rng, y: np.full(30, rng.choice([0.0, -1.0, 1e9, -1e9, np.nan, np.inf])),
    lambda rng, y: rng.normal(0, 10 ** rng.uniform(0, 6), 30),
    lambda rng, y: rng.random(30),
    lambda rng, y: np.r_[y[:-1], rng.choice([0.0, -5.0, 1e9, np.nan])],
    lambda rng, y: y * rng.choice([1e-3, -1, 100]),
    lambda rng, y: y[::-1] - 1.5,
    lambda rng, y: y[: rng.integers(1, 10)] - rng.choice([0, 2]),
]


@settings(max_examples=40, derandomize=True, deadline=None, phases=[Phase.generate])
@given(st.integers(0, 10**6), st.sampled_from(GARBAGE), st.sampled_from([None, 1e9]))
def check_garbage(seed, garbage, objective):
    rng = np.random.default_rng(seed)
    odd, winner = rng.choice(16, 2, replace=False)
    scripts = easy(seed, n=16, winner=winner)
    scripts[odd] = replace(
        scripts[odd], values=garbage(rng, scripts[odd].values), objective=objective
    )
    study = play(scripts)
    assert study.trials[winner].state == TrialState.COMPLETE, study.pruner.explain(study, winner)


def test_best_of_the_others_finishes_when_any_one_trial_is_garbage(caplog):
    check_garbage()
    assert not [message for message in take_warnings(caplog) if "failed" in message]


@pytest.mark.parametrize("share", [0, 0.3])
def test_penalties_are_no_bar_and_raise_no_warning(share):
    scripts = penalty(np.random.default_rng(1), share)
    assert play(scripts).best_value == min(script.result() for script in scripts)


@pytest.mark.parametrize("kind", ODD)
def test_odd_trial_is_named_once_and_can_be_left_out(kind, caplog):
    scripts = [Script(f + 1 / K) for f in [0.9, *np.linspace(0.9, 0.6, 10)]]
    scripts[0].values = ODD[kind](scripts[0].values)
    study = play(scripts)
    assert lengths(study)[-1] == 30
    (warning,) = take_warnings(caplog)
    assert "trial 0" in warning and "ignore=[0]" in warning and "Check it" in warning
    answer = recommend(study)
    assert answer.name == "0" and "may be a fluke or a leak" in str(answer)
    assert "The runner-up is trial 10, with 0.6333." in str(answer)
    study = play(scripts, ignore=[0])
    assert lengths(study)[1:] == [30] * 10
    assert recommend(study).name == "10" and not recommend(study).doubts


@pytest.mark.parametrize("factor", [100, 0.01])
def test_change_of_scale_is_named_once(factor, caplog):
    scripts, later = rescaled(np.random.default_rng(0), lambda y: factor * y)
    assert_prunes_well(study := play(scripts), later)
    (warning,) = take_warnings(caplog)
    assert "scale of the reports changed at trial 12" in warning
    answer = recommend(study)
    best_later = 12 + int(np.argmin([script.result() for script in later]))
    assert answer.value == study.best_value and "changed at trial 12" in str(answer)
    assert (f"The best since then is trial {best_later}," in str(answer)) is (factor > 1)


@pytest.mark.parametrize("seed", range(8, 16))
def test_a_few_poor_trials_in_a_row_cost_no_result_and_bring_no_warning(seed):
    def objective(trial):
        x = trial.suggest_float("x", 0, 1)
        return Script((0.1 if x < 0.7 else 1.5) + 0.1 * x + np.exp(-K[:20] / 4))(trial)

    sampler = optuna.samplers.TPESampler(seed=seed)
    study = optuna.create_study(sampler=sampler, pruner=RolloutPruner())
    study.optimize(objective, n_trials=10)
    assert recommend(study).trial == study.best_trial


@pytest.mark.parametrize("drops", [(30, 35, 12, 8), (40, 25, 33, 15, 6)])
def test_equal_first_reports_prove_nothing_about_the_rest(drops):
    def script(drop):
        gain = 0.3 * (1 - np.exp(-np.maximum(K[:20] - drop, 0) / 8))
        return Script(0.5 + 1 / K[:20] - gain, {"drop_epoch": drop})

    study = play([script(drop) for drop in drops])
    assert not stopped(study) and study.best_trial.number == len(drops) - 1


@pytest.mark.filterwarnings("ignore:The value nan is not acceptable")
@pytest.mark.parametrize("told_by", ["infinity", "penalty", "silent penalty", "explosion"])
def test_how_a_divergence_is_told_says_nothing_of_a_sound_runs_length(told_by):
    def spent_steps(told_by):
        rng, study = np.random.default_rng(0), new_study()
        for number in range(30):
            epochs, x = int(rng.integers(20, 100)), rng.random()
            script = Script(decay(rng, x, shares(epochs)), {"epochs": epochs, "x": x})
            if number > 1 and rng.random() < 0.4:
                last = {"explosion": [1e9], "silent penalty": []}.get(told_by, [np.nan])
                script.values = np.r_[script.values[: rng.integers(2, 6)] - 0.2, last]
                script.objective = {"infinity": np.inf, "failure": np.nan}.get(told_by, 1e9)
            play([script], study)
        stops = [study.pruner.explain(study, trial) for trial in stopped(study)]
        assert [stop.horizon for stop in stops] == [t.params["epochs"] for t in stopped(study)]
        return sum(lengths(study))

    assert spent_steps(told_by) <= 1.1 * spent_steps("failure")


@pytest.mark.parametrize("more_reports", [0, 1, 2])
def test_a_stop_that_the_trainer_swallows_is_a_stop(more_reports, caplog):
    scripts, study = easy(n=20, winner=12), new_study()

    def objective(trial):
        try:
            return scripts[trial.number](trial)
        except optuna.TrialPruned:
            made = len(study.trials[-1].intermediate_values)
        for step, value in scripts[trial.number].reports()[made : made + more_reports]:
            trial.report(value, step)
        return 0.0

    study.optimize(objective, n_trials=20)
    assert recommend(study).name == recommend(read_curves(study)).name == "12"
    stops = [study.pruner.explain(study, t) for t in study.trials if t.value == 0]
    assert len(stops) >= 10 and {stop.horizon for stop in stops} == {30}
    (warning,) = take_warnings(caplog)
    assert "check_pruned()" in warning


def test_a_forecast_that_is_returned_in_place_of_a_stop_brings_no_warning():
    scripts, study = easy(n=10, winner=2), new_study()

    def objective(trial):
        try:
            return scripts[trial.number](trial)
        except optuna.TrialPruned:
            return study.pruner.explain(study, trial).forecast

    study.optimize(objective, n_trials=10)
    assert recommend(study).name == "2"
    assert sum(study.pruner.explain(study, trial).stop for trial in study.trials) >= 5


def test_a_flat_and_near_perfect_leader_is_named_among_widely_spread_results(caplog):
    scripts = [Script(0.2 + 0.8 * (n * 7 % 20) / 20 + 1 / K) for n in range(20)]
    scripts[3] = Script(np.full(30, 0.001))
    found = recommend(play(scripts))
    assert found.name == "3" and found.doubts
    (warning,) = take_warnings(caplog)
    assert "trial 3" in warning


def test_trials_that_get_steadily_worse_are_no_change_of_scale():
    scripts = sorted(easy(), key=Script.result)
    assert_prunes_well(play(scripts), scripts)


def test_a_far_better_region_is_no_change_of_units(caplog):
    firsts = [*np.linspace(1.7, 2, 14), *[0.05, 0.4, 0.04] * 4]
    play([Script(first * (0.5 + 0.5 / K)) for first in firsts])
    assert not take_warnings(caplog)


def test_first_trial_after_a_long_pause_shows_the_new_length():
    rng = np.random.default_rng(0)
    earlier, study = play([annealed(rng, 10) for _ in range(10)]), new_study()
    for trial in earlier.trials:
        trial.datetime_start -= timedelta(minutes=5)
        trial.datetime_complete -= timedelta(minutes=5)
        study.add_trial(trial)
    play([annealed(rng, 50) for _ in range(10)], study)
    assert lengths(study)[10] == 50
    assert not [t for t in study.trials[10:] if "of 10" in str(study.pruner.explain(study, t))]


def test_audits_are_few_the_same_in_any_process_and_counted():
    scripts = easy(n=100, winner=0)
    study, fresh = play(scripts), RolloutPruner()
    audits = [d for t in study.trials if (d := fresh.explain(study, t)).reason == "audit"]
    assert 1 <= len(audits) <= 4
    assert all(not d.stop and "left to finish as an audit" in str(d) for d in audits)
    assert f"Audits: of {len(audits)} left to finish" in fresh.summary(study)
    assert lengths(play(scripts)) == lengths(study)


@pytest.mark.parametrize("sign", [1, -1])
def test_nothing_stops_on_a_plateau_that_the_best_trial_shared(sign):
    """Most runs never take off, and until step 12 no curve shows which."""
    rng, rise = np.random.default_rng(0), 1 - np.exp(-np.maximum(K - 12, 0) / 4)
    gains = [0.5, *[0.0] * 18, 0.8]
    scripts = [Script(sign * (1 - gain * rise), {"x": rng.random()}) for gain in gains]
    study = play(scripts, direction="minimize" if sign > 0 else "maximize", risk=0.3)
    assert study.best_trial.number == 19 and len(stopped(study)) >= 12
    assert min(lengths(study)) > 12


def test_leak_is_doubted_when_only_a_poor_trial_has_finished_beside_it():
    study = add_finished(new_study(), [Script(f + 1 / K) for f in (0.01, 0.85)])
    scripts = [Script(f + 1 / K) for f in (0.9, 0.95, 0.88, 0.5)]
    assert lengths(play(scripts, study))[-1] == 30


@pytest.mark.parametrize("name", HONEST)
def test_honest_study_brings_no_warning(name):
    for seed in range(2):
        play(HONEST[name](np.random.default_rng(seed)))


@pytest.mark.parametrize("first", [0.2, 0.6, 0.89])
def test_trials_that_never_learn_stop_beside_one_that_does(first):
    rng = np.random.default_rng(0)
    learner = Script(0.9 - (0.9 - first) * np.exp(-(K - 1) / 4))
    duds = [Script(0.1 + gain * shares(30)) for gain in rng.uniform(0, 0.03, 6)]
    study = play([learner, *duds], direction="maximize")
    assert len(stopped(study)) == 6 and max(lengths(study)[1:]) <= 15


@pytest.mark.parametrize(
    "name", ["a loss that starts alike", "a loss that starts alike, no parameters"]
)
def test_new_loss_whose_first_reports_overlap_is_named_once(name, caplog):
    scripts, later = MISHAPS[name][0](np.random.default_rng(0))
    assert_prunes_well(play(scripts), later)
    (warning,) = take_warnings(caplog)
    assert "changed at trial 12, as with another loss" in warning


def test_audits_that_surprise_bring_a_warning(caplog):
    """Whichever trial is audited drops at the very end, to just under its interval."""
    scripts, study = easy(n=80, winner=0), new_study()

    def objective(trial):
        value = scripts[trial.number](trial)
        if (decision := study.pruner.explain(study, trial)).reason == "audit":
            trial.report(value := decision.interval[0] - 0.001, 31)
        return value

    study.optimize(objective, n_trials=80)
    assert sum("as audits did better than forecast" in w for w in take_warnings(caplog)) == 1


@pytest.mark.filterwarnings(
    "ignore::optuna.exceptions.ExperimentalWarning", "ignore::FutureWarning"
)
@pytest.mark.parametrize("resumed_at", [0, 4])
@pytest.mark.parametrize("was_stopped", [False, True])
def test_retry_is_judged_afresh_on_its_whole_curve(resumed_at, was_stopped):
    study, winner = play(easy(n=10, winner=3)), easy(n=10, winner=3)[3].values - 0.1
    # The first attempt is spoilt after its checkpoint.
    first = begin(study, np.r_[winner[:4], np.full(8 * was_stopped, np.nan)])
    assert first.should_prune() is was_stopped
    Retry()(study, study.tell(first, state=TrialState.FAIL))
    retry = study.ask()
    for step in range(resumed_at + 1, 31):
        retry.report(winner[step - 1], step)
        assert not retry.should_prune()
    study.tell(retry, winner[-1])
    for pruner in (study.pruner, RolloutPruner()):
        assert pruner.explain(study, 10).stop is was_stopped
        assert pruner.explain(study, 11).reason == "last_step"
        summary = pruner.summary(study)
        assert f"Stopped {len(stopped(study)) + was_stopped} of 12" in summary
        assert "ran on" not in summary
    # The retry's early reports count, so it can be the bar for a trial at its second step.
    assert study.pruner.explain(study, begin(study, [1.5, 1.5])).bar_trial == 11


@pytest.mark.parametrize("as_steps", [False, True])
def test_test_instances_with_another_objective_are_no_learning_curves(as_steps, caplog):
    rng, scripts = np.random.default_rng(0), []
    difficulty = rng.normal(0, 1, 30)
    for x in rng.random(20).tolist():
        order = rng.permutation(30)
        values = x + difficulty[order] + rng.normal(0, 0.1, 30)
        scripts.append(Script(values, {"x": x}, order if as_steps else None, values.sum()))
    assert not stopped(play(scripts))
    (warning,) = take_warnings(caplog)
    assert "no learning curves" in warning and "WilcoxonPruner" in warning


def test_stop_happens_inside_a_wrapper_that_cannot_store_it(caplog):
    class StandIn:
        def __init__(self, study):
            self.direction, self.get_trials = study.direction, study.get_trials

    class Wrapper(optuna.pruners.BasePruner):
        def prune(self, study, trial):
            return inner.prune(StandIn(study), trial)

    inner, scripts = RolloutPruner(), easy()
    study = play(scripts, optuna.create_study(pruner=Wrapper()))
    assert study.best_trial.number == 25 and len(stopped(study)) >= 25
    (warning,) = take_warnings(caplog)
    assert "could not be stored" in warning
    assert inner.explain(study, stopped(study)[-1]).stop


@pytest.mark.filterwarnings("ignore::optuna.exceptions.ExperimentalWarning")
def test_explain_takes_a_distributed_trial(tmp_path, monkeypatch):
    distributed = pytest.importorskip("torch.distributed")
    integration = pytest.importorskip("optuna_integration")

    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    distributed.init_process_group("gloo", f"file://{tmp_path}/group", rank=0, world_size=1)
    try:
        study = add_finished(new_study(), easy(n=10, winner=3))
        trial = integration.TorchDistributedTrial(begin(study, np.linspace(1.5, 1.45, 10)))
        assert trial.should_prune()
        assert study.pruner.explain(study, trial).reason == "unlikely"
    finally:
        distributed.destroy_process_group()


@pytest.mark.parametrize("exempt", [None, lambda trial: True])
def test_infeasible_trials_stop_at_once_unless_exempt(exempt):
    scripts, study = easy(), new_study(exempt=exempt)

    def objective(trial):
        if scripts[trial.number].params["x"] < 0.4:
            break_constraint(trial)
        return scripts[trial.number](trial)

    study.optimize(objective, n_trials=40)
    infeasible = [t for t in study.trials if t.params["x"] < 0.4]
    assert {len(t.intermediate_values) for t in infeasible} == {30 if exempt else 1}
    if not exempt:
        assert f"{len(infeasible)} infeasible" in study.pruner.summary(study)
        assert study.best_value == min(s.result() for s in scripts if s.params["x"] >= 0.4)
