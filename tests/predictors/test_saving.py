"""Predictors written to files and read back."""

import json
import pickle
from pathlib import Path

import numpy as np
import pytest

import lc_pruners
from lc_pruners import Curve, ForestPredictor, load_predictor

FIXTURES = Path(__file__).parents[1] / "compat" / "predictors"
PARAMS = {"lr": 0.01, "optimiser": "ädam"}
PREFIX = Curve([0.2, 0.45, 0.55], PARAMS)


def fitted(kind, params=True):
    curves = [
        Curve(top - 0.6 / np.arange(1, 9), PARAMS | {"lr": 10 ** (-4 * top)} if params else None)
        for top in (0.6, 0.7, 0.8, 0.9)
    ]
    if kind == "vrnn":
        pytest.importorskip("torch")
        return lc_pruners.VRNNPredictor(direction="maximize", seed=3).fit(curves)
    return ForestPredictor(direction="maximize", seed=3, variant=kind).fit(curves)


@pytest.fixture
def path(tmp_path):
    fitted("increments").save(tmp_path / "model")
    return tmp_path / "model"


def rewrite(path, drop=None, **changes):
    with np.load(path) as stored:
        arrays = {name: stored[name] for name in stored if name != drop}
    arrays["lc_pruners"] = json.dumps(json.loads(str(arrays["lc_pruners"])) | changes)
    with path.open("wb") as file:
        np.savez(file, **arrays)


@pytest.mark.parametrize("params", [True, False])
@pytest.mark.parametrize("kind", ["increments", "paper", "vrnn"])
def test_loaded_predictor_gives_identical_forecasts(tmp_path, kind, params):
    predictor = fitted(kind, params)
    predictor.save(str(tmp_path / "once"))
    load_predictor(str(tmp_path / "once")).save(tmp_path / "twice")
    loaded = load_predictor(tmp_path / "twice")
    assert (type(loaded), loaded.direction, loaded.seed) == (type(predictor), "maximize", 3)
    before, after = predictor.forecast(PREFIX, until=8), loaded.forecast(PREFIX, until=8)
    np.testing.assert_array_equal(after.paths, before.paths)
    assert after.chance_to_beat(0.8) == before.chance_to_beat(0.8)


@pytest.mark.parametrize("kind", ["increments", "paper", "vrnn"])
def test_format_1_still_gives_the_forecasts_it_was_saved_with(kind):
    if kind == "vrnn":
        pytest.importorskip("torch")
    forecast = load_predictor(FIXTURES / f"{kind}-format-1.npz").forecast(PREFIX, until=8)
    expected = json.loads((FIXTURES / "forecasts.json").read_text())[kind]
    ends = [forecast.quantile(q)[-1] for q in (0.25, 0.5, 0.75)]
    # A forest's file holds its random draws; the VRNN takes new ones from NumPy, which may change.
    np.testing.assert_allclose(ends, expected, atol=0.01 if kind == "vrnn" else 1e-6)


@pytest.mark.parametrize("share", [0, 0.01, 0.5, 0.999])
def test_truncated_file_is_refused(path, share):
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(ValueError, match="model is truncated, damaged or not a predictor"):
        load_predictor(path)


def test_damage_inside_an_array_is_noticed(path):
    data = path.read_bytes()
    start = data.index(b"trees.threshold.npy") + 200
    path.write_bytes(data[:start] + bytes(20) + data[start + 20 :])
    with pytest.raises(ValueError, match="damaged"):
        load_predictor(path)


@pytest.mark.parametrize(
    "write",
    [
        lambda file: file.write(b"trial,step,value\n"),
        lambda file: pickle.dump(ForestPredictor(), file),
        lambda file: np.save(file, np.zeros(3)),
        lambda file: np.savez(file, weights=np.zeros(3)),
        lambda file: np.savez(file, lc_pruners=np.array({"format": 1}, dtype=object)),
    ],
    ids=["text", "pickle", "npy", "other npz", "npz with pickle"],
)
def test_foreign_file_is_refused(path, write):
    with path.open("wb") as file:
        write(file)
    with pytest.raises(ValueError, match="not a predictor saved by lc_pruners"):
        load_predictor(path)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format": 2}, "has format 2.*upgrade"),
        ({"kind": "oracle"}, "unknown predictor, 'oracle'"),
        ({"drop": "trees.mean"}, "not a whole ForestPredictor.*mean"),
    ],
)
def test_newer_or_incomplete_file_is_refused(path, change, message):
    rewrite(path, **change)
    with pytest.raises(ValueError, match=message):
        load_predictor(path)


def test_failed_save_leaves_the_old_file_whole(path, monkeypatch):
    def fill_the_disk(file, **arrays):
        file.write(b"half")
        raise OSError(28, "No space left on device")

    old = path.read_bytes()
    monkeypatch.setattr(np, "savez_compressed", fill_the_disk)
    with pytest.raises(OSError, match=r"No space left.*model"):
        fitted("paper").save(path)
    with pytest.raises(ValueError, match="call fit first"):
        ForestPredictor().save(path)
    assert path.read_bytes() == old
    assert list(path.parent.iterdir()) == [path]


def test_missing_paths_are_named(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"absent.model"):
        fitted("paper").save(tmp_path / "absent" / "model")
    with pytest.raises(FileNotFoundError, match="absent"):
        load_predictor(tmp_path / "absent")
