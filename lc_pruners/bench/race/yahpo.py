"""The surrogates of YAHPO Gym (Pfisterer et al. 2022), from a clone of slds-lmu/yahpo_data."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
from optuna.trial import BaseTrial
from scipy.optimize import differential_evolution

from lc_pruners.bench.race.job import Benchmark
from lc_pruners.curves import Array

Fields = Mapping[str, Any]


@dataclass(frozen=True)
class Scenario:
    """What a clone does not say: the order of a model's inputs, and which output is which.

    Attributes:
        categories: The first is the task.
        numbers: The first is the fidelity, which takes one of `fidelities` at each step.
    """

    categories: str
    numbers: str
    fidelities: range
    fixed: Fields
    loss: Callable[[Array], Array]


SCENARIOS = {
    # One minus the balanced validation accuracy. Epoch 1 is the untrained network.
    "lcbench": Scenario(
        "OpenML_task_id",
        "epoch batch_size learning_rate momentum weight_decay num_layers max_units max_dropout",
        range(2, 53),
        {},
        lambda outputs: 1 - outputs[:, 3],
    ),
    # The log loss, on all the data and all ten folds.
    "rbv2_xgboost": Scenario(
        "task_id booster num.impute.selected.cpo",
        "nrounds eta gamma lambda alpha subsample max_depth min_child_weight colsample_bytree "
        "colsample_bylevel rate_drop skip_drop trainsize repl",
        range(30, 901, 30),
        {"trainsize": 1, "repl": 10},
        lambda outputs: outputs[:, 5],
    ),
}


class Surrogate(Benchmark):
    def __init__(self, folder: Path) -> None:
        self.files = [folder / x for x in ("model.onnx", "config_space.json", "encoding.json")]
        self._model, self._scenario = self.files[0], SCENARIOS[folder.name]
        space, self._codes = (json.loads(file.read_bytes()) for file in self.files[1:])
        self.files.append(Path(__file__))
        self._categories = self._scenario.categories.split()
        self._numbers = self._scenario.numbers.split()
        # Parents come before their children in the file.
        self._space = {param["name"]: param for param in space["hyperparameters"]}
        self._conditions = {condition["child"]: condition for condition in space["conditions"]}
        self.tasks = self._space.pop(self._categories[0])["choices"]
        self.steps = len(self._scenario.fidelities)
        for name in (self._numbers[0], *self._scenario.fixed):
            del self._space[name]

    def __call__(self, trial: BaseTrial, seed: int) -> Iterator[float]:
        config = self._config(self.task(seed), partial(_suggest, trial))
        # A model may overshoot to a loss of zero, or just below.
        yield from self._predict([config], self._scenario.fidelities).clip(1e-9).tolist()

    def reference(self, task: str) -> tuple[float, float]:
        def endings(points: Array) -> Array:
            rows = (
                dict(zip(self._space, point, strict=True)) for point in points.T.clip(0, 1).tolist()
            )
            configs = [self._config(task, partial(_decode, row)) for row in rows]
            return self._predict(configs, self._scenario.fidelities[-1:]).clip(1e-9)

        points = np.random.default_rng(0).random((len(self._space), 2000))
        losses = endings(points)
        best = differential_evolution(
            endings,
            # Wider than the cube, as an optimum is often on a face of it.
            [(-0.25, 1.25)] * len(points),
            init=points.T[losses.argsort()[:100]],
            strategy="rand1bin",
            mutation=(0.3, 0.9),
            recombination=0.9,
            maxiter=200,
            tol=0,
            seed=0,
            polish=False,
            vectorized=True,
            updating="deferred",
        )
        return float(best.fun), float(np.median(losses))

    def _config(self, task: str, choose: Callable[[Fields], Any]) -> Fields:
        config = {self._categories[0]: task, **self._scenario.fixed}
        for name, param in self._space.items():
            rule = self._conditions.get(name)
            if not rule or config.get(rule["parent"]) in (rule.get("values") or [rule["value"]]):
                config[name] = choose(param)
        return config

    def _predict(self, configs: Sequence[Fields], fidelities: range) -> Array:
        """Each configuration's loss at each fidelity. The model takes 0 for an inactive number."""
        codes = [[self._codes[x][config[x]] for x in self._categories] for config in configs]
        numbers = [[config.get(x, 0) for x in self._numbers] for config in configs]
        inputs = {
            "x_cat": np.array(codes, np.int32).repeat(len(fidelities), axis=0),
            "x_cont": np.array(numbers, np.float32).repeat(len(fidelities), axis=0),
        }
        inputs["x_cont"][:, 0] = np.tile(fidelities, len(configs))
        return self._scenario.loss(_session(self._model).run(None, inputs)[0].astype(float))


def _suggest(trial: BaseTrial, param: Fields) -> Any:
    if "choices" in param:
        return trial.suggest_categorical(param["name"], param["choices"])
    suggest = trial.suggest_int if param["type"] == "uniform_int" else trial.suggest_float
    return suggest(param["name"], param["lower"], param["upper"], log=param["log"])


def _decode(point: Mapping[str, float], param: Fields) -> Any:
    """A parameter's value at a point of the unit cube."""
    share = point[param["name"]]
    if choices := param.get("choices"):
        return choices[min(int(share * len(choices)), len(choices) - 1)]
    low, high = param["lower"], param["upper"]
    value = low * (high / low) ** share if param["log"] else low + share * (high - low)
    return round(value) if param["type"] == "uniform_int" else value


@cache
def _session(model: Path) -> Any:
    # It must be set before the import, or onnxruntime reports its use to Microsoft.
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    try:
        import onnxruntime
    except ImportError as error:
        raise ImportError("YAHPO Gym's models need: pip install 'lc-pruners[yahpo]'") from error
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    try:
        return onnxruntime.InferenceSession(str(model), options, ["CPUExecutionProvider"])
    except Exception as error:  # Its errors share no narrower class.
        raise ValueError(f"Cannot load {model}: {error}") from error
