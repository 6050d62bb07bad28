"""Studies with two to four objectives, in Optuna."""

import math
import sqlite3

import numpy as np
import optuna
import pytest
from optuna.trial import TrialState
from scripted import no_unread_warnings, take_warnings  # noqa: F401

from lc_pruners import RolloutPruner, RolloutSampler, optimize, read_curves

STEPS = 20


def loss_and_size(trial):
    """Larger models end lower, and learn sooner."""
    flaw, size = trial.suggest_float("flaw", 0, 1), trial.suggest_int("size", 1, 64, log=True)
    for step in range(1, STEPS + 1):
        noise = 0.002 * math.sin(999 * flaw * step)
        yield flaw + size**-0.5 + math.exp(-step * size**0.25 / 8) + noise, size


def two_curves(trial):
    flaw, balance = trial.suggest_float("flaw", 0, 1), trial.suggest_float("balance", 0, 1)
    for step in range(1, STEPS + 1):
        yield flaw + 0.3 * balance + 1 / step, 0.3 * balance - flaw - math.exp(-step / 4)


def noisy_latency(trial):
    rng = np.random.default_rng(trial.number)
    for loss, size in loss_and_size(trial):
        yield loss, size * rng.lognormal(0, 0.03)


def four(trial):
    depth = trial.suggest_int("depth", 1, 2)
    for loss, size in loss_and_size(trial):
        yield loss / depth**0.1, size, depth, size * depth


def new_study(directions=("minimize", "minimize"), sampler=None, **arguments):
    arguments.setdefault("pruner", RolloutPruner())
    sampler = sampler or optuna.samplers.RandomSampler(0)
    return optuna.create_study(directions=directions, sampler=sampler, **arguments)


def stopped(study):
    return study.get_trials(states=[TrialState.PRUNED])


def objective(trial):
    for step, values in enumerate(loss_and_size(trial)):
        if trial.study.pruner.report(trial, values, step):
            raise optuna.TrialPruned
    return values


@pytest.mark.parametrize(
    ("train", "directions"),
    [
        (loss_and_size, ["minimize"] * 2),
        (noisy_latency, ["minimize"] * 2),
        (two_curves, ["minimize", "maximize"]),
        (four, ["minimize"] * 4),
    ],
)
def test_dominated_trials_stop_and_the_front_survives(train, directions):
    whole, pruned = new_study(directions, pruner=optuna.pruners.NopPruner()), new_study(directions)
    for study in (whole, pruned):
        optimize(study, train, n_trials=40)
    front, kept = ({trial.number for trial in study.best_trials} for study in (whole, pruned))
    assert len(front & kept) >= 0.8 * len(front)
    assert len(stopped(pruned)) >= 12


def test_a_small_slow_learner_survives_beside_large_better_models():
    study = new_study()
    for flaw, size in [(0.0, 64), (0.1, 32), (0.05, 50), (0.0, 40), (0.3, 1), (0.0, 2), (0.9, 60)]:
        study.enqueue_trial({"flaw": flaw, "size": size})
    optimize(study, loss_and_size, n_trials=7)
    assert {4, 5} <= {trial.number for trial in study.best_trials}
    assert study.trials[6].state == TrialState.PRUNED


@pytest.mark.filterwarnings("ignore::optuna.exceptions.ExperimentalWarning")
def test_a_stop_names_a_trial_that_dominates_and_on_what(tmp_path):
    study = new_study(storage=(url := f"sqlite:///{tmp_path}/study.db"))
    study.set_metric_names(["loss", "size"])
    study.optimize(objective, n_trials=15)
    study = optuna.load_study(study_name=None, storage=url)
    assert len(stopped(study)) >= 3
    for trial in stopped(study):
        decision = RolloutPruner().explain(study, trial)
        loss, size = study.trials[decision.bar_trial].values
        assert size <= trial.params["size"] and loss < decision.objectives[0]["forecast"]
        assert f"trial {decision.bar_trial} dominates that with loss " in str(decision)
        assert str(decision) == trial.user_attrs["lc_pruners.explanation"]
    summary = RolloutPruner().summary(study)
    assert f"The Pareto front holds {len(study.best_trials)}:" in summary
    assert "came closest" in summary


def test_a_resumed_study_decides_as_an_unbroken_one(tmp_path):
    def search(name, *spells):
        for count in spells:
            storage = f"sqlite:///{tmp_path}/{name}.db"
            sampler = RolloutSampler(seed=0)
            study = new_study(
                sampler=sampler, storage=storage, study_name=name, load_if_exists=True
            )
            study.optimize(objective, n_trials=count)
        return [(t.params, t.user_attrs.get("lc_pruners.step")) for t in study.trials]

    assert search("whole", 12) == search("broken", 1, 7, 4)


def test_all_reports_are_stored_in_few_writes():
    class Counting(optuna.storages.InMemoryStorage):
        writes = 0

        def set_trial_system_attr(self, *arguments):
            self.writes += 1
            super().set_trial_system_attr(*arguments)

    def train(trial):
        yield from ((1 / step, 5) for step in range(1, 301))

    study = new_study(storage=(storage := Counting()), pruner=optuna.pruners.NopPruner())
    optimize(study, train, n_trials=2, max_step=300)
    assert storage.writes <= 2 * 12
    stored = study.trials[1].system_attrs["lc_pruners.reports"]
    assert stored["format"] == 2 and stored["steps"] == list(range(1, 301))
    assert stored["values"] == [[1 / step for step in range(1, 301)], [5] * 300]


def test_long_runs_lose_nothing_where_an_attribute_holds_65535_bytes(tmp_path):
    def train(trial):
        for step in range(1, 2001):
            yield [-1e-100 * (math.pi - j - trial.number - 1 / step) for j in range(4)]

    study = new_study(["minimize"] * 4, storage=f"sqlite:///{tmp_path}/study.db")
    with sqlite3.connect(tmp_path / "study.db") as database:
        for event in ("INSERT", "UPDATE"):
            database.execute(
                f"CREATE TRIGGER on_{event} BEFORE {event} ON trial_system_attributes "
                "WHEN length(NEW.value_json) > 65535 BEGIN SELECT RAISE(ABORT, 'too long'); END"
            )
    study.pruner = optuna.pruners.NopPruner()
    optimize(study, train, n_trials=1, max_step=2000)
    study.pruner = RolloutPruner(n_warmup_steps=1700, max_step=2000)
    trial = study.ask()
    for step, values in enumerate(train(trial), 1):
        study.pruner._feed(study).report(trial, step, [math.nan] * 4 if step > 1600 else values)
        if step == 1750:
            break
    assert study.pruner.report(trial, [math.nan] * 4, 1751)
    study.tell(trial, state=TrialState.PRUNED)
    assert RolloutPruner().explain(study, 1).reason == "diverged"
    for curves in read_curves(tmp_path / "study.db").objectives:
        assert [list(curve.steps) for curve in curves] == [[*range(1, 2001)], [*range(1, 1752)]]


def test_a_pruner_that_cannot_judge_several_objectives_is_replaced_with_a_warning(caplog):
    optimize(study := new_study(pruner=optuna.pruners.MedianPruner()), loss_and_size, n_trials=12)
    (message,) = take_warnings(caplog)
    assert "MedianPruner cannot judge several objectives" in message and stopped(study)


def test_a_trial_whose_second_curve_diverges_stops():
    def train(trial):
        yield from ((1 / step, math.nan if trial.number else 1.0) for step in range(1, 9))

    optimize(study := new_study(), train, n_trials=2)
    assert study.trials[1].user_attrs["lc_pruners.reason"] == "diverged"


@pytest.mark.parametrize("seed", range(3))
def test_the_sampler_fills_the_front(seed):
    study = new_study(sampler=RolloutSampler(seed=seed))
    optimize(study, loss_and_size, n_trials=25)
    assert np.median([trial.params["flaw"] for trial in study.trials[10:]]) < 0.1
    sizes = [trial.params["size"] for trial in study.best_trials]
    assert len(sizes) >= 8 and min(sizes) <= 3 and max(sizes) >= 30


def test_what_cannot_work_is_refused_by_name():
    with pytest.raises(ValueError, match=r"2 objectives, so each report needs 2 values; got 4"):
        optimize(new_study(), four, n_trials=1)
    with pytest.raises(ValueError, match=r"needs 2 values; got 1"):
        RolloutPruner().report(new_study().ask(), 0.5, 1)
    with pytest.raises(ValueError, match="at most 4 objectives; got 5"):
        optimize(new_study(["minimize"] * 5), four, n_trials=1)
    with pytest.raises(ValueError, match="several objectives, leave out top_k"):
        optimize(new_study(pruner=RolloutPruner(top_k=3)), loss_and_size, n_trials=1)


def test_report_with_one_objective_decides_as_should_prune_does():
    def search(ask):
        def run(trial):
            for step, (loss, _) in enumerate(loss_and_size(trial)):
                if ask(trial, loss, step):
                    raise optuna.TrialPruned
            return loss

        (study := new_study(["minimize"])).optimize(run, n_trials=12)
        return [trial.intermediate_values for trial in study.trials]

    ours = search(lambda trial, *report: trial.study.pruner.report(trial, *report))
    assert ours == search(lambda trial, *report: trial.report(*report) or trial.should_prune())
    assert min(map(len, ours)) < STEPS
