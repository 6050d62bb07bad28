"""What version 0.3 (commit 00aba61) stored opens whole. The file was recorded with its code."""

import gzip
import json
import pickle
from pathlib import Path

import optuna
import pytest
from scripted import no_unread_warnings  # noqa: F401
from tuning import XS, feed, new_trial, runs

from lc_pruners import RolloutSearcher, analyze, read_curves

PICKLES = pickle.loads(gzip.decompress((Path(__file__).parent / "pickles-00aba61.gz").read_bytes()))


def load(name):
    return pickle.loads(PICKLES[name])


@pytest.mark.parametrize("name", ["study", "replays", "two objectives", "folds"])
def test_study_keeps_its_decisions(name):
    study, facts = load(name), load(f"{name}' facts" if name[-1] == "s" else f"{name}'s facts")
    assert facts["stops"] == {n: str(study.pruner.explain(study, n)) for n in facts["stops"]}
    (stops,) = (line for line in facts["summary"].splitlines() if line.startswith("Stopped"))
    assert stops in study.pruner.summary(study)
    assert analyze(study).counts["stopped"] == len(facts["stops"])


def test_reports_of_two_objectives_are_all_there():
    study = load("two objectives")
    losses, _ = read_curves(study).objectives
    assert [len(curve) for curve in losses] == [450] * 5 + [118]


def test_recommendation_keeps_its_fields_and_its_path():
    from lc_pruners.sampling.recommendation import Recommendation

    answer, facts = load("recommendation"), load("recommendation's facts")
    assert isinstance(answer, Recommendation) and str(answer).startswith("Use trial 5 ")
    assert {name: getattr(answer, name) for name in facts} == facts


def test_sampler_keeps_its_history_and_terminator_its_gain():
    trial = optuna.create_study(sampler=load("sampler")).ask()
    assert trial.suggest_float("x", 0, 1) == load("sampler's facts")["x"]
    assert load("terminator").min_gain == 0.25


def test_scheduler_takes_back_its_trials_and_keeps_its_arguments():
    scheduler, saved = load("scheduler"), load("trials")
    for entry in saved:
        trial = new_trial(0.0, trial_id=entry["trial_id"])
        trial.restore_run_metadata(json.dumps({"lc_pruners": entry["record"]}))
        trial.status = trial.TERMINATED
        scheduler.on_trial_add(None, trial)
    assert [(run.status, run.values) for run in runs(scheduler)] == [
        (entry["record"]["status"], entry["record"]["values"]) for entry in saved
    ]
    assert min(feed(scheduler, new_trial(x)).last_result["training_iteration"] for x in XS) == 6


def test_searcher_keeps_its_trials_whether_pickled_or_saved(tmp_path):
    from ray import tune

    (tmp_path / "state").write_text(load("searcher's file"))
    restored = RolloutSearcher()
    space = {"x": tune.uniform(0, 1), "kind": tune.choice(["a", "b"])}
    restored.set_search_properties("loss", "min", space)
    restored.restore(str(tmp_path / "state"))
    saved = json.loads(load("searcher's file"))["trials"]
    for searcher in (restored, load("searcher")):
        assert [(run.params, run.values) for run in runs(searcher)] == [
            (record["params"], record["values"]) for record in saved
        ]
        assert searcher.suggest("next") not in [record["params"] for record in saved]
