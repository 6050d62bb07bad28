"""Numbers and decisions as a reader wants them."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import pandas as pd
from tqdm import tqdm

from lc_pruners.decision import Decision, digits_for, percents
from lc_pruners.plot import shorten

# Steps shorter than this many seconds may take less time than a database takes to record them.
QUICK_STEP = 0.1
# More parameters than this make a table that nobody reads across.
MOST_COLUMNS = 12
MOST_CLOSEST = 5
STOP_COLUMNS = ["trial", "step", "reason", "forecast [90%]", "bar (trial)", "chance", "threshold"]
STOPS_KEY = (
    "unlikely: the chance of beating the bar is under the threshold. "
    "diverged: three non-finite reports."
)


def stops_table(stops: Iterable[tuple[str, Decision]]) -> pd.DataFrame:
    rows = [[name, step_of(stop), stop.reason, *_grounds(stop)] for name, stop in stops]
    return pd.DataFrame(rows, columns=STOP_COLUMNS)


def step_of(stop: Decision) -> str:
    return "-" if stop.step is None else f"{stop.step:.12g}"


def stop_at(stop: Decision, place: str | None) -> str:
    """A study of `tune` counts reports, and the user knows the script's own `place`."""
    if place is None:
        return str(stop)
    of_all = f" of {stop.horizon:.0f}" if stop.horizon else ""
    where = f"Stopped at {place} (report {step_of(stop)}{of_all})"
    return str(replace(stop, step=None, horizon=None)).replace("Stopped", where, 1)


def _grounds(stop: Decision) -> list[str]:
    if stop.bar is None or stop.interval is None or stop.chance is None or stop.threshold is None:
        return ["-"] * 4
    digits = digits_for(stop.bar, *stop.interval)
    return [
        ranged(stop.forecast, stop.interval, digits),
        f"{stop.bar:.{digits}g} ({stop.bar_trial})",
        *percents(stop.chance, stop.threshold),
    ]


def ranged(middle: float | None, interval: tuple[float, float], digits: int) -> str:
    return f"{middle:.{digits}g} [{interval[0]:.{digits}g}, {interval[1]:.{digits}g}]"


def duration(seconds: float) -> str:
    if seconds >= 3600:
        return f"{seconds / 3600:,.1f} hours"
    return f"{seconds / 60:.1f} minutes" if seconds >= 60 else f"{seconds:.3g} seconds"


def rough_duration(seconds: float) -> str:
    if seconds < 90:
        return counted(max(1, round(seconds)), "second")
    if seconds < 90 * 60:
        return counted(round(seconds / 60), "minute")
    return counted(seconds / 3600, "hour")


def file_size(n_bytes: int) -> str:
    return f"{n_bytes}B" if n_bytes < 1000 else tqdm.format_sizeof(n_bytes, "B")


def quick_steps(seconds: float) -> list[str]:
    """A warning, if a report comes this often."""
    if seconds >= QUICK_STEP:
        return []
    return [
        f"A step here takes only {1000 * seconds:.2g} ms, and a database such as SQLite takes "
        "milliseconds for each report and decision. With one, pruning may save no time."
    ]


def counted(count: float, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{amount(count)} {noun}s"


def amount(steps: float) -> str:
    return f"{steps:,.0f}" if abs(steps) >= 10 else f"{steps:.2g}"


def rough(number: float) -> str:
    """Three digits, and no exponent for thousands."""
    return f"{float(f'{number:.3g}'):,g}"


def chance(share: float) -> str:
    if share < 0.001:
        return "under 0.1%"
    if share > 0.995:
        return "over 99%"
    return f"{share:.1%}" if share < 0.0995 else f"{share:.0%}"


def settings(params: Mapping[str, Any]) -> str:
    return ", ".join(shorten(f"{k}={setting(value, 6)}", 200) for k, value in params.items())


def setting(value: Any, digits: int = 4) -> str:
    return f"{value:.{digits}g}" if isinstance(value, float) else str(value)
