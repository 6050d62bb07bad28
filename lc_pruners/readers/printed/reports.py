"""Which of a series' numbers are reports: one for each evaluation, however often it is printed."""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import groupby, pairwise
from typing import Literal, NamedTuple

from lc_pruners.readers.printed.fields import Position
from lc_pruners.readers.printed.series import Mention, begins_pass, ends_pass
from lc_pruners.readers.resumed import kept_before_resuming

# A value that changes this many times a pass, or more, is a running mean.
RUNNING = 1.5
# It takes this many reports to know a series' form while the script still runs.
ENOUGH = 3


class Form(NamedTuple):
    """How a series is printed.

    Attributes:
        kind: A report is each line ("lines"), each value of the script's counters ("counted"),
            the last value of each pass over the data ("passes"), or each new value in a bar
            ("changes").
        copies: How many lines each report takes, as when every rank prints it.
    """

    kind: Literal["lines", "counted", "passes", "changes"]
    copies: int = 1


class Steps(NamedTuple):
    """The script's own count at each report, and what the script calls it."""

    name: str
    values: list[float]


def form_of(mentions: Sequence[Mention], is_bar: bool, ended: bool) -> Form:
    attempt = max(_attempts(mentions), key=len)
    n_passes = len(_passes(attempt))
    if is_bar:
        is_running = n_passes > 1 and len(_runs(attempt)) > RUNNING * n_passes
        return Form("passes" if is_running else "changes")
    if attempt[0].progress and not ends_pass(attempt[0]) and n_passes > 1:
        return Form("passes")
    places = [len(list(group)) for _, group in groupby(attempt, _place)]
    if len(places) > 1:
        return Form("counted", min(places[:-1]))
    runs = [len(run) for run in _runs(attempt)]
    if not ended:
        runs.pop()
    return Form("lines", math.gcd(*runs) if len(runs) > 1 else 1)


def is_settled(mentions: Sequence[Mention], is_bar: bool) -> bool:
    """Whether further lines are unlikely to change the form."""
    attempt = max(_attempts(mentions), key=len)
    if is_bar or attempt[0].progress:
        return len(_passes(attempt)) >= ENOUGH
    if attempt[0].position:
        return len({mention.position for mention in attempt}) >= ENOUGH
    return len(_runs(attempt)) >= ENOUGH


def reports_of(mentions: Sequence[Mention], form: Form, ended: bool) -> list[Mention]:
    """Until the script has ended, a report that may still change is held back."""
    reports: list[Mention] = []
    attempts = _attempts(mentions)
    for attempt in attempts:
        later = _reports(attempt, form, ended and attempt is attempts[-1])
        if reports and later:
            del reports[_kept(reports, later) :]
        reports += later
    return reports


def steps_of(reports: Sequence[Mention]) -> Steps | None:
    """Whole epochs if they tell the reports apart, and otherwise any counter that does."""
    positions = [report.latest_position or Position() for report in reports]
    epochs = _rising([position.epoch for position in positions])
    steps = _rising([position.step for position in positions])
    if epochs and (not steps or all(epoch % 1 == 0 for epoch in epochs)):
        return Steps("epoch", epochs)
    return Steps("step", steps) if steps else None


def _rising(counts: list[float | None]) -> list[float]:
    known = [count for count in counts if count is not None]
    if len(known) == len(counts) and all(a < b for a, b in pairwise(known)):
        return known
    return []


def _kept(earlier: list[Mention], later: list[Mention]) -> int:
    before, after = steps_of(earlier), steps_of(later)
    values = [report.value for report in earlier]
    if before and after and before.name == after.name:
        return kept_before_resuming(values, later[0].value, before.values, after.values[0])
    return kept_before_resuming(values, later[0].value)


def _reports(mentions: list[Mention], form: Form, ended: bool) -> list[Mention]:
    if form.kind == "changes":
        # A bar shows a value until the next one comes, so its counters are not the value's.
        return [run[0]._replace(latest_position=None) for run in _runs(mentions)]
    if form.kind == "passes":
        passes = _passes(mentions)
        if passes and not (ended or _is_last_of_pass(passes[-1][-1])):
            passes.pop()
        return [one[-1] for one in passes]
    if form.kind == "counted":
        return _one_for_each_place(mentions, form.copies, ended)
    reports = []
    for run in _runs(mentions):
        reports += run[:: form.copies]
    return _without_closing_line(reports)


def _is_last_of_pass(mention: Mention) -> bool:
    """A bar that another is drawn below also ends its line, but not its pass."""
    return ends_pass(mention) and not (mention.position and "%" in mention.line)


def _one_for_each_place(mentions: list[Mention], copies: int, ended: bool) -> list[Mention]:
    """The last line at each place, but no later one than the place before leads one to expect.

    So of several evaluations in an epoch the last counts, and a closing evaluation does not.
    """
    groups = _forward_groups(mentions)
    reports = []
    for group in groups:
        if group is groups[-1] and len(group) < copies and not ended:
            break
        reports.append(group[:copies][-1])
        copies = len(group)
    return reports


def _forward_groups(mentions: list[Mention]) -> list[list[Mention]]:
    """The lines of each place, without those that only look back at an earlier one.

    Counters that go back and then carry on from there belong to a new phase of training.
    """
    groups: list[list[Mention]] = []
    seen: dict[tuple[float, ...], float] = {}
    went_back: list[Mention] = []
    for mention in mentions:
        place = _place(mention)
        latest = _place(groups[-1][0]) if groups else ()
        if went_back and place == _place(went_back[0]):
            went_back.append(mention)
        elif went_back and _place(went_back[0]) < place <= latest:
            groups += [went_back, [mention]]
            went_back, seen = [], {}
        elif groups and place == latest:
            groups[-1].append(mention)
        elif place > latest or not groups:
            groups.append([mention])
            went_back = []
        elif seen.get(place) != mention.value:
            went_back = [mention]
        seen.setdefault(place, mention.value)
    return groups


def _without_closing_line(reports: list[Mention]) -> list[Mention]:
    """If each report has followed some training, one that follows none is a closing evaluation."""
    if len(reports) <= ENOUGH or reports[-1].latest_position != reports[-2].latest_position:
        return reports
    return reports[:-1] if steps_of(reports[:-1]) else reports


def _place(mention: Mention) -> tuple[float, ...]:
    counts = [count for count in mention.position or () if count is not None]
    if mention.progress:
        counts.append(mention.progress.done)
    return tuple(counts)


def _attempts(mentions: Sequence[Mention]) -> list[list[Mention]]:
    return [list(group) for _, group in groupby(mentions, lambda mention: mention.attempt)]


def _runs(mentions: Sequence[Mention]) -> list[list[Mention]]:
    """Neighbours with the same value. As text, NaN equals itself."""
    return [list(group) for _, group in groupby(mentions, lambda mention: str(mention.value))]


def _passes(mentions: Sequence[Mention]) -> list[list[Mention]]:
    passes: list[list[Mention]] = []
    for mention in mentions:
        if not passes or begins_pass(passes[-1][-1], mention):
            passes.append([])
        passes[-1].append(mention)
    return passes
