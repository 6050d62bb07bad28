"""The arguments that both adapters share, checked once."""

from __future__ import annotations

import copy
import math
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, fields
from numbers import Integral
from typing import Any, Literal

from lc_pruners._checks import as_number, check_choice, check_integer, check_number
from lc_pruners.curves import SIGNS, Direction, History
from lc_pruners.predictors.base import Predictor
from lc_pruners.predictors.registry import CLASSES, make_predictor

MaxStep = float | Callable[[Mapping[str, Any]], float] | None


@contextmanager
def blaming(argument: str) -> Iterator[None]:
    """Name the user's function in any error that it raises."""
    try:
        yield
    except Exception as error:
        raise ValueError(f"the {argument} function raised {error!r}") from error


@dataclass
class Settings:
    """See `RolloutPruner` for the meaning of each field."""

    risk: float = 0.1
    predictor: str | Predictor = "pretrained"
    max_step: MaxStep = None
    judge_by: Literal["auto", "last", "best"] = "auto"
    direction: Direction | None = None
    top_k: int = 1
    min_delta: float = 0.0
    exempt: Callable[[Any], bool] | None = None
    ignore: Collection[int | str] = ()
    n_startup_trials: int = 0
    n_warmup_steps: float = 0
    history: History = field(default_factory=History)
    dry_run: bool = False
    seed: int = 0
    # The predictor as an object of our own, so that the user's is never changed.
    template: Predictor = field(init=False)
    one_objective: bool = field(init=False, default=True)

    @classmethod
    def among(cls, arguments: Mapping[str, Any]) -> Settings:
        """From those of an adapter's arguments that are settings."""
        return cls(**{f.name: arguments[f.name] for f in fields(cls) if f.name in arguments})

    @property
    def arguments(self) -> dict[str, Any]:
        """What makes these settings again."""
        given = {item.name: getattr(self, item.name) for item in fields(self) if item.init}
        if not isinstance(self.predictor, str):
            given["predictor"] = self.template
        return given

    def for_several(self) -> Settings:
        """The settings of a study with several objectives. Some have no meaning there."""
        given = {
            "direction": self.direction,
            "top_k": self.top_k > 1,
            "min_delta": self.min_delta,
            "history": len(self.history),
            "a fitted predictor": self.template.fitted,
        }
        if unfit := [name for name, value in given.items() if value]:
            raise ValueError(f"With several objectives, leave out {' and '.join(unfit)}.")
        several = copy.copy(self)
        several.one_objective = False
        return several

    def __post_init__(self) -> None:
        if not 0 < as_number(self.risk) < 1:
            raise ValueError(f"risk must be above 0 and below 1; got {self.risk!r}.")
        if not (
            self.max_step is None
            or callable(self.max_step)
            or 0 < as_number(self.max_step) < math.inf
        ):
            raise ValueError(
                "max_step must be a positive number, a function of the params or None; "
                f"got {self.max_step!r}."
            )
        if not (self.exempt is None or callable(self.exempt)):
            raise ValueError(f"exempt must be a function of the trial; got {self.exempt!r}.")
        listed = isinstance(self.ignore, Collection) and not isinstance(self.ignore, str)
        if not (listed and all(isinstance(name, Integral | str) for name in self.ignore)):
            raise ValueError(
                f"ignore must be a list of trials' numbers or ids; got {self.ignore!r}."
            )
        self.ignore = tuple(self.ignore)
        if self.dry_run not in (True, False):
            raise ValueError(f"dry_run must be True or False; got {self.dry_run!r}.")
        check_choice("judge_by", self.judge_by, ["auto", "last", "best"])
        check_choice("direction", self.direction, [*SIGNS, None])
        check_integer("top_k", self.top_k, 1)
        check_number("min_delta", self.min_delta, 0)
        check_integer("n_startup_trials", self.n_startup_trials, 0)
        check_number("n_warmup_steps", self.n_warmup_steps, 0)
        check_integer("seed", self.seed, 0)
        # NumPy's numbers would reach a Decision, and storages refuse them.
        self.risk, self.min_delta = float(self.risk), float(self.min_delta)
        self.top_k, self.dry_run = int(self.top_k), bool(self.dry_run)
        if isinstance(self.predictor, Predictor):
            self.template = copy.copy(self.predictor)
        elif isinstance(self.predictor, str):
            check_choice("predictor", self.predictor, CLASSES)
            self.template = make_predictor(self.predictor, self.seed)
        else:
            raise ValueError(
                'predictor must be a name, such as "forest", or an object, such as '
                f"ForestPredictor(); got {self.predictor!r}."
            )
