"""What the rule has done to a study, in a few lines."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from statistics import fmean
from typing import Any

from lc_pruners.curves import origin_of
from lc_pruners.stopping.decision import Decision
from lc_pruners.stopping.horizon import TOLERANCE
from lc_pruners.stopping.ledger import Ledger


def summarise(ledger: Ledger, stops: Mapping[Any, Decision]) -> str:
    """Count the stops by reason, and the steps that they saved. `stops` is keyed by run name."""
    runs = [run for run in ledger.runs.values() if run.steps]
    spent = sum(run.steps[-1] - origin_of(run.steps) for run in runs)
    real = {name: stop for name, stop in stops.items() if not stop.dry_run}
    dry = {name: stop for name, stop in stops.items() if stop.dry_run}
    saved, reach = 0.0, _reach(ledger)
    for name, stop in real.items():
        end = reach * (stop.horizon or ledger.horizon(ledger.runs[name]) or 0.0)
        saved += max(0.0, end - (stop.step or 0.0))
    lines = []
    if real or not (dry or ledger.settings.dry_run):
        lines.append(
            f"Stopped {_count(real, len(runs))}, which saved about {_share(saved, spent + saved)}."
        )
    if dry or ledger.settings.dry_run:
        spare = sum(ledger.runs[name].steps[-1] - (stop.step or 0.0) for name, stop in dry.items())
        lines.append(
            f"Dry run: would have stopped {_count(dry, len(runs))}, "
            f"and saved {_share(spare, spent + saved)}."
        )
        if ranked := ledger.outlook.ranked:
            best = ranked[0].run.name
            fate = "been stopped" if best in dry else "finished"
            lines.append(f"The best trial, {best}, would have {fate}.")
    if reach < 1 / TOLERANCE and ledger.settings.max_step is not None:
        lines.append(
            f"Finished trials ran {reach:.0%} of the length that was given. "
            "If none can run longer, the true length would save more."
        )
    return "\n".join(lines)


def _reach(ledger: Ledger) -> float:
    """The mean share of its horizon that a finished trial ran, as a stopped one would have."""
    finished = [result.run for result in ledger.outlook.ranked]
    shares = [min(1, run.steps[-1] / end) for run in finished if (end := ledger.horizon(run))]
    return fmean(shares) if shares else 1.0


def _count(stops: Mapping[int | str, Decision], trials: int) -> str:
    reasons = Counter(stop.reason for stop in stops.values()).most_common()
    detail = ", ".join(f"{count} {reason}" for reason, count in reasons)
    return f"{len(stops)} of {trials} trials" + (f" ({detail})" if detail else "")


def _share(part: float, whole: float) -> str:
    return f"{part:,.0f} of {whole:,.0f} steps ({part / whole if whole else 0:.0%})"
