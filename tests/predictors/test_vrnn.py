"""What is particular to the VRNN. The contract suite covers the rest."""

import random

import numpy as np
import pytest

pytest.importorskip("torch")

import torch
from scripted import assert_prunes_well, easy, lengths, mapped, play, shares
from scripted import no_unread_warnings as no_unread_warnings

from lc_pruners import Curve, CurveSet, VRNNPredictor
from lc_pruners.predictors.base import Evidence
from lc_pruners.predictors.vrnn import training
from lc_pruners.predictors.vrnn.inputs import N_INPUTS
from lc_pruners.predictors.vrnn.network import Network, first_weights

CURVES = [Curve(script.values, script.params) for script in easy(n=6, winner=2)]
PREFIX = Curve(CURVES[0].values[:5], CURVES[0].params)

pytestmark = pytest.mark.slow


def paths():
    return VRNNPredictor().fit(CURVES).forecast(PREFIX, until=30).paths


def forks(n, scale=1.0, length=20):
    """Runs that are alike for their first third. Then those with momentum fall, to 0."""
    rng = np.random.default_rng(0)
    fall = np.maximum(1.5 * shares(length) - 0.5, 0)
    return [
        Curve(scale * (1 - i % 2 * fall + rng.normal(0, 0.01, length)), {"momentum": i % 2})
        for i in range(n)
    ]


def final_median(predictor, params):
    return predictor.forecast(Curve(np.ones(4), params), until=20).quantile(0.5)[-1]


def test_hyperparameters_tell_equal_prefixes_apart():
    predictor = VRNNPredictor().fit(forks(60))
    assert final_median(predictor, {"momentum": 1}) == pytest.approx(0, abs=0.2)
    assert final_median(predictor, {"momentum": 0}) == pytest.approx(1, abs=0.2)


def test_history_on_another_scale_and_length_teaches_what_the_study_has_not_shown():
    own = [Curve(curve.values) for curve in forks(2)]
    history = forks(60, scale=1000, length=100)

    def gap(history):
        predictor = VRNNPredictor().fit(Evidence(own, [20, 20], "last", CurveSet(history)))
        return final_median(predictor, {"momentum": 0}) - final_median(predictor, {"momentum": 1})

    assert gap([]) == 0
    # The true gap is 1. Two runs give only a rough unit to carry the old moves over into.
    assert 1 / 3 < gap(history) < 3


def test_the_interval_is_as_wide_as_the_observation_noise():
    rng = np.random.default_rng(0)
    curves = [Curve(level + rng.normal(0, 0.1, 12)) for level in rng.normal(0, 1, 100)]
    forecast = VRNNPredictor().fit(curves).forecast(Curve(np.zeros(11)), until=12)
    assert 0.07 < forecast.std[-1] < 0.2


def test_a_sequence_keeps_one_mask_of_its_own_for_all_its_steps():
    rng = np.random.default_rng(0)
    network = Network(first_weights(1, rng))
    memory, masks = network.begin(np.zeros((50, 1)), rng)
    assert len(masks[0].unique(dim=0)) > 5
    for _ in range(3):
        *_, memory = network.read(network.tensor(rng.normal(size=(2, 50, N_INPUTS))), memory, masks)
        for (hidden, _), mask in zip(memory, masks, strict=True):
            assert torch.equal(hidden == 0, mask == 0)


def test_padding_adds_nothing_to_the_loss():
    moves, mean = torch.tensor([1.0, torch.nan]), torch.tensor([0.0, 99.0], requires_grad=True)
    loss = training.surprise(moves, mean, torch.ones(2))
    loss.backward()
    assert (loss.item(), mean.grad.tolist()) == (0.5, [-1.0, 0.0])


def test_the_prefix_grows_from_five_moves_to_the_whole_curve(monkeypatch):
    prefixes, surprise = [], training.surprise
    monkeypatch.setattr(training, "surprise", lambda *x: prefixes.append(len(x[0])) or surprise(*x))
    VRNNPredictor().fit(CURVES)
    assert prefixes[0] == 5 < prefixes[5] < prefixes[-1]


def test_global_random_state_and_threads_are_neither_read_nor_changed():
    def state():
        generators = torch.get_rng_state().tolist(), np.random.get_state()[1:3], random.getstate()
        return repr(generators), torch.get_num_threads(), torch.is_grad_enabled()

    before, first = state(), paths()
    assert state() == before
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(123)
        assert np.array_equal(paths(), first)


def test_a_fit_inside_a_validation_loop_is_the_same():
    with torch.inference_mode(), torch.autocast("cpu"):
        inside = paths()
    assert np.array_equal(inside, paths())


@pytest.mark.parametrize("device", ["gpu", "cuda:99", "meta", None])
def test_a_device_that_cannot_be_used_is_refused(device):
    with pytest.raises(ValueError, match=f"device.*{device}"):
        VRNNPredictor(device=device)


@pytest.mark.parametrize("seconds, terminal", [(0, True), (0, False), (1e6, True)])
def test_only_a_long_fit_on_a_terminal_shows_progress(monkeypatch, capsys, seconds, terminal):
    monkeypatch.setattr("sys.stderr.isatty", lambda: terminal)
    monkeypatch.setattr(training, "PROGRESS_AFTER", seconds)
    VRNNPredictor().fit(CURVES)
    assert ("Fitting the VRNN" in capsys.readouterr().err) == (terminal and not seconds)


def test_judged_by_its_best_report_a_run_that_overfits_is_forecast_to_keep_its_best():
    valleys = [Curve(level + 4 * (shares(20) - 0.5) ** 2) for level in np.linspace(0, 0.5, 12)]
    predictor = VRNNPredictor().fit(Evidence(valleys, [20] * 12, "best"))
    forecast = predictor.forecast(Curve(valleys[6].values[:5]), until=20)
    assert forecast.chance_to_beat(0.45, "best") > 0.8 > 0.1 > forecast.chance_to_beat(0.05, "best")


def test_an_optuna_study_prunes_well_and_alike_in_any_units():
    scripts = easy(n=10, winner=6)
    study = play(scripts, predictor="vrnn")
    assert_prunes_well(study, scripts)
    for direction, change in [
        ("maximize", np.negative),
        ("minimize", lambda y: 1000 * y + 5),
        ("minimize", lambda y: 1e-6 * y),
    ]:
        other = play(mapped(scripts, change), predictor="vrnn", direction=direction)
        assert lengths(other) == lengths(study)


def test_a_ray_scheduler_stops_bad_trials_and_keeps_the_best():
    pytest.importorskip("ray.tune")
    from tuning import feed, new_trial, runs

    from lc_pruners import RolloutScheduler

    scheduler = RolloutScheduler(metric="loss", mode="min", predictor="vrnn")
    for x in (0.3, 0.9, 0.7, 0.0, 1.0, 0.8):
        feed(scheduler, new_trial(x))
    statuses = [run.status for run in runs(scheduler)]
    assert statuses[3:] == ["finished", "stopped", "stopped"]
