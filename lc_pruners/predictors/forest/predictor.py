"""The public forest predictor."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import is_dataclass
from typing import Any, Literal, get_type_hints

import numpy as np
from numpy.typing import NDArray

from lc_pruners._checks import check_choice
from lc_pruners.curves import Direction, Trace
from lc_pruners.forecast import Rollouts
from lc_pruners.predictors.base import TrainingSet
from lc_pruners.predictors.forest.effort import IN_STUDY, ON_REQUEST
from lc_pruners.predictors.forest.increments import IncrementModel
from lc_pruners.predictors.forest.paper import PaperModel
from lc_pruners.predictors.saving import Arrays, SavablePredictor, pack, unpack

MODELS: dict[str, type[IncrementModel] | type[PaperModel]] = {
    "increments": IncrementModel,
    "paper": PaperModel,
}


class ForestPredictor(SavablePredictor):
    """Rolls a curve forward with a random forest trained on other curves.

    >>> from lc_pruners import Curve
    >>> curves = [Curve([floor + 1 / t for t in range(1, 21)]) for floor in (0.1, 0.2, 0.3)]
    >>> forecast = ForestPredictor().fit(curves).forecast(Curve([1.15, 0.65, 0.48]), until=20)
    >>> forecast.chance_to_beat(0.48) > 0.9
    True

    Args:
        direction: "minimize" or "maximize".
        seed: The same seed, curves and prefix give the same forecast.
        variant: "increments" predicts the change from one checkpoint to the next. "paper" is the
            forest of Gargiani et al.: it predicts the next value from the
            hyperparameters and the last four, and so cannot foresee a level that it has not seen.
    """

    _kind = "forest"

    def __init__(
        self,
        *,
        direction: Direction = "minimize",
        seed: int = 0,
        variant: Literal["increments", "paper"] = "increments",
    ) -> None:
        super().__init__(direction=direction, seed=seed)
        check_choice("variant", variant, MODELS)
        self.variant = variant

    def learn(self, data: TrainingSet) -> None:
        effort = IN_STUDY if data.live else ON_REQUEST
        self._model = MODELS[self.variant].fit(data, effort, self.seed)

    def roll(self, trace: Trace, until: float) -> Rollouts:
        return self._model.roll(trace, until)

    def _export(self) -> tuple[dict[str, Any], Arrays]:
        arrays: Arrays = {}
        for name, part in vars(self._model).items():
            arrays |= pack(name, part) if is_dataclass(part) else {f"model.{name}": np.array(part)}
        return {"variant": self.variant}, arrays

    def _restore(self, arrays: Mapping[str, NDArray[Any]]) -> None:
        model = MODELS[self.variant]
        parts: dict[str, Any] = {
            name: part(**unpack(name, arrays))
            for name, part in get_type_hints(model).items()
            if isinstance(part, type) and is_dataclass(part)
        }
        self._model = model(**parts, **unpack("model", arrays))
