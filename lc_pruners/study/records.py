"""What our pruner stored on a trial of a saved search."""

from __future__ import annotations

from dataclasses import dataclass

from lc_pruners.curves import Curve
from lc_pruners.decision import Decision, from_fields
from lc_pruners.study.run_state import RunState


@dataclass(frozen=True)
class Record:
    """Attributes:
    stop: Our decision to stop it, which a dry run did not act on.
    audit: Our decision to let it finish, as a test of its forecast.
    paused: Whether its curve's time includes a wait while other trials ran.
    pace: Its seconds for a step, where `optimize` measured them.
    """

    stop: Decision | None = None
    audit: Decision | None = None
    paused: bool = False
    pace: float | None = None

    @classmethod
    def of(cls, curve: Curve) -> Record:
        stop, notes = from_fields(curve.stored, ""), curve.stored.get("notes", {})
        step, last = (stop and stop.step) or 0, max(curve.steps[-1:], default=0)
        # A retry begins with a copy of its parent's attributes, and a trial may ignore its stop.
        own = step <= last if stop and stop.dry_run else curve.status == "stopped" and step >= last
        state = RunState.from_stored(notes if str(notes.get("trial")) == curve.name else {})
        return cls(stop if own else None, state.audit, state.pause is not None, state.pace)
