"""The words in a printed name, and which part of the data they point to."""

from __future__ import annotations

import re
from collections.abc import Iterable
from functools import lru_cache

from lc_pruners.readers import metric_names

TRAINING, VALIDATION, TEST = "train", "val", "test"
SPLITS = {
    **dict.fromkeys(("train", "training", "trn", "learn"), TRAINING),
    **dict.fromkeys(metric_names.VALIDATION, VALIDATION),
    **dict.fromkeys(("validating", "validate", "evaluating", "evaluate"), VALIDATION),
    **dict.fromkeys(("vali", "holdout", "heldout"), VALIDATION),
    **dict.fromkeys(("test", "testing"), TEST),
}
# Every word for held-out data holds one of these.
SPLIT_HINTS = {VALIDATION: ("val", "dev", "holdout", "heldout"), TEST: ("test",)}
# They add nothing to a name, as in "accuracy on the validation set".
FILLERS = frozenset({"on", "the", "of", "set", "data", "dataset", "split", "s"})
DIGITS = "0123456789"


@lru_cache(maxsize=4096)
def words_of(name: str) -> tuple[str, ...]:
    """In lower case, without punctuation. A number belongs to the word before it.

    >>> words_of("valid_1's Top-5 Acc")
    ('valid1', 's', 'top5', 'accuracy')
    """
    text = re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", name).casefold()
    text = re.sub(r"^(valid|val|eval|train|test)(?=loss|acc)", r"\1 ", text)
    text = re.sub(r"[\W_]+(?=\d)", "", text)
    words = re.findall(r"[^\W_]+", text)
    return tuple(re.sub(r"^acc(?=\d*$)", "accuracy", word) for word in words)


def split_of(word: str) -> str | None:
    """Boosting libraries number their sets, as in "valid_1"."""
    return SPLITS.get(word.rstrip(DIGITS))


def split_word(words: Iterable[str]) -> str:
    """The last of these words that names a split, or "" if none does."""
    found = ""
    for word in words:
        if split_of(word):
            found = word
    return found


def quantity_words(words: Iterable[str]) -> frozenset[str]:
    """Those that say what is measured, and not on which data."""
    return frozenset(word for word in words if not split_of(word) and word not in FILLERS)
