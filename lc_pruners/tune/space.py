"""The parameters that are searched, and how `--param` and `--guess` spell them."""

from __future__ import annotations

import csv
import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.trial import Trial

NUMBER = r"[-+]?(?:(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?|nan\b|inf(?:inity)?\b)"
RANGE = re.compile(rf"({NUMBER})(?<!\.) *\.\. *(?!\.)({NUMBER})(?::(log)|:({NUMBER}))?", re.I)
BOTCHED_RANGE = re.compile(rf"{NUMBER} *(\.\.|[-:]{NUMBER}(:log)?$)")
CONDITION = re.compile(r"(.+?) +if +([\w.+/-]+)(?: *= *(.+))?")
SWITCH = re.compile(r"[^\W\d][\w.-]*")
SECRET = re.compile(r"(.*[_.-])?(token|secret|password|api[_-]?key)", re.IGNORECASE)
HIDDEN = "(hidden)"
SPELLINGS = {True: ("true", "on", "yes"), False: ("false", "off", "no")}

Distribution = CategoricalDistribution | FloatDistribution | IntDistribution


@dataclass(frozen=True)
class Condition:
    """A parameter applies only where another has one of these values."""

    name: str
    values: tuple[Any, ...]


@dataclass(frozen=True)
class Parameter:
    """
    Attributes:
        is_switch: Whether it is a flag that takes no value, and is either given or left out.
        multiple_of: Values are rounded to this. Optuna itself has no steps on a log scale.
        structures: The list or mapping that a choice stands for. Optuna stores only scalars.
        path: Where it lies in a sweep file's nested parameters.
    """

    name: str
    distribution: Distribution
    is_switch: bool = False
    condition: Condition | None = None
    multiple_of: float | None = None
    structures: Mapping[str, Any] = field(default_factory=dict)
    path: tuple[str, ...] = ()

    @property
    def choices(self) -> tuple[Any, ...]:
        """Empty for a range."""
        return getattr(self.distribution, "choices", ())

    def applies(self, params: Mapping[str, Any]) -> bool:
        if self.condition is None:
            return True
        return (
            self.condition.name in params and params[self.condition.name] in self.condition.values
        )

    def contains(self, value: Any) -> bool:
        kind = self.distribution
        if isinstance(kind, CategoricalDistribution):
            return value in kind.choices
        if not kind.low <= value <= kind.high:
            return False
        steps = (value - kind.low) / kind.step if kind.step else 0.0
        return abs(steps - round(steps)) < 1e-8

    def for_script(self, value: Any) -> Any:
        return self.structures.get(value, value)


Space = dict[str, Parameter]


def suggest(trial: Trial, name: str, kind: Distribution) -> Any:
    if isinstance(kind, CategoricalDistribution):
        return trial.suggest_categorical(name, kind.choices)
    if isinstance(kind, IntDistribution):
        return trial.suggest_int(name, kind.low, kind.high, step=kind.step, log=kind.log)
    return trial.suggest_float(name, kind.low, kind.high, step=kind.step, log=kind.log)


def numbers(name: str, low: Any, high: Any, log: bool = False, step: Any = None) -> Distribution:
    """Whole numbers if the ends and the step are whole."""
    if not -1e300 < low <= high < 1e300 or (log and low <= 0):
        raise ValueError(f"{name} must go from low to high, and on a log scale start above 0.")
    if step is not None and not step > 0:
        raise ValueError(f"{name} must have a step above 0; got {step}.")
    if isinstance(low, int) and isinstance(high, int) and isinstance(step, int | None):
        return IntDistribution(low, high, log=log, step=step or 1)
    return FloatDistribution(low, high, log=log, step=step)


def choice_among(name: str, values: Sequence[Any], path: tuple[str, ...] = ()) -> Parameter:
    choices, structures = [], {}
    for value in values:
        choice = value
        if not isinstance(value, str | int | float | None):
            choice = json.dumps(value, default=str)
            structures[choice] = json.loads(choice)
        if choice not in choices:
            choices.append(choice)
    return Parameter(name, CategoricalDistribution(choices), structures=structures, path=path)


def parse_params(texts: Sequence[str], space: Space | None = None) -> Space:
    """The space with these options added, in an order in which conditions can be told."""
    waiting = dict(space or {})
    for text in texts:
        parameter = parse_param(text)
        waiting[parameter.name] = parameter
    ordered: Space = {}
    while waiting:
        ready = [one for one in waiting.values() if _is_ready(one, ordered)]
        if not ready:
            name, stuck = next(iter(waiting.items()))
            assert stuck.condition
            raise ValueError(
                f"{name} depends on {stuck.condition.name}, which is missing or depends on it."
            )
        for parameter in ready:
            ordered[parameter.name] = _unless_secret(_with_checked_condition(parameter, ordered))
            del waiting[parameter.name]
    return ordered


def parse_param(text: str) -> Parameter:
    """
    >>> parse_param("momentum=0..0.9 if optimizer=sgd").condition
    Condition(name='optimizer', values=('sgd',))
    """
    condition, definition = None, text.strip()
    conditional = CONDITION.fullmatch(definition)
    if conditional:
        definition = conditional[1]
        condition = Condition(conditional[2], tuple(_split_choices(conditional[3] or "true")))
    if SWITCH.fullmatch(definition):
        return Parameter(definition, CategoricalDistribution([False, True]), True, condition)
    name, _, values = definition.partition("=")
    return Parameter(
        name.strip(), _distribution(text, name.strip(), values.strip()), False, condition
    )


def parse_guess(text: str, space: Space) -> dict[str, Any]:
    guess = {}
    for pair in re.split(r", *(?=[\w.+/-]+=)", text):
        name, _, value = pair.partition("=")
        if name not in space:
            raise ValueError(f"--guess {pair} is not in the space, which has {', '.join(space)}.")
        try:
            guess[name] = _value_of(space[name], value)
        except LookupError:
            raise ValueError(
                f"--guess {pair} is not in the space: {space[name].distribution}."
            ) from None
    for name in list(guess):
        _settle_condition(space[name], guess, space)
    return guess


def _settle_condition(parameter: Parameter, guess: dict[str, Any], space: Space) -> None:
    """A guess at a parameter that applies only under a choice is also a guess at that choice."""
    if parameter.condition is None:
        return
    guess.setdefault(parameter.condition.name, parameter.condition.values[0])
    if not parameter.applies(guess):
        other = f"{parameter.condition.name}={guess[parameter.condition.name]}"
        raise ValueError(f"--guess has {parameter.name}, which does not apply under {other}.")
    _settle_condition(space[parameter.condition.name], guess, space)


def _distribution(text: str, name: str, values: str) -> Distribution:
    if values == "0..1":
        raise ValueError(f"--param {text}: write 0.0..1.0 for any number between, or else 0,1.")
    match = RANGE.fullmatch(values)
    if match:
        step = _number(match[4]) if match[4] else None
        return numbers(name, _number(match[1]), _number(match[2]), bool(match[3]), step)
    if not (name and values) or BOTCHED_RANGE.match(values):
        raise ValueError(f"--param {text}: write it as lr=1e-5..1e-1:log, n=1..4 or opt=adam,sgd.")
    return CategoricalDistribution([_choice(choice) for choice in _split_choices(values)])


def _split_choices(text: str) -> list[str]:
    return next(csv.reader([text], skipinitialspace=True))


def _number(text: str) -> float:
    if text.lstrip("+-").isdigit():
        return int(text)
    return float(text)


def _choice(text: str) -> Any:
    """A number, unless that would change what the script gets, as for "007" or "1.10"."""
    if not (re.fullmatch(NUMBER, text) and re.search(r"\d", text)):
        return text
    if "e" in text or str(_number(text)) == text:
        return _number(text)
    return text


def _value_of(parameter: Parameter, text: str) -> Any:
    """The value that this text spells. Raises LookupError if the parameter cannot have it."""
    for choice in parameter.choices:
        if isinstance(choice, bool):
            if text.lower() in SPELLINGS[choice]:
                return choice
        elif text == str(choice) or _choice(text) == choice:
            return choice
    if parameter.choices or not re.fullmatch(NUMBER, text) or not parameter.contains(float(text)):
        raise LookupError(text)
    return parameter.distribution.to_external_repr(float(text))


def _unless_secret(parameter: Parameter) -> Parameter:
    """A constant such as `hf_token` reaches the script, and not the study or its page."""
    if not (SECRET.fullmatch(parameter.name) and len(parameter.choices) == 1):
        return parameter
    hidden = CategoricalDistribution([HIDDEN])
    value = parameter.for_script(parameter.choices[0])
    return replace(parameter, distribution=hidden, structures={HIDDEN: value})


def _is_ready(parameter: Parameter, ordered: Space) -> bool:
    return parameter.condition is None or parameter.condition.name in ordered


def _with_checked_condition(parameter: Parameter, ordered: Space) -> Parameter:
    if parameter.condition is None:
        return parameter
    other, values = ordered[parameter.condition.name], []
    for text in parameter.condition.values:
        try:
            values.append(_value_of(other, text))
        except LookupError:
            raise ValueError(
                f"{parameter.name} depends on {other.name}={text}, which is not in the space."
            ) from None
    return replace(parameter, condition=Condition(other.name, tuple(values)))
