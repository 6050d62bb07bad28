"""Series as possible curves: taken apart where they hold several, and joined where they are one."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from lc_pruners.readers.printed.fields import Position
from lc_pruners.readers.printed.reports import Form, form_of, reports_of
from lc_pruners.readers.printed.series import Key, Mention, Series, ends_pass
from lc_pruners.readers.printed.words import TEST, VALIDATION

# A line with one of these words tells of a report that was made elsewhere.
SUMMARY_WORDS = frozenset(
    {"best", "min", "max", "lowest", "highest", "saved", "saving", "checkpoint", "improved"}
)
BATCH_WORDS = frozenset({"batch", "step", "iter"})
# Printed numbers may have been rounded twice.
SLACK = 1.12


@dataclass(eq=False)
class Candidate:
    key: Key
    mentions: list[Mention]
    is_bar: bool
    too_long: bool
    ended: bool

    @cached_property
    def form(self) -> Form:
        return form_of(self.mentions, self.is_bar, self.ended)

    @cached_property
    def reports(self) -> list[Mention]:
        """With the latest, even if that may still change."""
        return reports_of(self.mentions, self.form, ended=True) or self.mentions[-1:]

    @property
    def recurs(self) -> bool:
        return len(self.reports) > 1

    @property
    def is_running(self) -> bool:
        """Whether its values are picked out of a display of progress."""
        if self.is_bar or self.form.kind == "passes":
            return True
        first = self.mentions[0]
        return self.form.kind == "lines" and first.progress is not None and not ends_pass(first)

    @property
    def is_of_batches(self) -> bool:
        """Whether it may be single batches of an evaluation, as in "val step 3 loss 0.4"."""
        is_held_out = self.key.split in (VALIDATION, TEST)
        return is_held_out and not BATCH_WORDS.isdisjoint(self.key.neighbours)

    @property
    def is_secondary(self) -> bool:
        """Whether it is worded as a summary, or printed by a rank other than the first."""
        is_other_rank = self.key.tag is not None and bool(self.mentions[0].rank)
        return is_other_rank or not SUMMARY_WORDS.isdisjoint(self.key.label)

    @property
    def first(self) -> int:
        return self.mentions[0].order

    @property
    def last(self) -> int:
        return self.mentions[-1].order

    def echoes(self, other: Candidate) -> bool:
        """Whether the other has all of these values, as far as they are printed."""
        return all(other.has_value(mention) for mention in self.reports)

    def has_value(self, mention: Mention) -> bool:
        if mention.value != mention.value:
            return len(self._by_value) < len(self.mentions)
        index = bisect_left(self._by_value, mention.value, key=lambda own: own.value)
        return any(agree(mention, own) for own in self._by_value[max(0, index - 1) : index + 1])

    @cached_property
    def _by_value(self) -> list[Mention]:
        numbers = [mention for mention in self.mentions if mention.value == mention.value]
        return sorted(numbers, key=lambda mention: mention.value)

    def joined(self, other: Candidate) -> Candidate | None:
        """Both as one curve, if the other's lines take the place of some of these."""
        if self.is_running or other.is_running or self.key.split_word != other.key.split_word:
            return None
        if not (self._is_filled_by(other) or self._is_one_phase_beside(other)):
            return None
        mentions = sorted(self.mentions + other.mentions)
        return Candidate(self.key, mentions, False, self.too_long or other.too_long, self.ended)

    def _is_filled_by(self, other: Candidate) -> bool:
        """Whether they count in the same way, and never report at the same count."""
        places = [_places(self.mentions), _places(other.mentions)]
        if not all(places) or not places[0].isdisjoint(places[1]):
            return False
        one, another = self.mentions[0], other.mentions[0]
        return _counters(one.position) == _counters(another.position)

    def _is_one_phase_beside(self, other: Candidate) -> bool:
        if other.is_secondary or not (self.recurs and other.recurs):
            return False
        if _counters(self.mentions[0].position) != _counters(other.mentions[0].position):
            return False
        return self.last < other.first or other.last < self.first


def agree(one: Mention, other: Mention) -> bool:
    rounding = max(one.rounding, other.rounding)
    return one.value == other.value or abs(one.value - other.value) <= SLACK * rounding


def candidates_of(
    all_series: Iterable[Series], ended: bool, known: Key | None = None
) -> list[Candidate]:
    """In the order in which they began. `known` is the key of a series from an earlier run."""
    by_key = {series.key: series for series in all_series if series.mentions}
    found = []
    for series in by_key.values():
        if series.key.under_heading and _is_stray(series, by_key.get(_unheaded(series.key))):
            continue
        mentions = _strays(by_key, series) + series.mentions
        groups = {series.key: mentions} if series.is_bar else _by_tag(series.key, mentions, known)
        for key, own in groups.items():
            found.append(Candidate(key, own, series.is_bar, series.too_long, ended))
    return sorted(found, key=lambda candidate: candidate.first)


def _unheaded(key: Key) -> Key:
    return key._replace(split_word="", under_heading=False)


def _is_stray(headed: Series, plain: Series | None) -> bool:
    """Whether it is only the first line of a series, after "Loading validation data" or such."""
    if plain is None or len(headed.mentions) > 1:
        return False
    return headed.mentions[0].order < plain.mentions[0].order


def _strays(by_key: dict[Key, Series], plain: Series) -> list[Mention]:
    for key, series in by_key.items():
        if key.under_heading and _unheaded(key) == plain.key and _is_stray(series, plain):
            return series.mentions
    return []


def _by_tag(key: Key, mentions: list[Mention], known: Key | None) -> dict[Key, list[Mention]]:
    tags = [_tag(mention) for mention in mentions]
    is_known = known is not None and known.tag in tags and known._replace(tag=None) == key
    ranks = {mention.rank for mention in mentions} - {None}
    if not (is_known or _take_turns(tags) or (0 in ranks and len(ranks) > 1)):
        return {key: mentions}
    groups: dict[Key, list[Mention]] = {}
    for tag, mention in zip(tags, mentions, strict=True):
        groups.setdefault(key._replace(tag=tag), []).append(mention)
    return groups


def _tag(mention: Mention) -> str:
    return mention.tag if mention.rank is None else f"rank {mention.rank}"


def _take_turns(tags: list[str]) -> bool:
    """Whether each comes once in every round, as the classes do in a list of their accuracies."""
    size = len(set(tags))
    if size < 2 or len(tags) < 2 * size:
        return False
    starts = range(0, len(tags) - size + 1, size)
    return all(len(set(tags[start : start + size])) == size for start in starts)


def _places(mentions: list[Mention]) -> set[Position | None]:
    """Empty unless every line has one."""
    places = {mention.latest_position for mention in mentions}
    return set() if None in places else places


def _counters(position: Position | None) -> tuple[bool, ...]:
    return tuple(count is not None for count in position or ())
