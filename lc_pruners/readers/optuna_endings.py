"""How an Optuna trial ended, from what its storage holds."""

from collections.abc import Mapping, Sequence
from typing import Any

from lc_pruners.curves import Status
from lc_pruners.decision import from_fields, took_effect

# Of the user attributes that hold our decision.
PREFIX = "lc_pruners."
# The first system attribute that holds the reports of a trial with several objectives, and their
# version. Further ones add ".1", ".2" and so on to the name.
REPORTS, REPORTS_FORMAT = PREFIX + "reports", 2
ENDINGS: dict[str, Status] = {"COMPLETE": "finished", "PRUNED": "stopped", "FAIL": "failed"}


def obeyed_stop(user_attrs: Mapping[str, Any], steps: Sequence[float]) -> bool:
    """An objective may leave its loop at our stop and return a value; it was cut short too."""
    stop = from_fields(user_attrs, PREFIX)
    return stop is not None and took_effect(stop, steps)


def reports_of(system_attrs: Mapping[str, Any], number: int) -> list[dict[float, float]]:
    """Each objective's reports by step, for a trial with several. Empty if it stored none."""
    # A retry begins with a copy of its parent's attributes.
    pages = [p for k, p in system_attrs.items() if k.startswith(REPORTS) and p["trial"] == number]
    reports: list[dict[float, float]] = []
    for page in sorted(pages, key=lambda page: page["steps"][:1]):
        if page["format"] > REPORTS_FORMAT:
            raise ValueError(f"These reports have format {page['format']}; upgrade lc_pruners.")
        reports = reports or [{} for _ in page["values"]]
        for own, values in zip(reports, page["values"], strict=True):
            own.update(zip(page["steps"], values, strict=True))
    return reports


def constraints_of(system_attrs: Mapping[str, Any]) -> dict[str, float]:
    # Optuna 5 has named constraints; a sampler's `constraints_func` leaves a list.
    named = {key: value for key, value in system_attrs.items() if key.startswith("constraints:")}
    return named | {str(i): value for i, value in enumerate(system_attrs.get("constraints") or ())}


def is_feasible(system_attrs: Mapping[str, Any]) -> bool:
    return all(value <= 0 for value in constraints_of(system_attrs).values())
