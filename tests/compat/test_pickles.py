"""What a release pickled still loads, and works."""

import gzip
import pickle
import pickletools
from pathlib import Path

import optuna
import pytest
from scripted import (
    assert_prunes_well,
    easy,
    lengths,
    no_unread_warnings,  # noqa: F401
    play,
    stopped,
)
from studies import LENGTH
from tuning import XS, feed, new_trial

from lc_pruners import Curve, RolloutPruner

PICKLES = pickle.loads(gzip.decompress((Path(__file__).parent / "pickles-0e9dc71.gz").read_bytes()))


def load(name):
    return pickle.loads(PICKLES[name])


def test_study_keeps_its_stops_and_carries_on():
    study = load("study")
    assert study.pruner.explain(study, 11) == load("decision")
    assert f"Stopped {len(stopped(study))} of 12 trials" in study.pruner.summary(study)
    scripts = easy(1)
    scripts[25].values -= 0.05
    assert_prunes_well(play(scripts, study), scripts)
    assert min(lengths(study)) == 3


@pytest.mark.parametrize("name", ["pruner", "pruner, forest", "pruner, fitted"])
def test_pruner_keeps_its_arguments(name):
    study = play(easy(), optuna.create_study(pruner=load(name)))
    assert min(lengths(study)) == 6


def test_pruner_decides_as_a_new_one_with_its_arguments():
    new = RolloutPruner(risk=0.2, max_step=30, n_warmup_steps=6, top_k=2, seed=4)
    studies = [play(easy(), optuna.create_study(pruner=p)) for p in (load("pruner"), new)]
    assert [t.user_attrs for t in studies[0].trials] == [t.user_attrs for t in studies[1].trials]


def test_scheduler_keeps_its_arguments():
    scheduler = load("scheduler")
    assert min(feed(scheduler, new_trial(x)).last_result["training_iteration"] for x in XS) == 6


@pytest.mark.parametrize("name", ["PretrainedPredictor", "ForestPredictor", "VRNNPredictor"])
def test_fitted_predictor_forecasts_as_it_did(name):
    forecast = load(name).forecast(Curve([1.2, 1.0, 0.9], {"x": 0.5, "pace": 0.5}), LENGTH)
    # The default weights may improve.
    tolerance = 0.1 if name == "PretrainedPredictor" else 1e-4
    assert forecast.quantile(0.5)[-1] == pytest.approx(load("medians")[name], abs=tolerance)


def test_pruner_pickles_its_arguments_with_a_version_and_names_no_private_class():
    pruner = RolloutPruner(history=[Curve([1.0, 0.5])])
    texts = {
        text for _, text, _ in pickletools.genops(pickle.dumps(pruner)) if isinstance(text, str)
    }
    modules = {text for text in texts if text.startswith("lc_pruners")}
    assert modules == {"lc_pruners.adapters.optuna.pruner", "lc_pruners.curves"}
    with pytest.raises(ValueError, match="format 99; upgrade lc_pruners"):
        pruner.__setstate__(pruner.__getstate__() | {"format": 99})
