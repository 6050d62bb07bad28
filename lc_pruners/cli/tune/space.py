"""The parameters, and the command into which they go."""

import csv
import json
import os
import re
import shlex
from pathlib import Path
from typing import Any

import yaml
from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution

from lc_pruners.cli.tune.reports import NUMBER

RANGE = re.compile(rf"({NUMBER})(?<!\.) *\.\. *(?!\.)({NUMBER})(?::(log)|:({NUMBER}))?", re.I)
PLACEHOLDER = re.compile(r"(?<!\$)\{([^{}]+)\}")
# W&B's macros for all the parameters, with how each is written.
FORMS = {"": "--{}={}", "_no_boolean_flags": "--{}={}", "_no_hyphens": "{}={}", "_json": ""}
FORMS |= {"_no_equals": "--{}\0{}", "_append_hydra": "+{}={}", "_override_hydra": "++{}={}"}
MACROS = {f"${{args{name}}}": form for name, form in FORMS.items()}


def numbers(name: str, low: Any, high: Any, log: bool = False, step: Any = None) -> Any:
    if not -1e300 < low <= high < 1e300 or (log and low <= 0):
        raise ValueError(f"{name} must go from low to high, and on a log scale start above 0.")
    if isinstance(low, int) and isinstance(high, int) and isinstance(step, int | None):
        return IntDistribution(low, high, log, 1 if step is None else step)
    return FloatDistribution(low, high, log, step)


def _number(text: str) -> Any:
    return int(text) if text.lstrip("+-").isdigit() else float(text)


def _choice(text: str) -> Any:
    """A number, unless that would change what the script gets, as for "007" or "1.10"."""
    is_number = re.fullmatch(NUMBER, text) and re.search(r"\d", text)
    return _number(text) if is_number and ("e" in text or str(_number(text)) == text) else text


def parse_param(text: str) -> tuple[str, Any]:
    name, _, values = map(str.strip, text.partition("="))
    if values == "0..1":
        raise ValueError(f"--param {text}: write 0.0..1.0 for any number between, or else 0,1.")
    if m := RANGE.fullmatch(values):
        low, high, step = (x and _number(x) for x in m.group(1, 2, 4))
        return name, numbers(name, low, high, bool(m[3]), step)
    if not (name and values) or re.match(rf"{NUMBER} *(\.\.|[-:]{NUMBER}(:log)?$)", values):
        raise ValueError(f"--param {text}: write it as lr=1e-5..1e-1:log, n=1..4 or opt=adam,sgd.")
    choices = next(csv.reader([values], skipinitialspace=True))
    return name, CategoricalDistribution(list(map(_choice, choices)))


def parse_guess(text: str, space: dict[str, Any]) -> dict[str, Any]:
    guess = {}
    for name, _, value in (pair.partition("=") for pair in re.split(r", *(?=[\w.-]+=)", text)):
        kind: Any = space.get(name)
        fits = [c for c in getattr(kind, "choices", ()) if value == str(c) or _choice(value) == c]
        if hasattr(kind, "low") and re.fullmatch(NUMBER, value) and kind._contains(float(value)):
            fits = [kind.to_external_repr(float(value))]
        if not fits:
            raise ValueError(f"--guess {name}={value} is not in the space: {kind or [*space]}.")
        guess[name] = fits[0]
    return guess


def write_command(template: list[str], params: dict, folder: Path, number: int) -> list[str]:
    """The arguments for one trial. They are kept in its folder, with its parameters."""
    values, words = {"dir": folder, "number": number, "seed": number} | params, []
    placed = {name for word in template for name in PLACEHOLDER.findall(word)}
    rest = {name: value for name, value in params.items() if name not in placed}
    is_sweep = any("{dir}/params." in word for word in template)
    for word in template if is_sweep or MACROS.keys() & template else [*template, "${args}"]:
        if rest and (m := re.fullmatch(r"(?:\S+=)?\{(\w+)\}", word)) and m[1] not in values:
            raise ValueError(f"The command has {word}, but there is no parameter {m[1]}.")
        if word not in MACROS:
            words.append(PLACEHOLDER.sub(lambda m: str(values.get(m[1], m[0])), word))
        words += [json.dumps(rest)] * (word == "${args_json}")
        for k, v in rest.items() if MACROS.get(word) else ():
            is_switch = "boolean" in word and isinstance(v, bool)
            words += [f"--{k}"] * v if is_switch else MACROS[word].format(k, v).split("\0")
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "params.json").write_text(json.dumps(params))
    (folder / "params.yaml").write_text(yaml.dump({k: {"value": v} for k, v in params.items()}))
    (folder / "command.sh").write_bytes(os.fsencode(shlex.join(words) + "\n"))
    return words
