"""A Pareto front, and the stops beside it, in words and tables."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from itertools import combinations

import pandas as pd

from lc_pruners.analysis.front import ParetoFront
from lc_pruners.analysis.front_picture import draw_pair
from lc_pruners.analysis.page import Section
from lc_pruners.analysis.words import MOST_CLOSEST, MOST_COLUMNS, counted, ranged, setting, step_of
from lc_pruners.decision import Decision, digits_for, percents
from lc_pruners.plot import shorten

KEY = (
    "Forecasts are those made at the stop, with 90% intervals. The chance is that of reaching the "
    "front as it then stood, and 'behind' is the trial that was likeliest to dominate."
)


def sections_of(front: ParetoFront | None, params: Sequence[str]) -> list[Section]:
    """The front's table with these parameters, its pictures, and the stops that came closest."""
    if not (front and front.members):
        return []
    sections = [members(front, params)]
    for y, x in combinations(range(len(front.names)), 2):
        heading = f"{front.names[y]} against {front.names[x]}"
        sections.append(Section(heading, draw=partial(draw_pair, front, x, y)))
    # Stops without a forecast come last.
    closest = min(MOST_CLOSEST, sum(bool(stop.objectives) for stop in front.stops.values()))
    if closest:
        table = stops_table(front).head(closest).drop(columns=["reason", "threshold"])
        sections.append(Section("Stopped trials that came closest", KEY, table))
    return sections


def size(front: ParetoFront) -> str:
    if not front.members:
        return "No trial finished with a score on every objective, so there is no Pareto front."
    finished = counted(len(front.members) + len(front.dominated), "finished trial")
    return f"The Pareto front holds {len(front.members):,} of {finished}."


def fate(front: ParetoFront) -> str:
    """What a dry run or a replay would have done to it."""
    if not front.members:
        return size(front)
    return (
        f"Of {counted(len(front.members), 'trial')} on the Pareto front, {front.kept:,} would "
        f"have finished ({front.kept / len(front.members):.0%})."
    )


def members(front: ParetoFront, params: Sequence[str]) -> Section:
    used = {name for one in front.members for name in one.params}
    names = [name for name in params if name in used][:MOST_COLUMNS]
    has_lost_some = front.kept < len(front.members)
    header, rows = ["trial", *front.names], []
    if has_lost_some:
        header.append("if pruned")
    for name in names:
        # An objective, such as a size, may share its name with a parameter.
        header.append(f"{name} (parameter)" if name in front.names else name)
    for one in front.members:
        row = [one.trial, *(f"{value:.6g}" for value in one.values)]
        if has_lost_some:
            row.append("kept" if one.kept else "STOPPED")
        rows.append(row + [shorten(setting(one.params.get(name, "-")), 40) for name in names])
    text = "These are the finished trials that no other dominates."
    if len(front.names) > 2:
        text += " A trial on the front may look dominated in a picture of two objectives."
    return Section("The Pareto front", text, pd.DataFrame(rows, columns=header))


def stops_table(front: ParetoFront) -> pd.DataFrame:
    grounds = [*(f"{name} [90%]" for name in front.names), "behind", "chance", "threshold"]
    rows = [
        [name, step_of(stop), stop.reason, *(_grounds(stop) or ["-"] * len(grounds))]
        for name, stop in front.stops.items()
    ]
    return pd.DataFrame(rows, columns=["trial", "step", "reason", *grounds])


def _grounds(stop: Decision) -> list[str]:
    if not stop.objectives:
        return []
    cells = []
    for one in stop.objectives:
        low, high = one["interval"]
        digits = digits_for(one["bar"], low, high)
        cells.append(ranged(one["forecast"], (low, high), digits) if low < high else f"{low:.6g}")
    return [*cells, str(stop.bar_trial), *percents(stop.chance or 0.0, stop.threshold or 0.0)]
