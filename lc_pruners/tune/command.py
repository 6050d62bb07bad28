"""The script's command, and how one trial's values go into it."""

from __future__ import annotations

import json
import os
import re
import shlex
import shutil
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from lc_pruners.tune.config_file import ConfigFile
from lc_pruners.tune.private_files import write_private
from lc_pruners.tune.space import Space

# What a trial's folder holds of its command.
SCRIPT, PARAMS_JSON, PARAMS_YAML, CONFIG = "command.sh", "params.json", "params.yaml", "tune-config"
PLACEHOLDER = re.compile(r"(?<!\$)\{([^{}]+)\}")
BUILT_IN = ("dir", "number", "seed", "port")
ENVVAR = re.compile(r"\$\{envvar:([^}]+)\}")
# W&B's macros for all the parameters, with how each writes one.
FORMS = {
    "${args}": ["--{name}={value}"],
    "${args_no_boolean_flags}": ["--{name}={value}"],
    "${args_no_equals}": ["--{name}", "{value}"],
    "${args_no_hyphens}": ["{name}={value}"],
    "${args_append_hydra}": ["+{name}={value}"],
    "${args_override_hydra}": ["++{name}={value}"],
}
ARGUMENT_MACROS = (*FORMS, "${args_json}", "${args_json_file}")


def is_macro(word: str) -> bool:
    return word in (*ARGUMENT_MACROS, "${env}", "${interpreter}") or bool(ENVVAR.match(word))


@dataclass(frozen=True)
class Slot:
    """Where one run of the script takes place."""

    folder: Path
    number: int
    port: int


@dataclass(frozen=True)
class Command:
    """
    Attributes:
        template: The words as the user gave them.
        appends: Whether parameters that have no place of their own are added at the end.
        hydra: Whether they are then Hydra's overrides.
        is_sweep: Whether it comes with a W&B sweep file.
    """

    template: tuple[str, ...]
    space: Space
    appends: bool = True
    hydra: bool = False
    config: ConfigFile | None = None
    is_sweep: bool = False

    def check(self) -> None:
        """Raises a ValueError for what would go wrong in every trial."""
        known = {*self.space, *BUILT_IN, *(["config"] if self.config else [])}
        for word in self.template:
            match = re.fullmatch(r"(?:\S+=)?\{([^\W\d][\w.]*)\}", word)
            if match and match[1] not in known and (self._unplaced() or match[1] == "config"):
                cause = "no --config" if match[1] == "config" else f"no parameter {match[1]}"
                raise ValueError(f"The command has {word}, but there is {cause}.")
        if self.config is None:
            return
        if "config" not in self._placed() and not any(map(self._names_config, self.template)):
            raise ValueError("With --config, put {config} where the command names that file.")
        for name in self._unplaced():
            self.config.check(name)

    def takes_seed(self) -> bool:
        """Whether `{seed}` reaches the script, as a word of the command or through a constant."""
        if "seed" in self._placed() and "seed" not in self.space:
            return True
        constants = [one.choices[0] for one in self.space.values() if len(one.choices) == 1]
        return any("{seed}" in constant for constant in constants if isinstance(constant, str))

    def in_config(self) -> list[str]:
        """The names of the parameters that are merged into the config file."""
        return [name for name in self.space if self.config and self.config.takes(name)]

    def write(self, params: Mapping[str, Any], slot: Slot, for_wandb: bool = False) -> list[str]:
        """The arguments for one run. They are kept in its folder, with the files that they name.

        `for_wandb` puts W&B's variables in front of them, as a sweep's command always has them.
        """
        values = self._values(params, slot)
        words = self._words(values, slot)
        if self.is_sweep or for_wandb:
            variables = wandb_variables(slot.folder)
            words = ["env", *(f"{name}={value}" for name, value in variables.items()), *words]
        nested = self._nested(values)
        for_config = {name: {"value": value} for name, value in nested.items()}
        slot.folder.mkdir(parents=True, exist_ok=True)
        write_private(slot.folder / PARAMS_JSON, json.dumps(nested))
        write_private(slot.folder / PARAMS_YAML, yaml.safe_dump(for_config))
        write_private(slot.folder / SCRIPT, shlex.join(words) + "\n")
        if self.config:
            merged = {name: values[name] for name in self.in_config() if name in values}
            write_private(self._config_path(slot), self.config.merged(merged))
        return words

    def _values(self, params: Mapping[str, Any], slot: Slot) -> dict[str, Any]:
        values = {}
        for name, parameter in self.space.items():
            if name in params:
                values[name] = _in_slot(parameter.for_script(params[name]), slot)
        return values

    def _words(self, values: dict[str, Any], slot: Slot) -> list[str]:
        names = set(self._unplaced()).difference(self.in_config())
        rest = {name: value for name, value in values.items() if name in names}
        words: list[str] = []
        for before, word in zip(("", *self.template), self.template, strict=False):
            if word in ARGUMENT_MACROS:
                words += self._arguments(word, rest, slot)
            elif self._is_idle(word, values):
                # A parameter that does not apply takes its flag with it.
                if PLACEHOLDER.fullmatch(word) and self._is_flag_of(before, word):
                    words.pop()
            else:
                words += self._filled(word, values, slot)
        if self.appends and not set(ARGUMENT_MACROS).intersection(self.template):
            words += self._appended(rest, slot)
        return words

    def _appended(self, rest: dict[str, Any], slot: Slot) -> list[str]:
        if not self.hydra:
            return self._arguments("${args}", rest, slot)
        words = [f"{name}={_for_hydra(value)}" for name, value in rest.items()]
        if not any(word.startswith("hydra.run.dir=") for word in self.template):
            words.append(f"hydra.run.dir={_for_hydra(str(slot.folder))}")
        return words

    def _arguments(self, macro: str, rest: dict[str, Any], slot: Slot) -> list[str]:
        if macro == "${args_json_file}":
            return [str(slot.folder / PARAMS_JSON)]
        if macro == "${args_json}":
            return [json.dumps(self._nested(rest))]
        words = []
        for name, value in self._nested(rest).items():
            is_switch = name in self.space and self.space[name].is_switch
            is_switch = is_switch and FORMS[macro][0].startswith("--")
            if is_switch or (isinstance(value, bool) and macro == "${args_no_boolean_flags}"):
                words += _switch(name, value)
            else:
                words += [form.format(name=name, value=value) for form in FORMS[macro]]
        return words

    def _filled(self, word: str, values: dict[str, Any], slot: Slot) -> list[str]:
        if word == "${env}":
            return ["env"]
        if word == "${interpreter}":
            return ["python" if shutil.which("python") else sys.executable]
        whole = PLACEHOLDER.fullmatch(word)
        if whole and whole[1] in self.space and self.space[whole[1]].is_switch:
            return _switch(whole[1], values[whole[1]])
        known = {"dir": slot.folder, "number": slot.number, "seed": slot.number, "port": slot.port}
        if self.config:
            known["config"] = self._config_path(slot)
            if "config" not in self._placed() and self._names_config(word):
                word = "".join(word.rpartition("=")[:2]) + "{config}"
        known |= values
        word = PLACEHOLDER.sub(lambda match: str(known.get(match[1], match[0])), word)
        # Where the variable is not set, W&B puts its name.
        return [ENVVAR.sub(lambda match: os.environ.get(match[1], match[1]), word)]

    def _nested(self, values: dict[str, Any]) -> dict[str, Any]:
        """W&B hands over a sweep's nested parameters as one mapping."""
        nested: dict[str, Any] = {}
        for name, value in values.items():
            *parents, key = self.space[name].path or (name,)
            holder = nested
            for parent in parents:
                holder = holder.setdefault(parent, {})
            holder[key] = value
        return nested

    def _placed(self) -> set[str]:
        return {name for word in self.template for name in PLACEHOLDER.findall(word)}

    def _unplaced(self) -> list[str]:
        placed = self._placed()
        return [name for name in self.space if name not in placed]

    def _is_idle(self, word: str, values: dict[str, Any]) -> bool:
        return any(name in self.space and name not in values for name in PLACEHOLDER.findall(word))

    def _is_flag_of(self, before: str, word: str) -> bool:
        is_flag = re.fullmatch(r"--?[^\W\d][\w.-]*", before)
        return bool(is_flag) and not self.space[word[1:-1]].is_switch

    def _names_config(self, word: str) -> bool:
        assert self.config
        return os.path.abspath(word.rpartition("=")[2]) == os.path.abspath(self.config.path)

    def _config_path(self, slot: Slot) -> Path:
        assert self.config
        return slot.folder / (CONFIG + self.config.path.suffix)


def wandb_variables(folder: Path) -> dict[str, str]:
    """W&B then sends nothing, logs into the folder, and has the values in `wandb.config`."""
    return {
        "WANDB_MODE": "offline",
        "WANDB_ERROR_REPORTING": "false",
        "WANDB_DIR": str(folder),
        "WANDB_SWEEP_PARAM_PATH": str(folder / PARAMS_YAML),
    }


def _in_slot(value: Any, slot: Slot) -> Any:
    """A parameter's value, with the trial's own folder and seed filled in."""
    if value == "{seed}":
        return slot.number
    if not isinstance(value, str):
        return value
    return value.replace("{seed}", str(slot.number)).replace("{dir}", str(slot.folder))


def _switch(name: str, is_on: bool) -> list[str]:
    return [f"--{name}"] if is_on else []


def _for_hydra(value: Any) -> str:
    """In the grammar of Hydra's overrides, where a comma or a space in a value needs quotes."""
    if isinstance(value, list):
        return f"[{','.join(map(_for_hydra, value))}]"
    if isinstance(value, dict):
        return "{" + ",".join(f"{key}:{_for_hydra(one)}" for key, one in value.items()) + "}"
    if not isinstance(value, str):
        return json.dumps(value)
    if re.fullmatch(r"[\w./+:@-]+|\[.*\]|\{.*\}|\$\{.*\}", value, re.ASCII):
        return value
    return "'" + value.replace("'", "\\'") + "'"
