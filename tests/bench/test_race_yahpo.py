"""YAHPO Gym's layout, with a linear model in the place of its network."""

import json
from importlib.util import find_spec

import numpy as np
import pytest
from optuna.trial import FixedTrial

from lc_pruners.bench.race.sources import find_jobs

pytestmark = pytest.mark.skipif(not find_spec("onnxruntime"), reason="needs the yahpo extra")


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def message(*fields):
    """A protocol buffer, from each field's number and value."""
    data = b""
    for number, value in fields:
        if isinstance(value, int):
            data += varint(number << 3) + varint(value)
        else:
            value = value.encode() if isinstance(value, str) else value
            data += varint(number << 3 | 2) + varint(len(value)) + value
    return data


def linear_model(weights):
    """ONNX's form of `output = x_cont @ weights`, which also takes `x_cat`."""

    def typed(name, kind):
        return message((1, name), (2, message((1, message((1, kind))))))

    node = message((1, "x_cont"), (1, "w"), (2, "output"), (4, "MatMul"))
    tensor = message(*((1, n) for n in weights.shape), (2, 1), (8, "w"), (9, weights.tobytes()))
    ends = (11, typed("x_cat", 6)), (11, typed("x_cont", 1)), (12, typed("output", 1))
    return message((1, 7), (7, message((1, node), (5, tensor), *ends)), (8, message((2, 13))))


@pytest.fixture
def clone(tmp_path):
    """The log loss is nrounds / 100 + 2 eta + 5 subsample + repl, and only trees have an eta."""
    choices = {"task_id": ["7", "3"], "booster": ["gblinear", "dart"]}
    choices["num.impute.selected.cpo"] = ["impute.mean"]
    params = [{"name": name, "choices": values} for name, values in choices.items()] + [
        {"name": name, "type": "uniform_float", "lower": 0.1, "upper": 1, "log": name == "eta"}
        for name in ("nrounds", "subsample", "trainsize", "repl", "eta")
    ]
    conditions = [{"child": "eta", "parent": "booster", "value": "dart"}]
    codes = {name: {x: i for i, x in enumerate(values, 1)} for name, values in choices.items()}
    weights = np.zeros((14, 9), np.float32)
    weights[[0, 1, 5, 13], 5] = 0.01, 2, 5, 1
    (folder := tmp_path / "rbv2_xgboost").mkdir()
    (folder / "model.onnx").write_bytes(linear_model(weights))
    (folder / "encoding.json").write_text(json.dumps(codes))
    space = {"hyperparameters": params, "conditions": conditions}
    (folder / "config_space.json").write_text(json.dumps(space))
    return tmp_path


def test_a_clone_with_one_scenario_gives_its_curves_and_optimum(clone):
    [(name, job)] = find_jobs(str(clone)).items()
    assert (name, job.steps, job.task(3)) == ("rbv2_xgboost", 30, "3")
    params = {"num.impute.selected.cpo": "impute.mean", "subsample": 0.2, "eta": 0.25}
    for booster, rest in (("gblinear", 11), ("dart", 11.5)):
        curve = list(job(FixedTrial(params | {"booster": booster}), 0))
        assert curve == pytest.approx(rest + 0.3 * np.arange(1, 31))
    best, median = job.reference("7")
    assert (best, median) == (pytest.approx(19.5), pytest.approx(22.15, abs=0.2))


@pytest.mark.parametrize("file", ["model.onnx", "config_space.json"])
def test_a_damaged_file_is_refused(clone, file):
    (clone / "rbv2_xgboost" / file).write_text("{}")
    with pytest.raises(ValueError, match="rbv2_xgboost"):
        find_jobs(str(clone))["rbv2_xgboost"].reference("7")
