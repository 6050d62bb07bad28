"""A stop is kept on its trial, in every storage, and can be read back for good."""

import json
from pathlib import Path

import numpy as np
import optuna
import pytest
from optuna.storages import JournalStorage
from optuna.storages.journal import JournalFileBackend
from optuna.trial import TrialState
from scripted import (
    begin,
    easy,
    new_study,
    no_unread_warnings,  # noqa: F401
    play,
    stopped,
)

from lc_pruners import RolloutPruner

FIELDS = [
    "stop",
    "reason",
    "step",
    "forecast",
    "interval",
    "bar",
    "bar_trial",
    "chance",
    "threshold",
]
FORMAT_1 = json.loads((Path(__file__).parents[1] / "compat" / "decisions-1.json").read_text())


@pytest.fixture(params=["memory", "sqlite", "journal"])
def open_storage(request, tmp_path):
    memory = optuna.storages.InMemoryStorage()
    return {
        "memory": lambda: memory,
        "sqlite": lambda: f"sqlite:///{tmp_path / 'study.db'}",
        "journal": lambda: JournalStorage(JournalFileBackend(str(tmp_path / "study.log"))),
    }[request.param]


def test_stop_is_stored_whole_and_read_back_by_another_pruner(open_storage):
    scripts = easy(n=10, winner=3)
    scripts[6].values[:] = np.nan
    # NumPy numbers are not JSON, and users' arguments are often NumPy's.
    play(scripts, storage=open_storage(), risk=np.float32(0.1), max_step=np.int64(30))
    study = optuna.load_study(study_name="search", storage=open_storage())
    assert len(stopped(study)) >= 5
    for trial in stopped(study):
        decision = RolloutPruner(risk=0.001).explain(study, trial)
        assert decision.stop and not decision.recomputed
        assert decision.step == trial.last_step
        stored = json.loads(json.dumps(trial.user_attrs, allow_nan=False))
        assert all(key.startswith("lc_pruners.") for key in stored)
        assert stored["lc_pruners.explanation"] == str(decision)
        for name in FIELDS:
            assert stored[f"lc_pruners.{name}"] == json.loads(json.dumps(getattr(decision, name)))
    assert all(not trial.user_attrs for trial in study.get_trials(states=[TrialState.COMPLETE]))
    assert f"{len(stopped(study))} of 10 trials" in RolloutPruner().summary(study)


@pytest.mark.parametrize(("direction", "sign"), [("minimize", 1), ("maximize", -1)])
def test_decision_is_in_the_units_of_the_reports(direction, sign):
    scripts = easy()
    for script in scripts:
        script.values = 1000 + sign * 100 * script.values
    study = play(scripts, direction=direction)
    decisions = {t.number: study.pruner.explain(study, t) for t in stopped(study)}
    covered = []
    for number, decision in decisions.items():
        low, high = decision.interval
        assert low <= decision.forecast <= high
        assert sign * decision.forecast > sign * decision.bar
        assert decision.bar == scripts[decision.bar_trial].result()
        assert 0 <= decision.chance < decision.threshold < 1
        assert f"trial {decision.bar_trial}'s" in str(decision)
        covered.append(low <= scripts[number].result() <= high)
    assert np.mean(covered) >= 0.7


def test_explaining_a_trial_that_was_not_stopped_is_marked_and_stores_nothing():
    study = play(easy())
    trial = begin(study, np.linspace(1.5, 1.4, 30)[:10])
    decision = study.pruner.explain(study, trial)
    assert decision.stop and decision.recomputed
    assert "worked out now" in str(decision)
    assert study.trials[-1].user_attrs == {}
    assert study.pruner.explain(study, study.best_trial).reason == "last_step"


def test_explain_takes_a_trial_or_its_number():
    study = play(easy(n=10, winner=3))
    assert study.pruner.explain(study, np.int64(9)) == study.pruner.explain(study, study.trials[9])
    with pytest.raises(ValueError, match="no trial 10"):
        study.pruner.explain(study, 10)


def study_holding(attrs):
    study = new_study()
    reports = {attrs["lc_pruners.step"]: 1.0}
    study.add_trial(
        optuna.trial.create_trial(
            state=TrialState.PRUNED, intermediate_values=reports, user_attrs=attrs
        )
    )
    return study


@pytest.mark.parametrize("attrs", FORMAT_1)
def test_format_1_stays_readable(attrs):
    study = study_holding(attrs)
    decision = study.pruner.explain(study, study.trials[0])
    assert not decision.recomputed
    for name in FIELDS:
        assert json.loads(json.dumps(getattr(decision, name))) == attrs[f"lc_pruners.{name}"]
    assert f"1 {decision.reason}" in study.pruner.summary(study)


def test_newer_format_asks_for_an_upgrade():
    study = study_holding({**FORMAT_1[0], "lc_pruners.format": 99})
    with pytest.raises(ValueError, match="upgrade"):
        study.pruner.explain(study, study.trials[0])
