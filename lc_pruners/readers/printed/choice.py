"""Picks the one series that a metric means, or finds that there is none or several."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from lc_pruners.readers.printed.candidates import Candidate, candidates_of
from lc_pruners.readers.printed.metric import Metric
from lc_pruners.readers.printed.output import MOST_MENTIONS, PrintedOutput
from lc_pruners.readers.printed.reports import Form, Steps, is_settled, reports_of, steps_of
from lc_pruners.readers.printed.series import Key
from lc_pruners.readers.printed.words import TEST, TRAINING, VALIDATION, split_word, words_of


@dataclass(frozen=True)
class Choice:
    """A series that was picked in one run's output, by which it is known again in another's."""

    key: Key
    form: Form

    def to_stored(self) -> dict[str, Any]:
        return {"key": self.key._asdict(), "form": self.form._asdict()}

    @classmethod
    def from_stored(cls, stored: dict[str, Any]) -> Choice:
        parts = dict(stored["key"])
        for name in ("adjacent", "label", "neighbours"):
            parts[name] = tuple(parts[name])
        return cls(Key(**parts), Form(**stored["form"]))


@dataclass(frozen=True)
class PrintedCurve:
    """
    Attributes:
        first_line: The line that gave the first report.
        is_sure: Whether what the script has yet to print is unlikely to change the choice.
    """

    choice: Choice
    values: list[float]
    steps: Steps | None
    first_line: str
    last_rounding: float
    is_bar: bool
    is_sure: bool


class Unclear(ValueError):
    """The metric fits several series.

    Attributes:
        is_sure: Whether they are all well under way, so that waiting will not settle it.
    """

    def __init__(self, metric: Metric, rivals: list[Candidate]) -> None:
        super().__init__(f"{metric.text!r} fits {len(rivals)} series in the output")
        self.rivals = rivals
        self.is_sure = sum(_is_sure(metric, rival) for rival in rivals) > 1


def read_curve(
    output: PrintedOutput, ended: bool, known: Choice | None = None
) -> PrintedCurve | None:
    """The metric's reports so far, or None if it has none.

    Raises:
        Unclear: The metric fits several series, and none of them is the `known` one.
        ValueError: The series is too long.
    """
    metric = output.metric
    assert metric is not None
    candidates = candidates_of(output.series.values(), ended, known.key if known else None)
    found = _known_again(candidates, known) if known else None
    if found and known:
        return _curve(found, known.form, is_sure=True)
    if known:
        candidates = [one for one in candidates if one.key.split == known.key.split]
    rivals = rivals_for(metric, candidates, by_name=output.pattern is None)
    if len(rivals) > 1:
        raise Unclear(metric, rivals)
    if not rivals:
        return None
    [found] = rivals
    if known or output.pattern:
        return _curve(found, found.form, ended or is_settled(found.mentions, found.is_bar))
    return _curve(found, found.form, ended or _is_sure(metric, found))


def rivals_for(
    metric: Metric, candidates: Iterable[Candidate], by_name: bool = True
) -> list[Candidate]:
    """The series that fit the metric equally well, in the order in which they began."""
    fitting = [one for one in candidates if not by_name or metric.may_mean(one.key)]
    if metric.split != TEST and by_name:
        fitting = [one for one in fitting if not _is_test_score(one, fitting)]
    if not fitting:
        return []
    fitting = _prefer(fitting, lambda one: metric.is_whole_name(one.key))
    best_rank = _split_rank(metric, min(fitting, key=lambda one: _standing(metric, one, fitting)))
    fitting = [one for one in fitting if _split_rank(metric, one) == best_rank]

    rivals = _joined(_without_echoes(fitting))
    rivals = _prefer(rivals, lambda one: one.recurs)
    rivals = _prefer(rivals, lambda one: not one.is_secondary)
    rivals = _prefer(rivals, lambda one: not one.is_running)
    rivals = _prefer(rivals, lambda one: not one.key.under_heading)
    if _has_summary_of_batches(rivals):
        rivals = [one for one in rivals if not one.is_of_batches]
    rivals = _prefer(rivals, lambda one: metric.is_whole_phrase(one.key))
    if len({words_of(one.key.name) for one in rivals}) > 1 and metric.split:
        rivals = _prefer(rivals, lambda one: metric.is_spelled_as(one.key))
    rivals.sort(key=lambda one: one.first)
    if metric.number is not None:
        return rivals[metric.number - 1 : metric.number]
    return rivals


def _prefer(candidates: list[Candidate], test: Callable[[Candidate], bool]) -> list[Candidate]:
    return [candidate for candidate in candidates if test(candidate)] or candidates


def _has_summary_of_batches(rivals: list[Candidate]) -> bool:
    """Whether some are printed for each batch, and so more often than all the others."""
    of_batches = [len(one.mentions) for one in rivals if one.is_of_batches]
    others = [len(one.mentions) for one in rivals if not one.is_of_batches]
    return bool(of_batches and others) and min(of_batches) >= 2 * max(others)


def _is_test_score(candidate: Candidate, candidates: list[Candidate]) -> bool:
    """Scores on the test set stand in for validation if there is none, and they recur."""
    if candidate.key.split != TEST:
        return False
    others = [one for one in candidates if one.key.split != TEST and one.recurs]
    if any(other.key.split == VALIDATION for other in others):
        return True
    if others and all(other.last < candidate.first for other in others):
        return True
    return not candidate.recurs or (candidate.is_bar and candidate.form.kind == "changes")


def _split_rank(metric: Metric, candidate: Candidate) -> int:
    """Lower is better. "Val: loss" beats "loss", and so does "val_loss" once it recurs."""
    split = candidate.key.split
    if metric.split:
        return 0 if split == metric.split else 1
    if split == TRAINING:
        return 5
    if split is None:
        return 2
    is_in_name = bool(split_word(words_of(candidate.key.name)))
    if split == VALIDATION:
        if not is_in_name:
            return 0
        return 1 if candidate.recurs else 3
    return 4 if is_in_name else 1


def _standing(metric: Metric, candidate: Candidate, others: list[Candidate]) -> tuple[bool, int]:
    """A curve beats a number that is printed once, unless that is a true validation score."""
    key = candidate.key
    is_weak = not candidate.recurs and (key.split != VALIDATION or key.under_heading)
    if candidate.is_secondary and not is_weak:
        is_weak = any(candidate.echoes(other) for other in others if not other.is_secondary)
    return is_weak, _split_rank(metric, candidate)


def _without_echoes(candidates: list[Candidate]) -> list[Candidate]:
    """Without those that only repeat another's values, as "Saved, with loss 0.31" does."""
    kept: list[Candidate] = []
    for candidate in sorted(candidates, key=_fullest_first):
        alike = [other for other in kept if other.is_running == candidate.is_running]
        if not any(candidate.echoes(other) for other in alike):
            kept.append(candidate)
    return kept


def _fullest_first(candidate: Candidate) -> tuple[bool, int, int]:
    n_values = len({report.value for report in candidate.reports})
    return candidate.is_secondary, -n_values, candidate.first


def _joined(candidates: list[Candidate]) -> list[Candidate]:
    curves: list[Candidate] = []
    for candidate in candidates:
        for index, curve in enumerate(curves):
            both = curve.joined(candidate)
            if both:
                curves[index] = both
                break
        else:
            curves.append(candidate)
    return curves


def _known_again(candidates: list[Candidate], known: Choice) -> Candidate | None:
    found = next((one for one in candidates if one.key == known.key), None)
    if found is None:
        return None
    for other in candidates:
        is_variant = other.key != known.key and other.key.name == known.key.name
        if is_variant and other.key.tag == known.key.tag and not other.echoes(found):
            found = found.joined(other) or found
    return found


def _is_sure(metric: Metric, candidate: Candidate) -> bool:
    """Training losses come first, so one that may be such is not taken until the run has ended."""
    if candidate.is_secondary or not is_settled(candidate.mentions, candidate.is_bar):
        return False
    if metric.split:
        return candidate.key.split == metric.split
    return candidate.key.split == VALIDATION and _split_rank(metric, candidate) <= 1


def _curve(candidate: Candidate, form: Form, is_sure: bool) -> PrintedCurve | None:
    if candidate.too_long:
        if not is_sure:
            return None
        raise ValueError(
            f"{candidate.key.name or 'the metric'} is printed past the limit of "
            f"{MOST_MENTIONS:,} times"
        )
    reports = reports_of(candidate.mentions, form, candidate.ended)
    if not reports:
        return None
    return PrintedCurve(
        choice=Choice(candidate.key, form),
        values=[report.value for report in reports],
        steps=steps_of(reports),
        first_line=reports[0].line,
        last_rounding=reports[-1].rounding,
        is_bar=candidate.is_bar,
        is_sure=is_sure,
    )
