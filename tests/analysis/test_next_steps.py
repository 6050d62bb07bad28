"""What a report says to do next, and what it says of the parameters."""

import json
import math
import re

import numpy as np
import optuna
import pytest
from cli_runs import Page
from matplotlib.figure import Figure

from lc_pruners import Curve, CurveSet, RolloutSampler, analyze, optimize, recommend
from lc_pruners.advice.advice import Advice
from lc_pruners.predictors.pretrained import PretrainedPredictor

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "error::UserWarning")
FALL = np.exp(-np.arange(12.0))


def searched(objective, count, sampler=None, **arguments):
    sampler = sampler or optuna.samplers.RandomSampler(0)
    study = optuna.create_study(sampler=sampler, **arguments)
    study.optimize(objective, count)
    return study


def panels(found):
    """For each parameter: its axes, and the points of each kind."""
    drawn = {}
    for caption, draw in (panel for section in found.sections() for panel in section.panels):
        draw(ax := Figure().subplots())
        points = {c.get_label(): np.array(c.get_offsets()) for c in ax.collections}
        drawn[caption.split(" (")[0]] = ax, points
    return drawn


@pytest.fixture(scope="module")
def too_narrow():
    """Wider is better, and so is longer. Each trial has its own seed."""

    def train(trial):
        width, rng = (
            trial.suggest_int("width", 16, 256, log=True),
            np.random.default_rng(trial.number),
        )
        trial.suggest_float("idle", 0, 1)
        luck = rng.normal(0, 0.003)
        for step in range(1, 13):
            yield 4 / width**0.5 + 1 / step**0.5 + luck

    pruner = optuna.pruners.MedianPruner()
    study = optuna.create_study(sampler=RolloutSampler(seed=0), pruner=pruner)
    optimize(study, train, n_trials=30)
    return study


def test_the_report_begins_with_what_recommend_gives(too_narrow):
    found, answer = analyze(too_narrow), recommend(too_narrow)
    facts = json.loads(json.dumps(found.to_dict(), allow_nan=False))
    assert facts == found.to_dict()
    assert facts["recommendation"] == {
        "trial": answer.name,
        "params": answer.params,
        "value": answer.value,
        "expected": pytest.approx(answer.expected),
        "noise": pytest.approx(answer.noise),
        "runs": answer.runs,
        "basis": answer.basis,
        "doubts": [],
        "interval": pytest.approx(answer.interval),
        "ties": [trial.name for trial in found.recommendation.ties],
    }
    assert len(facts["recommendation"]["ties"]) == len(answer.ties)
    assert facts["advice"][0].startswith(f"Use trial {answer.name},")
    assert "width=256" in facts["advice"][1]
    assert str(found).split()[4:][:10] == " ".join(facts["advice"]).split()[:10]
    prospect = Advice.of_saved(found.trials.curves, found.trials.forecaster).prospect()
    assert (found.another.chance, found.another.gain) == (prospect.chance, prospect.gain)


def test_a_range_that_holds_the_best_back_is_named_and_drawn(too_narrow):
    found = analyze(too_narrow)
    (wider,) = found.ranges
    assert (wider.name, wider.declared) == ("width", (16, 256)) and wider.proposed[1] > 256
    assert found.advice[-2] == str(wider) and found.advice[-1].startswith("Train longer")
    ax, points = panels(found)["width"]
    assert [line.get_xdata()[0] for line in ax.lines] == [16, 256]
    assert ax.get_xscale() == "log" and ax.get_xlim()[1] > wider.proposed[1]
    assert points["recommended"].tolist() == [[256, found.recommendation.value]]


def test_a_solved_quadratic_is_not_worth_more_trials():
    study = searched(lambda t: (t.suggest_float("x", -9, 9) - 2) ** 2, 40, RolloutSampler(seed=0))
    found = analyze(study)
    assert found.another.stop and found.another.gain < 1e-3
    assert str(found.prospect) in found.advice and not found.ranges


@pytest.mark.parametrize(
    ("values", "by_best", "advice"),
    [
        (FALL + 0.02 * np.arange(12), False, "Train for fewer steps"),
        (FALL + 0.02 * np.arange(12), True, None),
        (np.maximum(FALL, 0.1), False, None),
    ],
)
def test_shorter_training_is_advised_only_if_the_late_steps_cost(values, by_best, advice):
    runs = [values + n for n in range(3)]
    curves = [Curve(run, objective=run.min() if by_best else run[-1]) for run in runs]
    last = analyze(curves, direction="minimize").advice[-1]
    assert last.startswith(advice) if advice else "Train" not in last


def test_a_falling_loss_beside_a_maximised_objective_is_progress():
    curves = [Curve(n + 1 / np.arange(1, 13), objective=100 - n) for n in range(5)]
    assert analyze(CurveSet(curves, direction="maximize")).advice[-1].startswith("Train longer")


def harshly_pruned(sign=1):
    """`fatal` decides which trials are stopped, so it is the same in all that finished."""
    rng, curves = np.random.default_rng(0), []
    for row in range(45):
        fatal, (slight, idle) = "abc"[row % 3], rng.random(2)
        values = sign * (FALL + 0.1 * slight + (fatal != "a"))
        params = {"idle": idle, "slight": slight, "fatal": fatal}
        stop = fatal != "a"
        curves.append(
            Curve(values[: 6 if stop else 12], params, status="stopped" if stop else "finished")
        )
    return analyze(curves, direction="minimize" if sign > 0 else "maximize")


@pytest.mark.parametrize("sign", [1, -1])
def test_stopped_trials_count_and_are_drawn_at_their_forecasts(sign):
    found = harshly_pruned(sign)
    assert list(found.importances) == ["fatal", "slight", "idle"]
    assert sum(found.importances.values()) == pytest.approx(1) and found.importances["idle"] < 0.02
    ax, points = panels(found)["fatal"]
    assert [label.get_text() for label in ax.get_xticklabels()] == ["a", "b", "c"]
    assert set(points["finished"][:, 0].round()) == {0}
    forecasts = sorted(stop.forecast for stop in found.stops)
    assert sorted(points["stopped, at its forecast"][:, 1]) == pytest.approx(forecasts)


def test_no_stopped_trial_is_forecast_twice(monkeypatch):
    asked, forecast = [], PretrainedPredictor.forecast

    def counting(self, curve, until):
        asked.append(curve.params["idle"])
        return forecast(self, curve, until)

    monkeypatch.setattr(PretrainedPredictor, "forecast", counting)
    str(harshly_pruned())
    assert len(asked) == len(set(asked)) == 30


def test_no_parameter_is_said_to_matter_to_pure_noise():
    def noise(trial):
        [trial.suggest_float(name, 0, 1) for name in "abcd"]
        return np.random.default_rng(trial.number).normal()

    found = analyze(searched(noise, 50))
    assert not found.importances and "do not yet show which parameters matter" in str(found)


def test_a_conditional_parameter_is_drawn_only_where_it_was_used():
    def objective(trial):
        if trial.suggest_categorical("batch", [128, None, 16]) == 16:
            return (trial.suggest_float("momentum", 0, 1) - 0.5) ** 2
        return math.nan if trial.number == 0 else 0.3

    study = searched(objective, 40)
    drawn = panels(found := analyze(study))
    assert [label.get_text() for label in drawn["batch"][0].get_xticklabels()] == [
        "16",
        "128",
        "None",
    ]
    used = sorted(t.params["momentum"] for t in study.trials if "momentum" in t.params)
    assert sorted(drawn["momentum"][1]["finished"][:, 0]) == used
    assert len(drawn["batch"][1]["no usable result"]) == 1 and found.importances["momentum"] > 0.05


def test_a_name_for_each_run_is_no_parameter():
    curves = [Curve([(n % 7) ** 2], {"x": n % 7, "output_dir": f"runs/{n}"}) for n in range(30)]
    assert analyze(curves, direction="minimize").importances == {"x": 1}


@pytest.mark.slow
def test_of_many_parameters_those_that_matter_come_first(tmp_path):
    def objective(trial):
        return [trial.suggest_float(f"p{j}", 0, 1) for j in range(14)][13]

    found = analyze(searched(objective, 50))
    found.write_html(tmp_path / "page.html")
    page = Page(tmp_path / "page.html")
    assert next(text for text in page.texts if text.endswith("%)")).startswith("p13 ")
    assert len(page.addresses) == 14 + 1 and "The other parameters" in page.texts
    assert f"Trial {found.recommendation.name} in full: p13=" in str(found)


def test_what_is_missing_is_said():
    stopped = [Curve(FALL[:3], {"x": x}, status="stopped") for x in range(8)]
    found = analyze(stopped, direction="minimize")
    assert found.advice == ["No trial finished with a score, so there is none to recommend yet."]
    assert found.recommendation is found.to_dict()["recommendation"] is None
    found = analyze([Curve([x]) for x in range(8)], direction="minimize")
    assert found.advice[0].startswith("Use trial 0") and found.advice[1].startswith("It takes more")
    assert found.another.chance is None and not found.importances


def test_the_metric_is_named_and_parameters_come_in_order_of_importance():
    found = harshly_pruned()
    assert re.match(r"Its parameters are fatal=a, slight=\S+ idle=", found.advice[1])
    assert list(panels(found)) == ["fatal", "slight", "idle"]
    named = analyze(found.trials.curves, metric="val_loss")
    (table,) = [one.table for one in named.sections() if one.heading == "Best trials"]
    assert list(table) == ["trial", "val_loss", "fatal", "slight", "idle"]


def test_a_searched_parameter_is_given_though_all_trials_had_one_value():
    study = optuna.create_study()
    for _ in range(2):
        study.enqueue_trial({"layers": 2})
    study.optimize(lambda trial: trial.suggest_int("layers", 1, 4), 2)
    assert analyze(study).advice[1] == "Its parameters are layers=2."
