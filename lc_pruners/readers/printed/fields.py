"""The named numbers in one printed line, with the words around them."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from typing import NamedTuple

from lc_pruners.readers.printed.words import DIGITS, split_of, split_word, words_of

NUMBER = (
    r"[-+]?(?:[1-9]\d{0,2}(?:,\d{3})+(?!\d)(?:\.\d+)?"  # 1,234.56
    r"|\d+,\d+(?![\d.,])"  # 0,31
    r"|(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?"
    r"|nan\b|inf(?:inity)?\b)"
)
EPOCH = r"(?:current_|train[/_])?(?:epoch|ep)"
STEP = (
    r"(?:trainer/|train[/_]|time/)?(?:global|num|total)?_?"
    r"(?:(?:time)?steps?|iter(?:ations?|s)?|itr|updates?|episodes?|round|generation)"
)
# What holds numbers, and yet no result: the names of checkpoints, dates, times, rates and bars.
NOISE = re.compile(
    r"(?<![^\s,;])[^\s=,;]*=[^\s,;]*\.[a-z]\w+\b(?![(=:.])[^\s,;]*"
    r"|(?<![\w.])\d{2,4}[-/]\d\d[-/]\d\d(?:\d\d)?T?"
    r"|(?<![\w.])(?:\d\d/\d\d (?=\d\d:\d\d:))?\d+:\d\d(?::\d\d(?:[.,]\d+)?)?(?![\d.])"
    r"|(?<![\w.])[\d.?]+ ?(?:\w*/s|[mu]?s/\w+)\b"
    r"|(?<![\w.])\d+%\|[^|]*\|(?= *\d+/)",
    re.IGNORECASE,
)
TOKEN = re.compile(
    rf"""
    (?:(?P<epoch>{EPOCH})|(?P<step>{STEP}))(?:\((?P<phase>\w+)\))?
        ["']?[\s:=\#_]*["'\[(]?\s*(?P<count>\d{{1,3}}(?:,\d{{3}})+|\d+(?:\.\d+)?)(?![\d.]*m?s\b)
        (?:\s*(?:/|of)\s*[\d,]*\d)?
    | (?:batch[\s:=\[]*)?(?P<done>\d+)\s?/\s*(?P<all>\d+)(?![\d.])
    | (?P<name>[^\W\d][\w@./%-]*(?:\ ?\((?:%|[^\W\d][\w\ ]{{0,11}})\))?)
        (?:["']?\s*(?:=>|[:=\uff1a])\s*["']?(?:[\w.]+\()?(?:\[(?!\s*\d+\s?/))?
            |\s+(?:(?:is|was|of|-)\s+)?)
        (?P<value>{NUMBER})(?!\d|[.:]\d)
        (?:\s?/\s?(?P<whole>\d[\d.]*))?%?
        (?:\s*\(\s*(?P<second>\d+(?:\.\d*)?(?:e[-+]?\d+)?)(?P<percent>%)?\))?
        (?:(?:\ ?[(\[]|\ on\ (?:the\ )?)(?P<after>(?:train|val|eval|dev|test)[a-z]*)\b(?![_/:=]))?
    | (?P<word>[^\W\d][\w@./'-]*)
    | \d[\w./%]*
    """,
    re.IGNORECASE | re.VERBOSE,
)
# LightGBM's "[3]" and CatBoost's "3:".
BARE_COUNTER = re.compile(r"\s*(?:\[(\d+)\]|(\d+):)\s")
RANK = re.compile(r"(?:rank|\[default|\bgpu|\bpid|\bprocess|\bworker)\W{0,3}(\d+)\b(?!\.\d)", re.I)
# A number after one of these is part of a sentence, as in "improved from 0.5 to 0.4".
PREPOSITIONS = frozenset(
    {"to", "from", "at", "in", "of", "for", "with", "by", "and", "the", "on", "is", "after", "than"}
)
# They change from line to line, and say nothing about what the line is.
PASSING_WORDS = frozenset(
    {
        *("mon", "tue", "wed", "thu", "fri", "sat", "sun", "am", "pm", "jan", "feb", "mar", "apr"),
        *("may", "jun", "jul", "aug", "sep", "oct", "nov", "dec", "info", "debug", "warning"),
    }
)


class Position(NamedTuple):
    """How far training has come, by the script's own counters."""

    epoch: float | None = None
    step: float | None = None


class Progress(NamedTuple):
    """How far one pass over some data has come, as in "[10/50]"."""

    done: int
    total: int


@dataclass(frozen=True)
class Field:
    """A named number.

    Attributes:
        rounding: How far the true value may be from the printed one.
        split_word: The word that says on which data it was measured, such as "valid1", or "".
        adjacent: The words right before its name, such as "best" or "average".
        label: All words before it that are not the names of other numbers.
        neighbours: The names of the numbers before it.
        tag: The whole numbers before it, such as the 3 of "class 3".
    """

    name: str
    value: float
    rounding: float
    split_word: str = ""
    adjacent: tuple[str, ...] = ()
    label: tuple[str, ...] = ()
    neighbours: tuple[str, ...] = ()
    tag: str = ""


@dataclass
class ParsedLine:
    fields: list[Field] = field(default_factory=list)
    words: list[str] = field(default_factory=list)
    position: Position | None = None
    progress: Progress | None = None
    rank: int | None = None


def parse_number(text: str) -> tuple[float, float]:
    """A printed number, and half of its last digit.

    >>> parse_number("1,234.5")
    (1234.5, 0.05)
    """
    if re.match(r"[-+]?[1-9]\d{0,2}(,\d{3})+(?!\d)", text):
        text = text.replace(",", "")
    text = text.replace(",", ".").lower()
    digits, _, exponent = text.partition("e")
    power = int(exponent[:5] or 0) - len(digits.partition(".")[2])
    return float(text), 0.5 * 10.0 ** max(-300, min(power, 300))


def parse_line(text: str) -> ParsedLine:
    """
    >>> line = parse_line("Epoch 3 | Train loss 0.2 acc 0.9 | Val loss 0.4 acc 0.8")
    >>> [(one.split_word, one.name, one.value) for one in line.fields[2:]]
    [('val', 'loss', 0.4), ('val', 'acc', 0.8)]
    """
    return _Parser(text).parse()


class _Parser:
    """Reads a line from left to right. A word such as "Val" holds until the next of its kind."""

    def __init__(self, text: str) -> None:
        self._text = NOISE.sub(" | ", text.replace("\N{MINUS SIGN}", "-"))
        self._line = ParsedLine()
        self._split_word = ""
        self._adjacent: list[str] = []
        self._neighbours: list[str] = []
        self._tags: list[str] = []

    def parse(self) -> ParsedLine:
        line, end = self._line, 0
        for token in TOKEN.finditer(self._text):
            if self._text[end : token.start()] != " ":
                self._adjacent = []
            end = token.end()
            if token["word"]:
                self._add_word(token["word"])
                continue
            if token["count"]:
                self._add_counter(token)
            elif token["done"]:
                line.progress = Progress(int(token["done"][:18]), int(token["all"][:18]))
            elif token["name"]:
                self._add_field(token)
            self._adjacent = []
        bare = BARE_COUNTER.match(self._text)
        if bare and line.position is None:
            line.position = Position(step=float(bare[1] or bare[2]))
        rank = RANK.search(self._text)
        if rank:
            line.rank = int(rank[1][:18])
        return line

    def _add_word(self, text: str) -> None:
        # The names of modules and files, such as "train.py", say nothing about the data.
        is_path = "." in text.rstrip(".")
        for word in words_of(text):
            stem = word.rstrip(DIGITS)
            if stem in PASSING_WORDS:
                continue
            if split_of(word) and not is_path:
                self._split_word = word
            elif stem != word and stem != "top":
                self._tags.append(word)
                word = stem
            self._line.words.append(word)
            self._adjacent.append(word)

    def _add_counter(self, token: re.Match[str]) -> None:
        if "best" in self._adjacent and self._line.fields:
            return
        if token["phase"]:
            self._add_word(token["phase"])
        count, _ = parse_number(token["count"])
        position = self._line.position or Position()
        if token["epoch"] and position.epoch is None:
            position = position._replace(epoch=count)
        elif token["step"] and position.step is None:
            position = position._replace(step=count)
        self._line.position = position
        self._neighbours.extend(words_of(token["epoch"] or token["step"]))

    def _add_field(self, token: re.Match[str]) -> None:
        name = token["name"]
        words = words_of(name)
        if name.lower() in PREPOSITIONS or not words:
            return
        if len(words) == 1 and split_of(words[0]):
            self._split_word = words[0]
        number = self._number(token)
        if number is not None:
            self._line.fields.append(self._field(token, *number))
        self._neighbours.extend(words)
        if token["value"].isdigit() and not token["whole"] and words != ("batch",):
            self._tags.append(token["value"])

    def _number(self, token: re.Match[str]) -> tuple[float, float] | None:
        if token["whole"]:
            return self._ratio(token)
        # During a pass, meters print the latest batch's value and then the mean so far.
        if token["second"] and not token["percent"] and self._line.progress:
            return parse_number(token["second"])
        return parse_number(token["value"])

    def _ratio(self, token: re.Match[str]) -> tuple[float, float] | None:
        """As in "9812/10000 (98%)". Other pairs are progress, or two numbers in one."""
        if not (token["value"].isdigit() and token["whole"].isdigit()):
            return None
        done, total = int(token["value"][:18]), int(token["whole"][:18])
        if token["percent"] and total:
            return 100 * done / total, 50 / total
        if not self._line.fields:
            self._line.progress = Progress(done, total)
        return None

    def _field(self, token: re.Match[str], value: float, rounding: float) -> Field:
        own = split_word(words_of(token["name"])) or split_word(words_of(token["after"] or ""))
        return Field(
            token["name"],
            value,
            rounding,
            own or self._split_word,
            tuple(self._adjacent),
            tuple(self._line.words[-30:]),
            tuple(self._neighbours[-30:]),
            " ".join(self._tags[-5:]),
        )
