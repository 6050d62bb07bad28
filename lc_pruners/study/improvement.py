"""A trial's probability of improvement (Kushner 1964), for any number of objectives."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple

from lc_pruners.curves import Curve
from lc_pruners.decision import Cause
from lc_pruners.study.ledger import Run


class Improvement(NamedTuple):
    """Attributes:
    places: How many trials can be among the best: `top_k`, or the size of the front.
    grounds: Gives the forecast and what it must beat, as fields of a `Decision`.
    lag: The run's distance from where the incumbent then was, over what that had still to gain.
    """

    probability: float
    places: int
    grounds: Callable[[], dict[str, Any]]
    lag: float = math.inf


class Goal(ABC):
    """What a trial must improve on: the `Incumbent`, or with several objectives the `Front`."""

    def __init__(self) -> None:
        self._known: dict[Run, tuple[Any, dict[tuple[Curve, float], Improvement | None]]] = {}

    def improvement(
        self, run: Run, count: int, horizon: float, if_known: bool = False
    ) -> Improvement | None:
        """From the run's first `count` reports. None if there is too little to compare it with.

        With `if_known`, it is None too unless it has been worked out already.
        """
        scene, key = self.scene(run), (run.curve(count), horizon)
        if run not in self._known or self._known[run][0] != scene:
            self._known = {r: known for r, known in self._known.items() if r.status == "running"}
            self._known[run] = scene, {}
        answers = self._known[run][1]
        if not (key in answers or if_known):
            answers[key] = self.work_out(run, *key, scene)
        return answers.get(key)

    @abstractmethod
    def hindrance(self) -> Cause | None:
        """Why the reports do not yet say who will win, if that is so."""

    @abstractmethod
    def scene(self, run: Run) -> Any:
        """All that `work_out` reads of the other trials. Answers are kept while it is equal."""

    @abstractmethod
    def work_out(
        self, run: Run, curve: Curve, horizon: float, scene: Any
    ) -> Improvement | None: ...
