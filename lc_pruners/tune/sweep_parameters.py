"""The `parameters` of a Weights & Biases sweep file, as a space."""

from __future__ import annotations

import math
from contextlib import suppress
from typing import Any

from lc_pruners.tune.space import Parameter, Space, choice_among, numbers

# A normal distribution is searched within this many deviations of its mean.
DEVIATIONS = 3
KEYS = ("distribution", "value", "values", "probabilities", "min", "max", "q", "mu", "sigma")
KEYS_OF_BETA = ("a", "b")


class SweepParameters:
    """
    Attributes:
        problems: What cannot be searched.
        notes: What is searched otherwise than W&B would.
    """

    def __init__(self, specs: dict[Any, Any]) -> None:
        self.space: Space = {}
        self.problems: list[str] = []
        self.notes: list[str] = []
        self._add_all(specs, ())

    def _add_all(self, specs: dict[Any, Any], parent: tuple[str, ...]) -> None:
        for key, spec in specs.items():
            path = (*parent, str(key))
            if isinstance(spec, dict) and isinstance(spec.get("parameters"), dict):
                self._add_all(spec["parameters"], path)
                continue
            name = ".".join(path)
            try:
                self.space[name] = self._parameter(name, spec, path)
            except (ValueError, ArithmeticError) as error:
                self.problems.append(f"parameter {name} {str(error).removeprefix(name).strip()}")

    def _parameter(self, name: str, spec: Any, path: tuple[str, ...]) -> Parameter:
        if not isinstance(spec, dict):
            raise ValueError(f"needs a value, values, or a min and a max; got {spec!r:.60}")
        for key in spec:
            if key not in KEYS + KEYS_OF_BETA:
                self.notes.append(f"{key!r} of parameter {name} means nothing to W&B, or here")
        if "values" in spec:
            return choice_among(name, self._values(name, spec), path)
        if "value" in spec:
            return choice_among(name, [spec["value"]], path)
        return self._range(name, spec, path)

    def _values(self, name: str, spec: dict[str, Any]) -> list[Any]:
        values, chances = spec["values"], spec.get("probabilities")
        if isinstance(values, str | int | float):
            return [values]
        if not (isinstance(values, list) and values):
            raise ValueError(f"needs a list as its values; got {values!r:.60}")
        if chances is None:
            return values
        if not (isinstance(chances, list) and len(chances) == len(values) and any(chances)):
            raise ValueError("needs one probability for each value")
        self.notes.append(f"the probabilities of {name} only leave out the values that have none")
        return [value for value, chance in zip(values, chances, strict=True) if chance]

    def _range(self, name: str, spec: dict[str, Any], path: tuple[str, ...]) -> Parameter:
        kind = str(spec.get("distribution") or _default_kind(spec))
        if kind == "int_uniform":
            low, high = _number(spec, "min"), _number(spec, "max")
            return Parameter(name, numbers(name, math.ceil(low), math.floor(high)), path=path)
        low, high = self._ends(name, kind.removeprefix("q_"), spec)
        is_log = "log" in kind
        if not kind.startswith("q_"):
            return Parameter(name, numbers(name, float(low), float(high), is_log), path=path)
        step = _number(spec, "q", default=1)
        if step <= 0:
            raise ValueError(f"needs a q above 0; got {step}")
        low, high = nearest_multiple(low, step), nearest_multiple(high, step)
        if not is_log:
            return Parameter(name, numbers(name, low, high, step=step), path=path)
        distribution = numbers(name, max(low, step), max(high, step), log=True)
        return Parameter(name, distribution, multiple_of=step, path=path)

    def _ends(self, name: str, kind: str, spec: dict[str, Any]) -> tuple[float, float]:
        if kind in ("uniform", "log_uniform_values", "inv_log_uniform_values"):
            return _number(spec, "min"), _number(spec, "max")
        if kind == "log_uniform":
            low, high = math.exp(_number(spec, "min")), math.exp(_number(spec, "max"))
        elif kind == "inv_log_uniform":
            low, high = math.exp(-_number(spec, "max")), math.exp(-_number(spec, "min"))
        elif kind in ("normal", "log_normal"):
            mean, reach = _number(spec, "mu", 0), DEVIATIONS * _number(spec, "sigma", 1)
            low, high = mean - reach, mean + reach
            if kind == "log_normal":
                low, high = math.exp(low), math.exp(high)
        elif kind == "beta":
            low, high = 0, 1
        else:
            raise ValueError(f"has no values, and {spec['distribution']!r} is no known range")
        self.notes.append(f"{name} ({kind}) is searched from {low:.3g} to {high:.3g}")
        return low, high


def nearest_multiple(value: float, step: float) -> Any:
    """A whole number if the step is one."""
    return round(round(value / step) * step, 12)


def _default_kind(spec: dict[str, Any]) -> str:
    if isinstance(_number(spec, "min"), int) and isinstance(_number(spec, "max"), int):
        return "int_uniform"
    return "uniform"


def _number(spec: dict[str, Any], key: str, default: float | None = None) -> float:
    value = spec.get(key, default)
    if isinstance(value, int | float) and not isinstance(value, bool):
        return value
    with suppress(ValueError):
        return int(str(value))
    try:
        return float(str(value))
    except ValueError:
        raise ValueError(f"needs values, or a number as its {key}; got {value!r:.60}") from None
