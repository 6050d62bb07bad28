"""What a race asks of a job."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from pathlib import Path

from optuna.trial import BaseTrial


class Job(ABC):
    """Something to tune.

    Attributes:
        steps: The length of a full run.
        files: The code and data that its losses depend on.
    """

    steps: int
    files: Sequence[Path]

    @abstractmethod
    def __call__(self, trial: BaseTrial, seed: int) -> Iterator[float]:
        """Suggest the parameters, then yield a positive loss after each step."""


class Benchmark(Job):
    """Related tasks, of which the seed picks one. Steps cost nothing, so every ending is known."""

    tasks: Sequence[str]

    def task(self, seed: int) -> str:
        return self.tasks[seed % len(self.tasks)]

    @abstractmethod
    def reference(self, task: str) -> tuple[float, float]:
        """The best final loss that is known, and the median of random configurations."""
