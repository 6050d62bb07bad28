"""Ray's `metric` and `mode`: one of each, or a list of each."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple

from lc_pruners._checks import check_choice
from lc_pruners.curves import Direction

Metric = str | Sequence[str] | None
Mode = Literal["min", "max"] | Sequence[Literal["min", "max"]] | None
# What Ray calls the value of a trainable that reports a bare number.
DEFAULT_METRIC = "_metric"


class Objectives(NamedTuple):
    """`modes` is empty until they are known."""

    metrics: list[str]
    modes: list[str]

    @classmethod
    def of(cls, metric: Any, mode: Any) -> Objectives:
        if not (isinstance(metric, list | tuple) or isinstance(mode, list | tuple)):
            if not isinstance(metric, str | None):
                raise ValueError(f"metric must be one key of the results; got {metric!r}.")
            check_choice("mode", mode, ["min", "max", None])
            return cls([metric or DEFAULT_METRIC], [mode] * bool(mode))
        listed = isinstance(metric, list | tuple) and isinstance(mode, list | tuple)
        keys = listed and all(isinstance(one, str) for one in metric)
        if not (keys and 0 < len(set(metric)) == len(metric) == len(mode)):
            raise ValueError(
                "metric must be one key of the results, or a list of different keys with a list "
                f"of as many modes; got metric={metric!r} and mode={mode!r}."
            )
        for one in mode:
            check_choice("mode", one, ["min", "max"])
        return cls(list(metric), list(mode))

    def given(self, metric: str | None, mode: str | None) -> Objectives | None:
        """With what `TuneConfig` was given, which may name one of several. None if they differ."""
        metrics = [metric] if metric and self.metrics == [DEFAULT_METRIC] else self.metrics
        modes = self.modes or ([mode] if mode else [])
        if metric and metric not in metrics:
            return None
        agree = not mode or mode == modes[metrics.index(metric) if metric else 0]
        return Objectives(metrics, modes) if agree else None

    @property
    def directions(self) -> list[Direction]:
        return ["maximize" if mode == "max" else "minimize" for mode in self.modes or ["min"]]

    def reported_in(self, result: Mapping[str, Any]) -> bool:
        return all(result.get(metric) is not None for metric in self.metrics)

    def values(self, result: Mapping[str, Any]) -> list[float]:
        return [float(result[metric]) for metric in self.metrics]
