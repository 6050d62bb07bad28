"""A sweep file of Weights & Biases, as the options that it stands for."""

import math
import re
from pathlib import Path
from typing import Any

import yaml
from optuna.distributions import CategoricalDistribution

from lc_pruners.cli.tune.reports import NUMBER
from lc_pruners.cli.tune.space import MACROS, numbers
from lc_pruners.readers.hparams_file import PlainLoader

# Our sampler and pruner take the place of `method` and `early_terminate`.
IGNORED = ("name", "description", "project", "entity", "method", "early_terminate")
RANGES = ("uniform", "int_uniform", "q_uniform", "log_uniform", "log_uniform_values")
# A script that uses wandb finds its parameters in `wandb.config`, and logs to the trial's folder.
WANDB = ["WANDB_MODE=offline", "WANDB_DIR={dir}", "WANDB_SWEEP_PARAM_PATH={dir}/params.yaml"]
WORDS = {"${env}": "env", "${interpreter}": "python", "${args_json_file}": "{dir}/params.json"}


def read_sweep(path: Path) -> tuple[list[str], dict[str, Any], str | None, str | None, int | None]:
    """Its command, space, metric, direction and number of trials."""
    try:
        sweep = yaml.load(path.read_bytes(), PlainLoader)
        _check("the file", sweep, "program", "command", "metric", "parameters", "run_cap", *IGNORED)
        _check("method", [sweep.get("method", "bayes")], "bayes", "random", kind=list)
        metric = _check("metric", sweep.get("metric", {}), "name", "goal")
        _check("goal", [metric.get("goal")], "minimize", "maximize", None, kind=list)
        command = sweep.get("command", ["${interpreter}", "${program}", "${args}"])
        words = [WORDS.get(word, word) for word in map(str, _check("command", command, kind=list))]
        words = [str(sweep["program"]) if word == "${program}" else word for word in words]
        macros = re.findall(r"\$\{(?:envvar:|args)[^}]*\}|(?m:^\$\{.*\}$)", "\n".join(words))
        _check("command", macros, *MACROS, kind=list)
        specs = _check("parameters", sweep["parameters"]).items()
        space = {str(name): _distribution(f"parameter {name}", spec) for name, spec in specs}
        trials = _check("run_cap", sweep["run_cap"], kind=int) if "run_cap" in sweep else None
    except (yaml.YAMLError, ValueError, TypeError, KeyError, ArithmeticError) as error:
        missing = " is missing." * isinstance(error, KeyError)
        raise ValueError(f"Cannot use {path}: {error}{missing}") from None
    return ["env", *WANDB, *words], space, metric.get("name"), metric.get("goal"), trials


def _check(where: str, found: Any, *supported: Any, kind: type = dict) -> Any:
    if not isinstance(found, kind):
        raise ValueError(f"{where} must be of type {kind.__name__}; got {found!r:.60}.")
    if supported and (others := [repr(x) for x in found if x not in supported]):  # type: ignore
        raise ValueError(f"{where} has {', '.join(others)}, which is not supported.")
    return found


def _distribution(where: str, spec: Any) -> Any:
    kind = _check(where, spec).get("distribution", "")
    _check(where, [kind], "", "constant", "categorical", "q_log_uniform_values", *RANGES, kind=list)
    _check(where, spec, "distribution", "value", "values", "min", "max", "q")
    if "value" in spec or "values" in spec:
        values = _check(f"{where}'s values", spec.get("values", [spec.get("value")]), kind=list)
        plain = [value for value in values if isinstance(value, str | float | int | None)]
        return CategoricalDistribution(_check(where, values, None, *plain, kind=list))
    if not all(re.fullmatch(NUMBER, str(spec.get(end)), re.I) for end in ("min", "max")):
        raise ValueError(f"{where} needs values, or numbers as its min and max.")
    low, high, q = float(spec["min"]), float(spec["max"]), spec.get("q", 1)
    if kind == "int_uniform" or (not kind and type(spec["min"]) is type(spec["max"]) is int):
        return numbers(where, math.ceil(low), math.floor(high))
    if kind.startswith("q_"):
        low, high = (round(round(end / q) * q, 12) for end in (low, high))
        return numbers(where, low, high, "log" in kind and repr(q) == "1", q)
    ends = (math.exp(low), math.exp(high)) if kind == "log_uniform" else (low, high)
    return numbers(where, *ends, "log" in kind)
