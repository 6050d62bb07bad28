"""Spaces from `--param` and from sweep files, and the commands that they give."""

import json
import math
import shlex

import pytest
import yaml
from optuna.distributions import CategoricalDistribution as Choice
from optuna.distributions import FloatDistribution as Float
from optuna.distributions import IntDistribution as Int

from lc_pruners.cli.tune.space import parse_guess, parse_param, write_command
from lc_pruners.cli.tune.sweep import read_sweep


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1e-5..1e-1:log", Float(1e-5, 0.1, log=True)),
        ("0..0.5", Float(0, 0.5)),
        ("-2..4", Int(-2, 4)),
        ("16..512:log", Int(16, 512, log=True)),
        ("16..64:16", Int(16, 64, step=16)),
        ("32, 1e-3,0.5,007,1.10", Choice([32, 0.001, 0.5, "007", "1.10"])),
        ('a b; c,"0.9,0.99",../x', Choice(["a b; c", "0.9,0.99", "../x"])),
    ],
)
def test_param(text, expected):
    assert parse_param(f"rate={text}") == ("rate", expected)


@pytest.mark.parametrize(
    "text", ["", "0..1", "4..1", "0..0.1:log", "1..inf", "1..2:lgo", "1...2", "1e-5:1e-1"]
)
def test_a_doubtful_param_is_refused_by_name(text):
    with pytest.raises(ValueError, match="rate"):
        parse_param(f"rate={text}")


def test_a_guess_must_be_in_the_space():
    space = dict(map(parse_param, ["lr=1e-5..1e-1:log", "n=1..4", "wd=0,1e-4"]))
    assert parse_guess("lr=3e-4,n=2,wd=0.0001", space) == {"lr": 3e-4, "n": 2, "wd": 1e-4}
    for text in ("lr=1", "n=1.5", "wd=1", "rate=0.01"):
        with pytest.raises(ValueError, match=f"{text} is not in the space"):
            parse_guess(text, space)


def test_values_fill_placeholders_once_and_the_rest_are_appended(tmp_path):
    template = ["run", "-a={a}", "{dir}/{number}", '{"k": {seed}}', "${a}"]
    words = write_command(template, {"a": "it's {b}; c", "b": 2}, tmp_path, 7)
    assert words == ["run", "-a=it's {b}; c", f"{tmp_path}/7", '{"k": 7}', "${a}", "--b=2"]
    assert shlex.split((tmp_path / "command.sh").read_text()) == words


def test_a_misspelt_placeholder_is_refused(tmp_path):
    with pytest.raises(ValueError, match="no parameter rate"):
        write_command(["run", "--lr={rate}"], {"lr": 0.1}, tmp_path, 0)


def sweep(tmp_path, text):
    (tmp_path / "sweep.yaml").write_text(f"program: train.py\n{text}\n")
    return read_sweep(tmp_path / "sweep.yaml")


@pytest.mark.parametrize(
    ("spec", "expected"),
    [
        ("distribution: log_uniform_values, min: 1e-5, max: 1", Float(1e-5, 1, log=True)),
        ("distribution: log_uniform, min: -2, max: 0", Float(math.exp(-2), 1, log=True)),
        ("distribution: uniform, min: 0, max: 1", Float(0, 1)),
        ("min: 1, max: 4", Int(1, 4)),
        ("min: 0, max: 1e3", Float(0, 1000)),
        ("distribution: q_uniform, min: 0, max: 0.3, q: 0.1", Float(0, 0.3, step=0.1)),
        ("distribution: q_log_uniform_values, min: 30, max: 256, q: 8", Int(32, 256, step=8)),
        ("values: [1e-5, adam, true, null]", Choice([1e-5, "adam", True, None])),
        ("value: 10", Choice([10])),
    ],
)
def test_sweep_parameter(tmp_path, spec, expected):
    assert sweep(tmp_path, f"parameters: {{x: {{{spec}}}}}")[1] == {"x": expected}


@pytest.mark.parametrize(
    ("macro", "expected"),
    [
        ("args", ["--x=a b", "--on=True", "--off=False"]),
        ("args_no_boolean_flags", ["--x=a b", "--on"]),
        ("args_no_hyphens", ["x=a b", "on=True", "off=False"]),
        ("args_no_equals", ["--x", "a b", "--on", "True", "--off", "False"]),
        ("args_json", ['{"x": "a b", "on": true, "off": false}']),
        ("args_json_file", ["DIR/params.json"]),
        ("env", ["env"]),
    ],
)
def test_sweep_macro(tmp_path, macro, expected):
    command = f"command:\n- ${{interpreter}}\n- ${{program}}\n- ${{{macro}}}"
    template, *_ = sweep(tmp_path, f"{command}\nparameters: {{}}")
    words = write_command(template, params := {"x": "a b", "on": True, "off": False}, tmp_path, 0)
    assert words[1] == "WANDB_MODE=offline"
    assert [w.replace(str(tmp_path), "DIR") for w in words[4:]] == ["python", "train.py", *expected]
    assert json.loads((tmp_path / "params.json").read_text()) == params
    assert yaml.safe_load((tmp_path / "params.yaml").read_text())["on"] == {"value": True}


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("", "'parameters' is missing"),
        ("method: grid", "'grid'"),
        ("controller: {type: local}", "'controller'"),
        ("metric: {name: loss, target: 1}", "'target'"),
        ("command: ['${envvar:HOME}']", "envvar:HOME"),
        ("command: python train.py", "command must be of type list"),
        ("parameters: {x: {distribution: normal, mu: 0}}", "x has 'normal'"),
        ("parameters: {x: {values: [1, 2], probabilities: [1, 0]}}", "x has 'probabilities'"),
        ("parameters: {x: {parameters: {y: {value: 1}}}}", "x has 'parameters'"),
        ("parameters: {x: {values: [[1, 2]]}}", r"x has \[1, 2\]"),
        ("parameters: {x: {min: 1}}", "x needs"),
        ("parameters: [", "line 3"),
    ],
)
def test_what_a_sweep_cannot_have_is_refused_by_name(tmp_path, text, named):
    with pytest.raises(ValueError, match=named):
        sweep(tmp_path, text)
