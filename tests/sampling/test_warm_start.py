"""Earlier studies and the user's guesses guide proposals."""

import copy
import math
import pickle
import re

import numpy as np
import optuna
import pandas as pd
import pytest
from scripted import no_unread_warnings, take_warnings  # noqa: F401

from lc_pruners import RolloutPruner, RolloutSampler

NAMES = "abcd"


def task(optimum=0.85, scale=1.0, length=10, names=NAMES, reports=True):
    def objective(trial):
        floor = sum((trial.suggest_float(name, 0, 1) - optimum) ** 2 for name in names)
        for step in range(1, length + 1) if reports else ():
            trial.report(scale * (floor + 1 / step), step)
            if step < length and trial.should_prune():
                raise optuna.TrialPruned
        return scale * (floor + 1 / length)

    return objective


def earlier(objective, name=None, direction="minimize"):
    sampler = optuna.samplers.TPESampler(seed=0)
    study = optuna.create_study(study_name=name, direction=direction, sampler=sampler)
    study.optimize(objective, n_trials=40)
    return study


def search(objective, n_trials, history=None, guess=None, seed=0, **pruner):
    sampler = RolloutSampler(seed=seed, history=history)
    study = optuna.create_study(sampler=sampler, pruner=RolloutPruner(**pruner))
    if guess:
        study.enqueue_trial(guess)
    study.optimize(objective, n_trials=n_trials, catch=MemoryError)
    return study


def distances(study, optimum=0.85):
    return [math.dist([t.params[name] for name in "abc"], [optimum] * 3) for t in study.trials]


def distance_of_whole_runs(study):
    return np.median(
        np.compress([t.state.name == "COMPLETE" for t in study.trials], distances(study))
    )


@pytest.fixture(scope="module")
def related():
    return earlier(task(0.8, scale=-100, length=25), "related", "maximize")


def test_search_starts_at_the_earlier_best_whatever_its_scale_and_direction(related):
    before = related.trials
    study = search(task(), 6, related)
    assert study.trials[0].params == pytest.approx(related.best_params)
    assert distance_of_whole_runs(study) < distance_of_whole_runs(search(task(), 6)) / 4
    assert related.trials == before


def test_near_ties_of_the_earlier_best_take_no_whole_runs_at_the_start(related):
    study = search(task(), 4, [related, earlier(task(0.82)), earlier(task(0.88))])
    assert sum(trial.last_step for trial in study.trials) <= 20


@pytest.mark.parametrize("seed", range(3))
def test_the_earlier_trend_guides_from_the_third_trial_on(seed):
    def slope(trial):
        return -sum(trial.suggest_float(name, 0, 1) for name in NAMES)

    # A random point scores -2, and under -2.9 once in sixteen times.
    assert all(t.value < -2.9 for t in search(slope, 5, earlier(slope), seed=seed).trials[2:])


def test_history_may_be_given_to_either_of_the_pair_and_survives_a_pickle(related):
    whole = search(task(), 10, related)
    to_pruner = optuna.create_study(
        sampler=RolloutSampler(seed=0), pruner=RolloutPruner(history=related)
    )
    to_pruner.optimize(task(), n_trials=10)
    pickled = pickle.loads(pickle.dumps(search(task(), 7, related)))
    pickled.optimize(task(), n_trials=3)
    for study in (to_pruner, pickled):
        assert [(t.params, t.user_attrs) for t in study.trials] == [
            (t.params, t.user_attrs) for t in whole.trials
        ]


def test_final_values_and_tables_of_results_guide_too(tmp_path):
    old = earlier(task(reports=False))
    old.trials_dataframe().to_csv(path := tmp_path / "results.csv")
    for history in (old, path):
        assert search(task(), 1, history).trials[0].params == pytest.approx(old.best_params)


@pytest.mark.filterwarnings("ignore:Choices for a categorical")
@pytest.mark.parametrize(
    "choices",
    [
        [None, 5, 10],
        [None, "balanced"],
        ["step", "cosine", "none"],
        ["64", "64,64", "128"],
        ["true", "false", "auto"],
        [(64, 64), (64,), (8, 8, 8)],
        [[1, 2], [1], [3]],
    ],
    ids=str,
)
def test_the_best_choice_is_found_however_its_source_spells_it(choices, tmp_path):
    def objective(trial):
        choice = trial.suggest_categorical("choice", choices)
        return (choice != choices[0]) + trial.suggest_float("x", 0, 1)

    old, url = earlier(objective), f"sqlite:///{tmp_path}/old.db"
    stored = optuna.create_study(storage=url, sampler=optuna.samplers.RandomSampler(0))
    stored.optimize(objective, n_trials=12)
    old.trials_dataframe().to_csv(tmp_path / "old.csv")
    for history in (old, url, old.trials_dataframe(), tmp_path / "old.csv"):
        for seed in range(4):
            assert search(objective, 1, history, seed=seed).best_params["choice"] == choices[0]


@pytest.mark.parametrize("seed", range(4))
def test_an_earlier_number_that_is_no_longer_offered_moves_to_the_nearest(seed):
    def objective(trial):
        batch = trial.suggest_categorical("batch", [16, 32, 128, 512, None]) or 0
        return batch + trial.suggest_float("decay", 1e-6, 1, log=True)

    old = pd.DataFrame({"batch": [100, 400], "decay": [0, 0.1], "loss": [0.2, 0.9]})
    assert search(objective, 1, old, seed=seed).best_params == pytest.approx(
        {"batch": 128, "decay": 1.01e-6}
    )


@pytest.mark.parametrize("names", ["ab", "ba"])
def test_a_value_that_was_fixed_is_kept_in_the_first_trial_whenever_it_is_asked_for(names):
    old = pd.DataFrame({"a": [0.9, 0.9], "b": [0.2, 0.7], "loss": [0.1, 0.5]})
    assert search(task(names=names), 1, old).best_params == pytest.approx({"a": 0.9, "b": 0.2})


def test_a_misleading_study_fades_and_the_summary_says_so(related):
    study = search(task(), 25, [earlier(task(0.1), "opposite"), related])
    line = next(x for x in study.pruner.summary(study).splitlines() if "earlier studies" in x)
    weights = dict(re.findall(r"'(\w+)' (\d+)%", line))
    assert int(weights["opposite"]) < 10 and int(weights["related"]) > 30
    assert min(distances(study)) < 0.15


@pytest.mark.parametrize("seed", range(3))
def test_a_study_whose_best_did_worst_has_no_say_from_the_fourth_trial_on(seed):
    wrong = earlier(task(0.05, reports=False), "wrong")
    study = search(task(reports=False), 3, wrong, seed=seed)
    assert "the study 'wrong' 0%" in study.pruner.summary(study)
    # Whatever that trial scored, the search goes on alike.
    proposals = []
    for value in (10, 1000):
        again = search(task(), 0, wrong, seed=seed)
        first, *rest = copy.deepcopy(study.trials)
        first.value = value
        again.add_trials([first, *rest])
        again.optimize(task(reports=False), n_trials=5)
        proposals.append([trial.params for trial in again.trials])
    assert proposals[0] == proposals[1]


def test_a_related_study_still_counts_once_the_search_has_far_outdone_its_best():
    study = search(task(reports=False), 40, earlier(task(0.7, reports=False), "near"))
    assert study.trials[0].value > np.median([trial.value for trial in study.trials])
    assert int(re.search(r"'near' (\d+)%", study.pruner.summary(study))[1]) > 10


@pytest.mark.parametrize("seed", range(3))
def test_a_history_that_is_wrong_on_one_parameter_does_not_bar_its_optimum(seed):
    def objective(trial, way=1):
        a, *rest = (trial.suggest_float(name, 0, 1) for name in NAMES)
        return 3 * way * a + sum(rest)

    study = search(objective, 20, earlier(lambda trial: objective(trial, -1)), seed=seed)
    assert study.trials[0].params["a"] > 0.8 and study.best_params["a"] < 0.05


@pytest.mark.parametrize("seed", range(3))
def test_an_earlier_best_that_leads_from_its_first_report_sets_the_bar(seed):
    def objective(trial):
        gap = sum(abs(trial.suggest_float(name, 0, 1) - 0.9) for name in NAMES)
        for step in range(1, 21):
            trial.report(loss := 0.1 + min(gap, 1) ** 4 * (3 + gap) * (1 + 1 / step), step)
            if step < 20 and trial.should_prune():
                raise optuna.TrialPruned
        return loss

    study = search(objective, 4, earlier(objective), seed=seed)
    assert all(t.state.name == "PRUNED" for t in study.trials if t.intermediate_values[1] > 2)


def test_second_trial_is_where_a_search_without_history_begins():
    study = search(task(0.5), 2, earlier(task(0.02)))
    assert study.best_params == pytest.approx(dict.fromkeys(NAMES, 0.5))


def test_earlier_best_is_not_tried_again_after_a_change_of_scale(related, caplog):
    study = search(task(), 10, related)
    study.optimize(task(scale=1000), n_trials=8)
    assert len({repr(trial.params) for trial in study.trials}) == 18
    assert all("scale" in warning for warning in take_warnings(caplog))


def test_what_still_fits_of_a_drifted_space_is_used():
    def old(trial):
        kind = trial.suggest_categorical("kind", ["gone", "good", "poor"])
        rate = math.log10(trial.suggest_float("rate", 1e-6, 1, log=True))
        width = trial.suggest_categorical("width", [8, 64, 512])
        return (rate + 5) ** 2 + 9 * (kind != "good") + 99 / width + trial.suggest_float("x", 0, 1)

    def new(trial):
        kind = trial.suggest_categorical("kind", ["poor", "new", "good"])
        rate = trial.suggest_float("rate", 1e-4, 10, log=True)
        width = trial.suggest_int("width", 4, 256)
        return rate + (kind != "good") + 1 / width + trial.suggest_float("added", 0, 1)

    first = search(new, 10, earlier(old)).trials[0].params
    assert (first["kind"], first["width"]) == ("good", 256) and 1e-4 < first["rate"] < 2e-4


def test_a_header_in_capitals_guides_as_well():
    old = pd.DataFrame({"A": [0.9, 0.2, 0.5], "B": [0.1, 0.7, 0.4], "VAL_LOSS": [0.1, 0.5, 0.3]})
    lower = old.rename(columns=str.lower)
    tried = [[t.params for t in search(task(names="ab"), 5, one).trials] for one in (old, lower)]
    assert tried[0] == tried[1] and tried[0][0] == {"a": 0.9, "b": 0.1}


def test_history_that_shares_no_parameter_gets_one_warning(caplog):
    study = search(task(reports=False), 9, earlier(task(names="xy")))
    (warning,) = take_warnings(caplog)
    assert "guides no proposal" in warning and "a, b, c, d" in warning
    assert study.best_params == search(task(reports=False), 9).best_params


@pytest.mark.parametrize("seed", range(3))
def test_the_first_trials_stay_near_a_guess_and_range_over_what_it_leaves_out(seed):
    def objective(trial):
        width = trial.suggest_int("width", 16, 1024, log=True)
        return math.log(width / 300) ** 2 + trial.suggest_float("dropout", 0, 1)

    trials = search(objective, 6, guess={"width": 256}, seed=seed).trials
    assert all(trial.params["width"] > 64 for trial in trials[:4])
    assert np.ptp([trial.params["dropout"] for trial in trials]) > 0.5


def test_a_bad_guess_is_left_behind():
    assert min(distances(search(task(), 35, guess=dict.fromkeys(NAMES, 0.05)))) < 0.15


def test_the_trials_after_a_whole_guess_lie_around_it():
    def distance(guess, seed):
        trials = distances(search(task(0.9), 4, guess=guess, seed=seed), 0.9)
        return np.mean(trials[2:])

    guess = dict.fromkeys(NAMES, 0.9)
    warm, cold = ([distance(one, seed) for seed in range(10)] for one in (guess, None))
    assert max(warm) < np.mean(cold) and np.mean(warm) < 0.6 * np.mean(cold)


def test_the_usual_start_follows_a_guess():
    study = search(task(0.5), 2, guess=dict.fromkeys(NAMES, 0.02))
    assert study.best_params == pytest.approx(dict.fromkeys(NAMES, 0.5))


@pytest.mark.parametrize(
    "guess",
    [
        {"dropout_keep_prob": 0.9, "lr_decay": 0.95},
        {"dropout": 0.8, "subsample": 0.3},
        {"weight_decay": 0.7, "lr_drop": 0.9},
    ],
    ids=str,
)
def test_a_name_never_overrules_a_guess(guess):
    second = search(task(names=["rate", *guess]), 2, guess=guess).trials[1].params
    for name, value in guess.items():
        assert second[name] == pytest.approx(value) or second[name] == pytest.approx(0.5)


def test_little_regularisation_is_tried_soon_after_a_guess_with_much():
    trials = search(task(names=["a", "dropout"]), 3, guess={"a": 0.9, "dropout": 0.7}).trials
    assert [trial.params["dropout"] for trial in trials] == [0.7, 0.7, 0.15]


@pytest.mark.filterwarnings("ignore:Fixed parameter")
def test_no_proposal_follows_a_guess_out_of_its_range():
    trials = search(task(names=("rate", "dropout")), 6, guess={"rate": 3, "dropout": 0.4}).trials
    assert all(0 < t.params["rate"] < 1 for t in trials[1:])


def test_the_earlier_best_goes_to_the_first_worker_that_asks_for_a_value(related):
    study = search(task(), 0, related)
    slow, quick = study.ask(), study.ask()
    assert quick.suggest_float("a", 0, 1) == related.best_params["a"]
    assert slow.suggest_float("a", 0, 1) == 0.5


def test_the_earlier_best_still_runs_after_a_worker_was_killed_while_planning(related):
    study = search(task(), 0, related)
    study.ask()
    study.optimize(task(), n_trials=2)
    assert study.trials[1].params == pytest.approx(related.best_params)


@pytest.mark.parametrize("workers", [1, 4])
@pytest.mark.parametrize("fixed", ["a", "d"])
@pytest.mark.filterwarnings("ignore:PartialFixedSampler is experimental")
def test_the_earlier_best_runs_once_though_one_of_its_values_is_overridden(fixed, workers, related):
    sampler = RolloutSampler(seed=0, history=related)
    study = optuna.create_study(sampler=optuna.samplers.PartialFixedSampler({fixed: 0.1}, sampler))
    for _ in range(4 // workers):
        trials = [study.ask() for _ in range(workers)]
        for trial, value in zip(trials, list(map(task(reports=False), trials)), strict=True):
            study.tell(trial, value)
    assert study.trials[0].params == pytest.approx(related.best_params | {fixed: 0.1})
    assert len({repr(trial.params) for trial in study.trials}) == 4


@pytest.mark.parametrize("start", ["history", "guess"])
def test_the_first_trials_do_not_come_back_where_one_range_depends_on_another_value(start):
    def objective(trial):
        layers = trial.suggest_int("layers", 2, 24)
        frozen = trial.suggest_int("frozen", 0, layers)
        return abs(layers - 22) + abs(frozen - 20) + abs(trial.suggest_float("x", 0, 1) - 0.3)

    given = {"history": earlier(objective), "guess": {"layers": 22, "frozen": 20, "x": 0.3}}
    trials = search(objective, 7, **{start: given[start]}).trials
    for opener in trials[:2]:
        assert [t.params["x"] for t in trials].count(opener.params["x"]) == 1


@pytest.mark.parametrize("names", ["ab", "ba"])
def test_studies_that_tuned_different_parameters_each_give_theirs(names):
    old = [pd.DataFrame({name: [0.9, 0.1], "loss": [0.1, 0.5]}) for name in "ab"]
    assert search(task(names=names), 1, old).best_params == pytest.approx({"a": 0.9, "b": 0.9})


def test_a_guess_that_fails_is_no_prior():
    def objective(trial):
        if (x := trial.suggest_float("x", 0, 1)) > 0.4:
            raise MemoryError
        return x

    assert search(objective, 3, guess={"x": 0.9}).best_value < 0.4
