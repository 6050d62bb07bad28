"""The numbers that are printed under one name, in lines of one wording."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

from lc_pruners.readers.printed.fields import Position, Progress
from lc_pruners.readers.printed.words import split_of

# Of each later pass of a bar this many values are kept, and the last.
KEPT_IN_A_PASS = 20


class Key(NamedTuple):
    """What the lines of one series have in common. See `Field` for most of it.

    Attributes:
        under_heading: Whether the split comes from an earlier line, such as "Validation:".
        in_bar: Whether its lines show a progress bar.
        tag: Set only if lines with several tags take turns, as those of classes or ranks do.
    """

    name: str
    split_word: str = ""
    under_heading: bool = False
    adjacent: tuple[str, ...] = ()
    label: tuple[str, ...] = ()
    neighbours: tuple[str, ...] = ()
    in_bar: bool = False
    tag: str | None = None

    @property
    def split(self) -> str | None:
        return split_of(self.split_word)


class Mention(NamedTuple):
    """One printing of a number.

    Attributes:
        order: Its place among all the numbers in the output.
        attempt: How many times the script had been started again by then.
        position: The counters on its own line.
        latest_position: The latest counters on that line or an earlier one.
    """

    order: int
    attempt: int
    value: float
    rounding: float
    position: Position | None
    latest_position: Position | None
    progress: Progress | None
    redrawn: bool
    tag: str
    rank: int | None
    line: str


@dataclass(eq=False)
class Series:
    """Attributes:
    is_bar: Whether any of its lines was redrawn.
    too_long: Whether it was given up, to keep memory bounded.
    """

    key: Key
    mentions: list[Mention] = field(default_factory=list)
    is_bar: bool = False
    too_long: bool = False
    _passes: int = 0
    _in_pass: int = 0

    def add(self, mention: Mention) -> None:
        if self.too_long:
            return
        self.is_bar = self.is_bar or mention.redrawn
        if _is_reset(mention) and self._is_left_over(mention):
            return
        if not self.mentions or begins_pass(self.mentions[-1], mention):
            self._passes += 1
            self._in_pass = 0
        elif self._is_superseded(self.mentions[-1], mention):
            self.mentions.pop()
        self.mentions.append(mention)
        self._in_pass += 1

    def give_up(self) -> None:
        self.too_long = True
        del self.mentions[KEPT_IN_A_PASS:]

    def _is_left_over(self, mention: Mention) -> bool:
        """A bar at 0 shows the last pass's values, or those of a check before training."""
        if self.mentions:
            return self.mentions[-1].value == mention.value
        return mention.position is not None and mention.position.epoch == 0

    def _is_superseded(self, last: Mention, mention: Mention) -> bool:
        if self.is_bar and last.value == mention.value:
            return True
        in_a_pass = self.is_bar or (last.progress is not None and last.tag == mention.tag)
        return in_a_pass and self._passes > 1 and self._in_pass > KEPT_IN_A_PASS


def begins_pass(last: Mention, mention: Mention) -> bool:
    """Whether this is the first line of another pass over the data."""
    if last.attempt != mention.attempt:
        return True
    if last.position and mention.position:
        if last.position.epoch is not None:
            return last.position.epoch != mention.position.epoch
        if last.position != mention.position:
            return not _goes_on(last, mention)
    if last.progress is None or mention.progress is None:
        return False
    if mention.progress.done < last.progress.done:
        return True
    return ends_pass(last) and last.value != mention.value


def ends_pass(mention: Mention) -> bool:
    if mention.progress is None or mention.redrawn:
        return False
    return mention.progress.done >= mention.progress.total


def _is_reset(mention: Mention) -> bool:
    return mention.redrawn and mention.progress is not None and mention.progress.done == 0


def _goes_on(last: Mention, mention: Mention) -> bool:
    if last.progress is None or mention.progress is None:
        return False
    return mention.progress.done > last.progress.done
