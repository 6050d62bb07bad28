"""The recommendation, the noise, when to stop, and ranges to widen, on real Optuna studies."""

import math
import pickle

import numpy as np
import optuna
import pytest

from lc_pruners import (
    RolloutPruner,
    RolloutSampler,
    RolloutTerminator,
    analyze,
    optimize,
    recommend,
)

STEPS = 12


def new_study(seed=0, **arguments):
    return optuna.create_study(sampler=optuna.samplers.RandomSampler(seed), **arguments)


def bowl(trial):
    return 1 + (trial.suggest_float("x", -1, 1) - 0.2) ** 2


def training(noise, seed=0, level=bowl, drop=1.0):
    rng = np.random.default_rng(seed)

    def train(trial):
        end = level(trial) + noise * rng.normal()
        for step in range(1, STEPS + 1):
            yield end + drop * (1 / step - 1 / STEPS) + noise / 3 * rng.normal()

    return train


@pytest.mark.parametrize("shape", [np.square, np.abs])
@pytest.mark.parametrize("direction", ["minimize", "maximize"])
def test_without_noise_the_answer_is_the_best_trial(shape, direction):
    study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=0), direction=direction)
    study.optimize(lambda t: sum(shape(t.suggest_float(n, -1, 2)) for n in "xy"), n_trials=40)
    answer = recommend(study)
    assert answer.trial == study.best_trial and answer.params == study.best_params
    assert answer.interval == (study.best_value,) * 2 and answer.expected == study.best_value
    assert answer.noise == 0


@pytest.mark.parametrize("sign", [1, -1])
def test_neighbours_show_the_noise_and_luck_is_taken_out(sign):
    errors, lucks, held = [], [], 0
    for seed in range(5):
        rng = np.random.default_rng(seed)
        study = new_study(seed, direction="minimize" if sign > 0 else "maximize")
        study.optimize(lambda t, rng=rng: sign * (bowl(t) + 0.05 * rng.normal()), n_trials=60)
        answer = recommend(study)
        truth = sign * bowl(optuna.trial.FixedTrial(answer.params))
        errors.append(answer.expected - truth)
        lucks.append(study.best_value - sign * bowl(study.best_trial))
        held += answer.interval[0] < truth < answer.interval[1]
        assert 0.025 < answer.noise < 0.1 and answer.ties
    assert abs(np.mean(errors)) < 0.4 * abs(np.mean(lucks)) and held >= 4


def test_one_exact_repeat_shows_that_a_wobbling_run_is_seeded():
    def train(trial):
        return training(0.05, seed=int(1e6 * bowl(trial)))(trial)

    optimize(study := new_study(), train, n_trials=20)
    assert recommend(study).noise > 0
    study.enqueue_trial(study.best_params)
    optimize(study, train, n_trials=1)
    assert recommend(study).noise == 0 and recommend(study).expected == study.best_value


def test_repeats_finish_and_count_as_one_configuration():
    study, train = new_study(pruner=RolloutPruner()), training(0.05)
    optimize(study, train, n_trials=20)
    before = recommend(study)
    for _ in range(10):
        study.enqueue_trial(before.params)
    optimize(study, train, n_trials=10)
    assert all(trial.state.name == "COMPLETE" for trial in study.trials[20:])
    assert study.pruner.explain(study, 25).reason == "repeat"
    after = recommend(study)
    named = [trial.params for trial in (after.trial, *after.ties)]
    assert named.count(before.params) == 1
    assert after.runs == (11 if after.params == before.params else 1)


@pytest.mark.parametrize("length", [4, 7])
@pytest.mark.parametrize("sampler", [optuna.samplers.TPESampler, RolloutSampler])
def test_the_interval_holds_for_runs_too_short_to_show_their_noise(length, sampler):
    held = 0
    for seed in range(20):
        rng = np.random.default_rng(seed)

        def train(trial, rng=rng):
            end = bowl(trial) + 0.1 * trial.suggest_float("y", 0, 1) + 0.03 * rng.normal()
            yield from (end + 1 / step - 1 / length for step in range(1, length + 1))

        study = optuna.create_study(sampler=sampler(seed=seed), pruner=RolloutPruner())
        optimize(study, train, n_trials=15)
        answer = recommend(study)
        truth = bowl(optuna.trial.FixedTrial(answer.params)) + 0.1 * answer.params["y"]
        held += answer.interval[0] < truth < answer.interval[1]
        assert answer.noise > 0
    assert held >= 16


def test_only_repeats_support_a_claim_about_seeds():
    optimize(study := new_study(), train := training(0.05), n_trials=20)
    answer = recommend(study)
    assert answer.basis == "neighbours" and "one run varies" not in str(answer)
    assert "similar parameters" in str(answer) and "seed has not been measured" in str(answer)
    for _ in range(3):
        study.enqueue_trial(answer.params)
    optimize(study, train, n_trials=3)
    assert recommend(study).basis == "measured" and "one run varies" in str(recommend(study))


def test_the_noise_of_one_result_is_unknown():
    optimize(study := new_study(), training(0.05), n_trials=1)
    answer = recommend(study)
    assert (answer.basis, answer.noise, answer.expected) == ("unknown", math.inf, study.best_value)
    assert str(answer).endswith(
        f"which scored {study.best_value:.6g}. "
        "What to expect of it is unknown, as there are too few results."
    )


@pytest.mark.filterwarnings("ignore::optuna.exceptions.ExperimentalWarning")
@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("named", [True, False])
def test_a_table_of_trials_keeps_their_constraints(named, tmp_path):
    def slack(trial):
        return np.float64(0.5 - trial.params["x"])

    def objective(trial):
        x = trial.suggest_float("x", 0, 1)
        if named:
            trial.set_constraint("latency", slack(trial))
        return x

    if named and not hasattr(optuna.Trial, "set_constraint"):
        pytest.skip("named constraints are new in Optuna 5")
    options = {} if named else {"constraints_func": lambda trial: [-1, slack(trial)]}
    study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=0, **options))
    study.optimize(objective, n_trials=15)
    study.trials_dataframe().to_csv(path := tmp_path / "trials.csv")
    assert min(trial.value for trial in study.trials) < 0.5 < study.best_value
    for source in study, path, study.trials_dataframe():
        assert recommend(source, direction="minimize").name == str(study.best_trial.number)


@pytest.mark.parametrize(
    ("name", "low", "high", "way"),
    [("reg_alpha", 1e-8, 10, 1), ("x", 1e-8, 10, 1), ("eta", 0.01, 0.3, -1), ("eta", 0.01, 1, -1)],
)
def test_no_range_is_widened_to_where_it_means_nothing(name, low, high, way):
    study = optuna.create_study(sampler=RolloutSampler(seed=0))
    study.optimize(lambda t: way * math.log(t.suggest_float(name, low, high, log=True)), 30)
    proposed = [one.proposed for one in analyze(study).ranges]
    assert proposed == ([(0.055, 0.65)] if high == 0.3 else [])


def test_the_terminator_answers_in_an_ask_and_tell_loop():
    study, terminator = optuna.create_study(sampler=RolloutSampler(seed=0)), RolloutTerminator()
    for _ in range(100):
        trial = study.ask()
        if terminator(study, study.tell(trial, bowl(trial))):
            break
    assert len(study.trials) < 50 and terminator.reason.startswith("Stop: ")


def test_a_saved_search_gives_the_live_answer(tmp_path):
    study = new_study(storage=(url := f"sqlite:///{tmp_path}/study.db"), pruner=RolloutPruner())
    optimize(study, training(0.05), n_trials=10)
    live, saved = recommend(study), recommend(url)
    assert saved.name == live.name and saved.expected == pytest.approx(live.expected)


def test_what_is_missing_is_named():
    with pytest.raises(ValueError, match="no trials"):
        recommend(study := new_study())
    study.optimize(lambda trial: math.nan, n_trials=2)
    with pytest.raises(ValueError, match="2 failed"):
        recommend(study)
    several = new_study(directions=["minimize", "maximize"])
    several.optimize(lambda trial: (trial.number, min(trial.number, 1)), n_trials=3)
    with pytest.raises(ValueError, match=r"Pareto front: trials 0, 1\."):
        recommend(several)
    with pytest.raises(ValueError, match="one objective"):
        RolloutTerminator()(several, several.trials[0])
    with pytest.raises(ValueError, match="min_gain"):
        RolloutTerminator(-1)


def test_a_solved_quadratic_is_ended():
    study = optuna.create_study(sampler=RolloutSampler(seed=0))
    terminator = pickle.loads(pickle.dumps(RolloutTerminator()))
    study.optimize(bowl, n_trials=100, callbacks=[terminator])
    assert len(study.trials) < 50 and study.best_value < 1.001
    assert terminator.reason.startswith("Stop: as much budget again would gain about")
    assert "\nStop: " in RolloutPruner().summary(study)


def test_a_noisy_search_is_ended_unless_nothing_learns():
    for train, ends in (
        (training(0.03), True),
        (training(0.01, 0, lambda t: 2.3 + 0 * bowl(t), 0), False),
    ):
        study, terminator = new_study(pruner=optuna.pruners.NopPruner()), RolloutTerminator()
        optimize(study, train, n_trials=70, callbacks=[terminator])
        assert (len(study.trials) < 70) == bool(terminator.reason) == ends


def test_summary_leads_with_the_answer_and_names_only_a_range_that_can_widen():
    def objective(trial):
        width = trial.suggest_categorical("width", [32, 64, 128, 256])
        return bowl(trial) + 100 / width + trial.suggest_float("dropout", 0, 0.5)

    study = optuna.create_study(sampler=RolloutSampler(seed=0), pruner=RolloutPruner())
    study.optimize(objective, n_trials=30)
    lines = study.pruner.summary(study).splitlines()
    assert lines[0].startswith(f"Use trial {study.best_trial.number} (width=256")
    (line,) = (line for line in lines if "of its range" in line)
    assert "width at the top of its range, 32 to 256: try 91 to " in line
