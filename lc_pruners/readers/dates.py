"""Orders runs by their start times, however a spreadsheet has written them."""

from __future__ import annotations

import re
import warnings

import pandas as pd

DAY_AND_MONTH = re.compile(r"\s*(\d{1,2})[./-](\d{1,2})[./-](\d{4}|\d{2})\b(.*)")
ADVICE = "write dates like 2026-03-01 09:05"


def in_time_order(runs: list[int], starts: pd.Series) -> list[int]:
    """The runs by their entries in `starts`. A ValueError says why these give no one order."""
    if starts.isna().all():
        return runs
    if starts.isna().any():
        raise ValueError("it is blank for some")
    readings = [starts] if starts.dtype.kind in "iufM" else _readings(starts.astype(str))
    orders = [sorted(runs, key=times.to_dict().__getitem__) for times in readings]
    if orders[0] != orders[-1]:
        doubtful = starts[readings[0] != readings[-1]].iloc[0]
        raise ValueError(f"{doubtful!r} may have the day or the month first; {ADVICE}")
    return orders[0]


def _readings(texts: pd.Series) -> list[pd.Series]:
    """The times with months first, and with days first, where that reads every one of them."""
    if (counts := pd.to_numeric(texts.str.replace(",", "."), errors="coerce")).notna().all():
        return [counts]
    readings = [_parsed(texts.map(lambda t, m=month: _year_first(t, m))) for month in (1, 2)]
    if whole := [times for times in readings if times.notna().all()]:
        return whole
    unread = texts[min(readings, key=lambda times: times.isna().sum()).isna()].iloc[0]
    raise ValueError(f"{unread!r} is no date, or is written unlike the rest; {ADVICE}")


def _year_first(text: str, month: int) -> str | None:
    """`month` is 1 or 2: which of the leading numbers is the month."""
    if not (date := DAY_AND_MONTH.fullmatch(text)):
        return text
    year = date[3] if len(date[3]) == 4 else "20" + date[3]
    # The parser would swap a 13th month with the day.
    return f"{year}-{date[month]}-{date[3 - month]}{date[4]}" if int(date[month]) <= 12 else None


def _parsed(texts: pd.Series) -> pd.Series:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Of time zones that are named, like "CET".
        return pd.to_datetime(texts, format="mixed", errors="coerce", utc=True)
