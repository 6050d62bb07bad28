"""What is remembered of a trial beside its reports and its stop, and the form that is stored."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any

from lc_pruners.decision import Cause, Decision, from_fields, to_fields

FORMAT = 1
_DECISIONS = "audit", "pause"


@dataclass
class RunState:
    """Assign to a field to change it. An adapter stores the state when it differs from its copy.

    Attributes:
        audit: The stop in whose place the trial was left to finish.
        cause: Why it had no forecast when it was last judged.
        seen: How many reports each running trial had made when this one was first judged.
        ignored_stop: Whether it was told to stop, and ran on to its end.
        first_fold: How many reports it had made when it began to report the same steps again, as
            when each fold has its own callback. Optuna drops those, and later ones are not read.
        pause: The stop in whose place version 0.2 paused it. Its time then includes a wait.
        pace: Seconds a step, under a budget of time, and otherwise 0. It changes at every report,
            so it is left out of comparisons and stored with the next other change.
    """

    audit: Decision | None = None
    cause: Cause | None = None
    seen: dict[str, int] | None = None
    ignored_stop: bool = False
    first_fold: int | None = None
    pause: Decision | None = None
    pace: float = field(default=0.0, compare=False)

    def to_stored(self) -> dict[str, Any]:
        """As JSON values, without the fields that are at their defaults."""
        stored: dict[str, Any] = {"format": FORMAT}
        for item in fields(self):
            if (value := getattr(self, item.name)) != item.default:
                stored[item.name] = to_fields(value, "") if item.name in _DECISIONS else value
        return stored

    @classmethod
    def from_stored(cls, stored: Mapping[str, Any]) -> RunState:
        """Keys that name no field are passed over."""
        if (version := stored.get("format", FORMAT)) > FORMAT:
            raise ValueError(f"These notes have format {version}; upgrade lc_pruners.")
        values = {item.name: stored[item.name] for item in fields(cls) if item.name in stored}
        for name in _DECISIONS:
            values[name] = from_fields(stored.get(name) or {}, "")
        return cls(**values)
