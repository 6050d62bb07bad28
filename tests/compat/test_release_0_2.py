"""What version 0.2 (commit 75e3d38) stored opens whole. The file was recorded with its code."""

import gzip
import json
import math
import pickle
from pathlib import Path

import optuna
import pytest
from scripted import easy, no_unread_warnings, play  # noqa: F401
from tuning import XS, feed, new_trial, runs

from lc_pruners import (
    Curve,
    RolloutPruner,
    RolloutSampler,
    RolloutSearcher,
    analyze,
    optimize,
    read_curves,
)

PICKLES = pickle.loads(gzip.decompress((Path(__file__).parent / "pickles-75e3d38.gz").read_bytes()))


def load(name):
    return pickle.loads(PICKLES[name])


def noted(study, key):
    return [t for t in study.trials if key in t.system_attrs.get("lc_pruners.notes", {})]


@pytest.mark.parametrize(
    ("name", "facts"),
    [
        ("study", "study's facts"),
        ("audited", "audited's facts"),
        ("two objectives", "two objectives' facts"),
    ],
)
def test_study_keeps_its_decisions(name, facts):
    study, facts = load(name), load(facts)
    explained = {n: str(study.pruner.explain(study, n)) for n in facts["stops"]}
    assert explained == facts["stops"]
    assert facts["summary"].split(", which")[0] + ", which" in study.pruner.summary(study)


def test_audits_and_causes_still_count():
    study = load("audited")
    assert noted(study, "seen")
    assert f"Audits: of {len(noted(study, 'audit'))} left" in study.pruner.summary(study)
    study = load("study")
    assert "1 finished with no forecast" in study.pruner.summary(study)


def test_study_with_pauses_haste_and_paces_is_analysed_and_carries_on():
    def train(trial):
        x = trial.suggest_float("x", 0, 1)
        yield from (x + math.exp(-step / 4) for step in range(1, 21))

    study = load("study")
    assert noted(study, "haste")
    records = [trial.record for trial in analyze(study).trials]
    assert sum(record.paused for record in records) == len(noted(study, "pause")) > 0
    paces = [trial.system_attrs["lc_pruners.notes"]["pace"] for trial in noted(study, "pace")]
    assert [record.pace or 0 for record in records[: len(paces)]] == paces and any(paces)
    for x in (0.97, 0.96, 0.94):
        study.enqueue_trial({"x": x})
    optimize(study, train, n_trials=4, timeout=600)
    # The first trial after a long wait may be an audit.
    assert min(trial.last_step for trial in study.trials[-4:-1]) < 10


def test_reports_of_two_objectives_are_all_there():
    study = load("two objectives")
    losses, sizes = read_curves(study).objectives
    for trial, loss, size in zip(study.trials, losses, sizes, strict=True):
        stored = trial.system_attrs["lc_pruners.reports"]
        assert [list(loss.values), list(size.values)] == stored["values"]
    assert "The Pareto front holds 5" in study.pruner.summary(study)


def test_pruner_decides_as_a_new_one_with_its_arguments():
    history = [Curve([1.0, 0.5, 0.4], {"x": 0.2})]
    new = RolloutPruner(risk=0.2, max_step=30, n_warmup_steps=6, top_k=2, seed=4, history=history)
    scripts = easy(n=12, winner=5)
    old, new = (play(scripts, optuna.create_study(pruner=p)) for p in (load("pruner"), new))
    assert [t.user_attrs for t in old.trials] == [t.user_attrs for t in new.trials]
    assert any(t.user_attrs for t in old.trials)


def test_sampler_keeps_its_seed():
    samplers = load("sampler"), RolloutSampler(seed=7)
    firsts = {optuna.create_study(sampler=s).ask().suggest_float("x", 0, 1) for s in samplers}
    assert len(firsts) == 1


def test_scheduler_keeps_its_arguments():
    scheduler = load("scheduler")
    assert min(feed(scheduler, new_trial(x)).last_result["training_iteration"] for x in XS) == 6


def test_scheduler_that_paused_takes_back_its_trials():
    scheduler, saved = load("scheduler, pause"), load("trials")
    for entry in saved:
        trial = new_trial(0.0, trial_id=entry["trial_id"])
        trial.restore_run_metadata(json.dumps({"lc_pruners": entry["record"]}))
        trial.status = entry["status"]
        scheduler.on_trial_add(None, trial)
    assert [run.status for run in runs(scheduler)] == ["finished"] * 2 + ["running"] * 2
    assert [(run.values, run.state.pace) for run in runs(scheduler)] == [
        (entry["record"]["values"], entry["record"]["notes"]["pace"]) for entry in saved
    ]


def test_searcher_keeps_its_trials_whether_pickled_or_saved(tmp_path):
    from ray import tune

    (tmp_path / "state").write_text(load("searcher's file"))
    restored = RolloutSearcher(points_to_evaluate=[{"x": x} for x in (0.1, 0.0, 0.8, 0.9, 1)])
    restored.set_search_properties("loss", "min", {"x": tune.uniform(0, 1)})
    restored.restore(str(tmp_path / "state"))
    saved = json.loads(load("searcher's file"))["trials"]
    for searcher in (restored, load("searcher")):
        assert [(run.params, run.values) for run in runs(searcher)] == [
            (record["params"], record["values"]) for record in saved
        ]
        assert searcher.suggest("next") not in [record["params"] for record in saved]
