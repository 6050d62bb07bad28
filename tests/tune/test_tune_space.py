"""Spaces from `--param`, and the commands and config files that they give."""

import json
import shlex

import pytest
import yaml
from optuna.distributions import CategoricalDistribution as Choice
from optuna.distributions import FloatDistribution as Float
from optuna.distributions import IntDistribution as Int

from lc_pruners.tune.command import Command, Slot
from lc_pruners.tune.config_file import ConfigFile
from lc_pruners.tune.devices import own_gpus, share_out
from lc_pruners.tune.grid import points_of
from lc_pruners.tune.space import parse_guess, parse_param, parse_params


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
    assert parse_param(f"rate={text}").distribution == expected


@pytest.mark.parametrize(
    "text",
    ["", "0..1", "4..1", "0..0.1:log", "1..inf", "1..2:lgo", "1...2", "1e-5:1e-1", "1..9:0"],
)
def test_a_doubtful_param_is_refused_by_name(text):
    with pytest.raises(ValueError, match="rate"):
        parse_param(f"rate={text}")


@pytest.mark.parametrize(
    "texts",
    [["m=1..2 if opt=sgd"], ["m=1..2 if opt=sdg", "opt=adam,sgd"], ["m if n", "n if m"]],
)
def test_a_condition_that_can_never_hold_is_refused(texts):
    with pytest.raises(ValueError, match="m depends on"):
        parse_params(texts)


def test_a_grid_has_a_conditional_parameter_only_where_it_applies():
    space = parse_params(["n if opt=adam", "opt=adam,sgd"])
    assert list(points_of(space)) == [
        {"opt": "adam", "n": False},
        {"opt": "adam", "n": True},
        {"opt": "sgd"},
    ]
    assert list(points_of(parse_params(["m=0.1..0.3:0.1"]))) == [{"m": m} for m in (0.1, 0.2, 0.3)]


def test_a_guess_must_be_in_the_space():
    space = parse_params(["lr=1e-5..1e-1:log", "n=1..4", "wd=0,1e-4", "amp", "m=1..2 if amp"])
    assert parse_guess("lr=3e-4,n=2,wd=0.0001", space) == {"lr": 3e-4, "n": 2, "wd": 1e-4}
    assert parse_guess("m=1", space) == {"m": 1, "amp": True}
    for text in ("lr=1", "n=1.5", "wd=1", "rate=0.01", "amp=2"):
        with pytest.raises(ValueError, match=f"{text} is not in the space"):
            parse_guess(text, space)
    with pytest.raises(ValueError, match="does not apply"):
        parse_guess("m=1,amp=off", space)


def words(tmp_path, template, texts, params, **arguments):
    command = Command(tuple(template), parse_params(texts), **arguments)
    command.check()
    return command.write(params, Slot(tmp_path, 7, 29500))


def test_values_fill_placeholders_once_and_the_rest_are_appended(tmp_path):
    template = ["run", "-a={a}", "{dir}/{number}", '{"k": {seed}}', "${a}", "{port}"]
    found = words(tmp_path, template, ["a=x", "b=1..2"], {"a": "it's {b}; c", "b": 2})
    assert found == ["run", "-a=it's {b}; c", f"{tmp_path}/7", '{"k": 7}', "${a}", "29500", "--b=2"]
    assert shlex.split((tmp_path / "command.sh").read_text()) == found


def test_a_switch_or_a_parameter_that_does_not_apply_leaves_no_trace(tmp_path):
    template = ["run", "--fast", "{amp}", "--m", "{m}", "--n={n}", "end"]
    texts = ["amp", "m=1..2 if amp", "n=1..2 if amp"]
    assert words(tmp_path, template, texts, {"amp": False}) == ["run", "--fast", "end"]
    on = words(tmp_path, template, texts, {"amp": True, "m": 1, "n": 2})
    assert on == ["run", "--fast", "--amp", "--m", "1", "--n=2", "end"]


@pytest.mark.parametrize(("word", "named"), [("--lr={rate}", "rate"), ("{config}", "--config")])
def test_a_misspelt_placeholder_is_refused(tmp_path, word, named):
    with pytest.raises(ValueError, match=f"no (parameter )?{named}"):
        words(tmp_path, ["run", word], ["lr=1..2"], {"lr": 1})


CONFIG = """\
base: &base {lr: &lr 0.5, decay: 1e-4}
optim:
  <<: *base
  betas: [0.9, 0.99]
schedule: {peak: *lr}
model: !new:nets.Net {name: "1.10", bias: on}
a.b: 1
"""


def merged(tmp_path, text, texts, params, name="config.yaml"):
    (tmp_path / name).write_text(text)
    config = ConfigFile(tmp_path / name)
    found = words(
        tmp_path / "trial", ["run", f"-c={tmp_path / name}"], texts, params, config=config
    )
    return found[2:], (tmp_path / found[1].removeprefix("-c=")).read_text()


def test_a_config_file_changes_as_if_it_had_been_edited(tmp_path):
    params = {"base.lr": 1e-5, "optim.decay": 0.1, "optim.betas.1": 0.5, "model.name": "2.10"}
    params |= {"a.b": "[1, 2]", "+new.out": "{dir}/out", "flag": 3}
    flags, text = merged(tmp_path, CONFIG, [f"{name}=0" for name in params], params)
    assert flags == ["--flag=3"] and "!new:nets.Net" in text and "bias: on" in text
    assert yaml.safe_load(text.replace("!new:nets.Net", "")) == {
        "base": {"lr": 1e-5, "decay": "1e-4"},
        "optim": {"lr": 1e-5, "decay": 0.1, "betas": [0.9, 0.5]},
        "schedule": {"peak": 1e-5},
        "model": {"name": "2.10", "bias": True},
        "a.b": [1, 2],
        "new": {"out": f"{tmp_path}/trial/out"},
    }


def test_a_json_file_stays_json(tmp_path):
    text = '\ufeff{\n\t"optim": {"lr": 1e-3, "eps": 1e-8}, "amp": false, "n": "on"}'
    params = {"optim.lr": 1e-5, "amp": "true"}
    _, text = merged(tmp_path, text, ["optim.lr=0", "amp=true,false"], params, "config.json")
    assert json.loads(text) == {"optim": {"lr": 1e-5, "eps": 1e-8}, "amp": True, "n": "on"}


@pytest.mark.parametrize(
    ("text", "named"),
    [(CONFIG, "Did you mean optim.decay"), ("[1]", "must map keys"), ("a: [", "line 1")],
)
def test_a_config_file_that_cannot_take_a_value_is_refused(tmp_path, text, named):
    with pytest.raises(ValueError, match=named):
        merged(tmp_path, text, ["optim.decai=0"], {"optim.decai": 0})


@pytest.mark.parametrize(
    ("visible", "wanted", "expected"),
    [
        (None, "3,5", ["3", "5"]),
        ("4,5", "0,1", ["4", "5"]),
        ("4,5", "4,5", ["4", "5"]),
        ("1,0", "0", ["1"]),
        ("GPU-aa,GPU-bb", "all", ["GPU-aa", "GPU-bb"]),
    ],
)
def test_gpus_are_counted_within_the_job(monkeypatch, visible, wanted, expected):
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    if visible:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    assert own_gpus(wanted) == expected


@pytest.mark.parametrize("visible", ["", "-1", "4,5"])
def test_a_gpu_outside_the_job_is_refused(monkeypatch, visible):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    with pytest.raises(ValueError, match="this job's own GPUs"):
        own_gpus("0,2")


def test_shares_are_equal_even_if_a_gpu_is_left_over():
    assert share_out(list("abcde"), 2) == [["a", "b"], ["c", "d"]]
