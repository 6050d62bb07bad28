"""W&B's sweep files, as people write them."""

import json
import math

import pytest
import yaml
from optuna.distributions import CategoricalDistribution as Choice
from optuna.distributions import FloatDistribution as Float
from optuna.distributions import IntDistribution as Int

from lc_pruners.tune.command import Slot
from lc_pruners.tune.settings import Options, settle

USUAL = {"program": "train.py", "metric": "{name: loss}", "parameters": "{x: {value: 1}}"}


def sweep(tmp_path, options=None, **keys):
    text = "".join(f"{key}: {value}\n" for key, value in (USUAL | keys).items() if value)
    (tmp_path / "sweep.yaml").write_text(text)
    return settle(Options(sweep=tmp_path / "sweep.yaml", **options or {}))


@pytest.mark.parametrize(
    ("spec", "expected"),
    [
        ("distribution: log_uniform_values, min: 1e-5, max: 1", Float(1e-5, 1, log=True)),
        ("distribution: log_uniform, min: -2, max: 0", Float(math.exp(-2), 1, log=True)),
        ("distribution: inv_log_uniform, min: 0, max: 2", Float(math.exp(-2), 1, log=True)),
        ("distribution: inv_log_uniform_values, min: .1, max: 1", Float(0.1, 1, log=True)),
        ("distribution: uniform, min: 0, max: 1", Float(0, 1)),
        ("min: 1, max: 4", Int(1, 4)),
        ("min: '1', max: '4'", Int(1, 4)),
        ("min: 0, max: 1e3", Float(0, 1000)),
        ("min: '0.1', max: '0.2'", Float(0.1, 0.2)),
        ("distribution: q_uniform, min: 0, max: 0.3, q: 0.1", Float(0, 0.3, step=0.1)),
        ("distribution: q_log_uniform_values, min: 30, max: 256, q: 8", Int(32, 256, log=True)),
        ("distribution: q_log_uniform, min: 0, max: 5, q: 8", Int(8, 152, log=True)),
        ("distribution: normal, mu: 1, sigma: 0.5", Float(-0.5, 2.5)),
        ("distribution: q_normal, mu: 10, sigma: 2, q: 2", Int(4, 16, step=2)),
        ("distribution: log_normal", Float(math.exp(-3), math.exp(3), log=True)),
        ("distribution: beta, a: 2, b: 5", Float(0, 1)),
        ("values: [1e-5, adam, true, null, adam]", Choice([1e-5, "adam", True, None])),
        ("values: [1, 2, 3], probabilities: [0.5, 0, 0.5]", Choice([1, 3])),
        ("values: [[1, 2], {a: 1}]", Choice(["[1, 2]", '{"a": 1}'])),
        ("distribution: constant, value: 10", Choice([10])),
    ],
)
def test_parameter(tmp_path, spec, expected):
    assert sweep(tmp_path, parameters=f"{{x: {{{spec}}}}}").space["x"].distribution == expected


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_json_may_be_indented_with_tabs(tmp_path, encoding):
    parameters = {"x": {"min": 1e-5, "max": 1}}
    document = {"program": "train.py", "metric": {"name": "loss"}, "parameters": parameters}
    path = tmp_path / "sweep.json"
    path.write_text(json.dumps(document, indent="\t"), encoding=encoding)
    assert settle(Options(sweep=path)).space["x"].distribution == Float(1e-5, 1)


@pytest.mark.parametrize(
    ("macro", "expected"),
    [
        ("args", ["--x=a b", "--on=True", "--off=False", "--net={'sizes': [8, 4]}"]),
        ("args_no_boolean_flags", ["--x=a b", "--on", "--net={'sizes': [8, 4]}"]),
        ("args_no_hyphens", ["x=a b", "on=True", "off=False", "net={'sizes': [8, 4]}"]),
        ("args_append_hydra", ["+x=a b", "+on=True", "+off=False", "+net={'sizes': [8, 4]}"]),
        (
            "args_no_equals",
            ["--x", "a b", "--on", "True", "--off", "False", "--net", "{'sizes': [8, 4]}"],
        ),
        ("args_json", ['{"x": "a b", "on": true, "off": false, "net": {"sizes": [8, 4]}}']),
        ("args_json_file", ["DIR/params.json"]),
        ("envvar:DATA", ["/data"]),
        ("env", ["env"]),
    ],
)
def test_macro(tmp_path, monkeypatch, macro, expected):
    monkeypatch.setenv("DATA", "/data")
    settings = sweep(
        tmp_path,
        command=f"[python3, '${{program}}', '${{{macro}}}']",
        parameters="{x: {value: a b}, 'on': {value: true}, 'off': {value: false}, "
        "net: {parameters: {sizes: {value: [8, 4]}}}}",
    )
    params = {name: parameter.choices[0] for name, parameter in settings.space.items()}
    words = settings.command.write(params, Slot(tmp_path, 0, 0))
    assert words[:3] == ["env", "WANDB_MODE=offline", "WANDB_ERROR_REPORTING=false"]
    own = [word.replace(str(tmp_path), "DIR") for word in words[words.index("python3") :]]
    assert own == ["python3", "train.py", *expected]
    assert json.loads((tmp_path / "params.json").read_text())["net"] == {"sizes": [8, 4]}
    assert yaml.safe_load((tmp_path / "params.yaml").read_text())["on"] == {"value": True}


def test_hydra_gets_nested_parameters_by_their_dotted_names(tmp_path):
    nested = "{net: {parameters: {sizes: {value: [8, 4]}}}}"
    settings = sweep(tmp_path, {"hydra": True}, parameters=nested)
    words = settings.command.write({"net.sizes": "[8, 4]"}, Slot(tmp_path, 0, 0))
    assert words[-3:-1] == ["train.py", "net.sizes=[8,4]"]


@pytest.mark.parametrize(
    ("metric", "direction"),
    [
        ("{name: score}", "minimize"),
        ("val_acc", "maximize"),
        ("{name: x, goal: Maximise}", "maximize"),
    ],
)
def test_the_goal_may_be_left_out(tmp_path, metric, direction):
    assert sweep(tmp_path, metric=metric).direction == direction


def test_the_command_line_comes_first(tmp_path):
    options = {"metric": "val_acc", "trials": 3, "param": ["x=1..2"], "words": ["run"]}
    settings = sweep(tmp_path, options, metric="{name: loss, goal: minimize, target: 1}", count=9)
    assert (settings.direction, settings.target, settings.trials) == ("maximize", None, 3)
    assert settings.space["x"].distribution == Int(1, 2) and settings.command.template == ("run",)


def test_what_is_done_otherwise_than_by_wandb_is_said(tmp_path):
    parameters = "{x: {distribution: normal, step: 2}}"
    notes = " ".join(sweep(tmp_path, controller="{type: local}", parameters=parameters).notes)
    assert "'controller' is ignored" in notes and "'step' of parameter x" in notes
    assert "x (normal) is searched from -3 to 3" in notes


@pytest.mark.parametrize(
    ("keys", "named"),
    [
        ({"parameters": ""}, "no parameter"),
        ({"program": ""}, "no program"),
        ({"metric": ""}, "no metric"),
        ({"metric": "{name: a, goal: up}"}, "goal"),
        ({"run_cap": "many"}, "run_cap"),
        ({"command": "python train.py"}, "command must be a list"),
        ({"method": "grid", "parameters": "{x: {min: 0.0, max: 1.0}}"}, "a grid needs values"),
        ({"parameters": "{x: 3}"}, "x needs a value"),
        ({"parameters": "{x: {min: 1}}"}, "x needs values, or a number as its max"),
        ({"parameters": "{x: {min: 2, max: 1}}"}, "x must go from low to high"),
        ({"parameters": "{x: {distribution: log_uniform, min: 1, max: 1e4}}"}, "parameter x"),
        ({"parameters": "["}, "line 4"),
    ],
)
def test_what_cannot_run_is_refused_by_name(tmp_path, keys, named):
    with pytest.raises(ValueError, match=named):
        sweep(tmp_path, **keys)
