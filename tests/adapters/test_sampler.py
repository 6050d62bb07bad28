"""RolloutSampler, in real Optuna studies."""

import math
import pickle
import subprocess
import sys
from itertools import combinations

import numpy as np
import optuna
import pytest
from optuna.distributions import FloatDistribution
from optuna.trial import TrialState
from scripted import no_unread_warnings, stopped, take_warnings  # noqa: F401

from lc_pruners import RolloutPruner, RolloutSampler
from lc_pruners.sampling import surrogate

pytestmark = pytest.mark.filterwarnings("ignore::optuna.exceptions.ExperimentalWarning")


def bowl(trial, d=3):
    return sum((trial.suggest_float(f"x{i}", 0, 1) - 0.2 - 0.5 * i / d) ** 2 for i in range(d))


def learning(trial, final=bowl, objective=lambda loss: loss, sign=1):
    """The loss falls towards `final`, so that early reports are far from the result."""
    floor = final(trial)
    for step in range(1, 13):
        loss = floor + math.exp(-step / 2)
        trial.report(sign * loss, step)
        if step < 12 and trial.should_prune():
            raise optuna.TrialPruned
    return objective(sign * loss)


def search(objective, n_trials, seed=0, catch=(), **arguments):
    study = optuna.create_study(sampler=RolloutSampler(seed=seed), **arguments)
    study.optimize(objective, n_trials=n_trials, catch=catch)
    return study


def proposed(study):
    return [trial.params for trial in study.trials]


def distance(trial):
    return bowl(optuna.trial.FixedTrial(trial.params))


@pytest.mark.parametrize(("direction", "sign"), [("minimize", 1), ("maximize", -1)])
def test_objective_that_reports_nothing_is_optimised(direction, sign):
    study = search(lambda trial: sign * bowl(trial), 30, direction=direction)
    assert abs(study.best_value) < 2e-3


@pytest.mark.parametrize(
    "pruner",
    [
        RolloutPruner(),
        optuna.pruners.MedianPruner(),
        optuna.pruners.HyperbandPruner(1, 12),
        optuna.pruners.NopPruner(),
    ],
    ids=lambda pruner: type(pruner).__name__,
)
def test_it_closes_in_beside_any_pruner(pruner):
    study = search(learning, 35, pruner=pruner, study_name="search")
    # The best of as many random trials is at about 0.035.
    assert distance(study.best_trial) < 0.015


@pytest.mark.parametrize("objective", [lambda loss: loss, lambda loss: 50 + 1000 * loss])
def test_stopped_trials_alone_show_where_to_go(objective):
    """The trials near the optimum were all stopped, at reports worse than any finished result."""
    rng, study = np.random.default_rng(0), optuna.create_study(sampler=RolloutSampler(seed=0))
    for x in [0.02, 0.06, 0.1, *rng.uniform(0.15, 1, 12).tolist()]:
        losses = (x - 0.7) ** 2 + np.exp(-np.arange(1, 13) / 4) * 3
        whole = x < 0.15
        study.add_trial(
            optuna.trial.create_trial(
                state=TrialState.COMPLETE if whole else TrialState.PRUNED,
                value=objective(losses[-1]) if whole else None,
                params={"x": x},
                distributions={"x": FloatDistribution(0, 1)},
                intermediate_values=dict(enumerate(losses[: 12 if whole else 5].tolist(), 1)),
            )
        )
    # The forecasts are wide, so the first proposal may try the far edge.
    first = study.ask()
    x = first.suggest_float("x", 0, 1)
    assert x > 0.55
    losses = (x - 0.7) ** 2 + np.exp(-np.arange(1, 13) / 4) * 3
    for step, loss in enumerate(losses.tolist(), 1):
        first.report(loss, step)
    study.tell(first, objective(loss))
    assert study.ask().suggest_float("x", 0, 1) == pytest.approx(0.7, abs=0.1)


def test_reports_opposed_to_the_objective_are_read_as_the_pruner_is_told():
    pruner = RolloutPruner(direction="maximize")
    study = search(lambda t: learning(t, objective=np.negative, sign=-1), 35, pruner=pruner)
    assert stopped(study) and distance(study.best_trial) < 0.01


def test_every_kind_of_parameter_is_searched():
    def objective(trial):
        loss = (math.log10(trial.suggest_float("lr", 1e-6, 1, log=True)) + 2) ** 2 / 9
        loss += (trial.suggest_float("drop", 0, 0.9, step=0.1) - 0.2) ** 2
        loss += math.log(trial.suggest_int("width", 1, 1000, log=True) / 200) ** 2 / 20
        loss += abs(trial.suggest_int("depth", 2, 20, step=3) - 8) / 20
        trial.suggest_float("constant", 3, 3)
        kind = trial.suggest_categorical("kind", [None, "sgd", 2.5, float("nan")])
        return (
            loss + (trial.suggest_float("momentum", 0, 1) - 0.8) ** 2
            if kind == "sgd"
            else loss + 0.4
        )

    study = search(objective, 60)
    assert study.best_value < 0.05
    assert study.best_params["momentum"] == pytest.approx(0.8, abs=0.15)


def test_fifty_dimensions_beat_random_search():
    random = optuna.create_study(sampler=optuna.samplers.RandomSampler(0))
    random.optimize(lambda trial: bowl(trial, 50), n_trials=40)
    assert search(lambda trial: bowl(trial, 50), 40).best_value < 0.6 * random.best_value


def test_ranges_may_change_and_depend_on_one_another():
    def objective(trial):
        top = trial.suggest_float("top", *((0.1, 1) if trial.number < 12 else (2, 5)))
        return (top - 4) ** 2 + (trial.suggest_float("under", 0, top) - 3) ** 2

    study = search(objective, 40)
    assert all(p["under"] <= p["top"] for p in proposed(study))
    assert study.best_value < 0.02


def coupled(trial):
    return (trial.suggest_float("a", 0, 1) - trial.suggest_float("b", 0, 1)) ** 2


def test_the_rest_of_an_enqueued_trial_suits_what_is_fixed():
    def chosen(seed):
        study = search(coupled, 20, seed)
        study.enqueue_trial({"b": 0.8})
        study.optimize(coupled, n_trials=1)
        assert study.trials[-1].params["b"] == 0.8
        return study.trials[-1].params["a"]

    assert sum(abs(chosen(seed) - 0.8) < 0.15 for seed in range(30)) >= 20


def test_it_works_inside_a_partial_fixed_sampler():
    study = search(coupled, 8)
    study.sampler = optuna.samplers.PartialFixedSampler({"b": 0.15}, study.sampler)
    study.optimize(coupled, n_trials=15)
    assert min(trial.value for trial in study.trials[8:]) < 1e-3


@pytest.mark.parametrize("mishap", ["error", "nan", "infinity", "penalty", "pruned", "diverged"])
def test_it_leaves_a_region_where_trials_go_wrong(mishap):
    def objective(trial):
        loss = bowl(trial)
        if trial.params["x1"] < 0.55:
            return loss
        if mishap == "diverged":
            trial.report(math.nan, 1)
        if mishap in ("error", "pruned", "diverged"):
            raise RuntimeError if mishap == "error" else optuna.TrialPruned
        return {"nan": math.nan, "infinity": math.inf, "penalty": 1e300}[mishap]

    study = search(objective, 40, catch=[RuntimeError])
    assert study.best_value < 0.01
    assert sum(p["x1"] >= 0.55 for p in proposed(study)[20:]) <= 6


@pytest.mark.skipif(not hasattr(optuna.Trial, "set_constraint"), reason="new in Optuna 5")
@pytest.mark.parametrize("pruner", [RolloutPruner(), optuna.pruners.NopPruner()])
def test_it_finds_the_best_feasible_point(pruner):
    def constrained(trial):
        loss = bowl(trial)
        trial.set_constraint("size", 0.6 - trial.params["x0"])
        return loss

    study = search(lambda trial: learning(trial, constrained), 45, pruner=pruner)
    assert study.best_params["x0"] >= 0.6
    assert distance(study.best_trial) < 0.16 + 0.04


@pytest.mark.parametrize("batch", [1, 4])
@pytest.mark.parametrize("conditional", [False, True])
def test_no_point_is_tried_twice_while_another_is_untried(conditional, batch, caplog):
    def objective(trial):
        loss = trial.suggest_int("a", 0, 3) + trial.suggest_float("b", 0.1, 0.3, step=0.1)
        if trial.suggest_categorical("c", ["x", "y"]) == "x" or not conditional:
            loss += trial.suggest_int("d", 1, 2, log=True)
        return loss

    study, size = optuna.create_study(sampler=RolloutSampler(seed=0)), 36 if conditional else 48
    for _ in range(size // batch + 1):
        for trial, loss in [(trial := study.ask(), objective(trial)) for _ in range(batch)]:
            study.tell(trial, loss)
    assert len({str(sorted(p.items())) for p in proposed(study)[:size]}) == size
    (message,) = take_warnings(caplog)
    assert "has been tried" in message


def test_running_trials_keep_other_workers_away(tmp_path):
    url = f"sqlite:///{tmp_path / 'study.db'}"
    search(bowl, 8, storage=url, study_name="search")
    points = []
    for _ in range(6):
        worker = optuna.load_study(study_name="search", storage=url, sampler=RolloutSampler(seed=0))
        bowl(trial := worker.ask())
        points.append(np.array(list(trial.params.values())))
    assert min(np.linalg.norm(a - b) for a, b in combinations(points, 2)) > 0.01


def test_threads_share_one_sampler():
    study = optuna.create_study(sampler=RolloutSampler(), pruner=RolloutPruner(max_step=12))
    study.optimize(learning, n_trials=48, n_jobs=6)
    assert len({str(params) for params in proposed(study)}) == 48
    assert min(map(distance, study.trials)) < 0.03


@pytest.mark.parametrize("pruner", [RolloutPruner, optuna.pruners.MedianPruner])
def test_seeded_search_repeats_exactly_though_pickled_or_resumed(pruner, tmp_path):
    whole = proposed(search(learning, 22, pruner=pruner()))
    assert whole != proposed(search(learning, 22, seed=1, pruner=pruner()))
    url = f"sqlite:///{tmp_path / 'study.db'}"
    pickled = pickle.loads(pickle.dumps(search(learning, 14, pruner=pruner())))
    search(learning, 14, pruner=pruner(), storage=url, study_name="search")
    resumed = optuna.load_study(
        study_name="search", storage=url, sampler=RolloutSampler(seed=0), pruner=pruner()
    )
    for study in (pickled, resumed):
        study.optimize(learning, n_trials=8)
        assert proposed(study) == whole


def test_it_takes_over_a_study_from_another_sampler_and_keeps_studies_apart():
    sampler, studies = RolloutSampler(seed=0), []
    for direction in ("minimize", "maximize"):
        study = optuna.create_study(direction=direction, sampler=optuna.samplers.RandomSampler(0))
        study.optimize(learning, n_trials=20)
        study.sampler = sampler
        studies.append(study)
    for _ in range(8):
        for study in studies:
            study.optimize(learning, n_trials=1)
    assert distance(studies[0].best_trial) < 0.01 and distance(studies[1].best_trial) > 1.2


def test_failing_model_warns_once_and_samples_at_random(monkeypatch, caplog):
    monkeypatch.setattr(surrogate, "tune", lambda *data: 1 / 0)
    assert len({str(params) for params in proposed(search(bowl, 15))}) == 15
    (warning,) = take_warnings(caplog)
    assert "at random" in warning and "ZeroDivisionError" in warning


def test_model_reads_a_bounded_number_of_trials(monkeypatch):
    study = optuna.create_study(sampler=optuna.samplers.RandomSampler(0))
    study.optimize(bowl, n_trials=1000)
    sizes, real = [], surrogate.GaussianProcess
    monkeypatch.setattr(
        surrogate,
        "GaussianProcess",
        lambda data, theta: sizes.append(len(data.y)) or real(data, theta),
    )
    study.sampler = RolloutSampler(seed=0)
    assert bowl(study.ask()) < 0.02
    assert 0 < max(sizes) <= 160


@pytest.mark.parametrize("seed", [-1, 0.5, "0"])
def test_bad_seed_is_refused_by_name(seed):
    with pytest.raises(ValueError, match="seed"):
        RolloutSampler(seed=seed)


@pytest.mark.slow
def test_sampling_loads_no_heavy_library():
    code = (
        "import sys, optuna, lc_pruners\n"
        "study = optuna.create_study(sampler=lc_pruners.RolloutSampler())\n"
        "study.optimize(lambda trial: trial.suggest_float('x', 0, 1), n_trials=12)\n"
        "print(*{'ray', 'torch', 'sklearn', 'matplotlib', 'pandas'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == ""
