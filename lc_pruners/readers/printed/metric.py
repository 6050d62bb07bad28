"""The name that a user gives, and which printed names it may mean."""

from __future__ import annotations

import re

from lc_pruners.readers.printed.series import Key
from lc_pruners.readers.printed.words import (
    DIGITS,
    SPLIT_HINTS,
    TRAINING,
    VALIDATION,
    quantity_words,
    split_of,
    split_word,
    words_of,
)


class Metric:
    """
    Attributes:
        number: The 2 of "loss#2", which picks the second of several series that fit.
        split: Which data the name asks for, if it says.
        quantity: Its other words.
        hint: Text that every line with this metric holds, in lower case.
        split_hints: One of these stands in that line too, or in its heading. Empty if none need.
    """

    def __init__(self, text: str) -> None:
        self.text = text
        numbered = re.fullmatch(r"(.+)#(\d+)", text)
        self.number = int(numbered[2]) if numbered else None
        self.words = words_of(numbered[1] if numbered else text)
        self.split_word = split_word(self.words)
        self.split = split_of(self.split_word)
        self.quantity = quantity_words(self.words)
        self.hint = self._hint()
        self.split_hints = SPLIT_HINTS.get(self.split or "", ())

    def _hint(self) -> str:
        # Earlier words may stand in a heading.
        telling = [word for word in self.words if word in self.quantity]
        if not telling:
            return ""
        return re.split(r"\d", telling[-1])[0].replace("accuracy", "acc")

    def as_read(self, split: str | None) -> str:
        """Its name, with the data of the series that was read, if the name leaves that open."""
        if split == VALIDATION and self.split is None:
            return f"validation {self.text}"
        return self.text

    def may_mean(self, key: Key) -> bool:
        return self._fits_split(key) and self._fits_name(key)

    def is_whole_name(self, key: Key) -> bool:
        return quantity_words(words_of(key.name)) == self.quantity

    def is_whole_phrase(self, key: Key) -> bool:
        """The name "val loss" is the whole of "Val loss", and a part of "EMA val loss"."""
        return quantity_words(key.adjacent) <= self.quantity

    def is_spelled_as(self, key: Key) -> bool:
        return words_of(key.name) == self.words

    def _fits_split(self, key: Key) -> bool:
        if self.split is None:
            return True
        if self.split_word.rstrip(DIGITS) != self.split_word:
            return key.split_word == self.split_word
        # Many trainers mark only what is not measured on the training data.
        return key.split == self.split or (self.split == TRAINING and key.split is None)

    def _fits_name(self, key: Key) -> bool:
        own = quantity_words(words_of(key.name))
        if not own:
            # As in "accuracy on validation set: 0.9", or CatBoost's "test: 0.3".
            return self.quantity <= set(key.label)
        if not self.quantity <= own.union(key.label, key.neighbours):
            return False
        # What stands before a slash is a heading, as in "rollout/ep_rew_mean".
        last_part = quantity_words(words_of(key.name.rpartition("/")[2]))
        return own <= self.quantity or (bool(last_part) and last_part <= self.quantity)
