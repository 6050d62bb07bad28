"""Keeps tokens and passwords off a page, which is made to be sent to others."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Sequence

HIDDEN = "HIDDEN"
# Whole words, so that `tokenizer` and `max_tokens` are none.
SECRET_WORDS = re.compile(
    r"\w*token|(api|access|secret|private)?key|\w*secrets?|\w*passw(or)?d|pass(phrase)?|pwd|pw|pat"
    r"|auth(orization)?|bearer|credentials?|creds|cookie|webhook|dsn"
)
# How the tokens of well-known services begin, a UUID, and a URL with a login or a query.
SECRET_FORMS = re.compile(
    r"\b(hf_|gh[pousr]_|github_pat_|glpat-|sk-|xox[a-z]-|AKIA|ASIA|AIza|eyJ)[\w-]{12}"
    r"|[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-|://\S*[@?]|\w:[^\s/]+@"
)
# A run of letters and digits looks random if it is this long and its pieces are short, or if it
# is longer than any name.
RANDOM_LENGTH, WORD_LENGTH, LONGEST_NAME = 16, 4, 32
PIECE = re.compile(r"[A-Z]?[a-z]+|[A-Z]+|\d+")
NUMBER = re.compile(r"[-+]?(\d{1,12}(\.\d*)?|\.\d+)([eE][-+]?\d+)?")
# Shorter values, such as `true` or a token's id, are no secret under any name.
SHORTEST_SECRET = 6
FLAG = re.compile(r"--?[^\W\d][\w.-]*")
ASSIGNMENT = re.compile(r"([-+~]*[^\W\d][\w./@-]*)=(.*)", re.DOTALL)
# A program, a subcommand, a script or a module.
PLAIN_WORD = re.compile(r"[a-z_./]+(3(\.\d+)?)?|[\w./-]+\.(py|sh|ya?ml|json|toml)|\W+")


def is_secret(name: str, value: object) -> bool:
    """Whether the name, the form or the environment suggests it.

    >>> is_secret("hub_token", "abcdefgh"), is_secret("tokenizer", "bert-base-uncased")
    (True, False)
    """
    text = str(value)
    if len(text) < SHORTEST_SECRET or isinstance(value, float):
        return False
    if _has_secret_word(name) or _holds_secret_variable(text):
        return True
    if NUMBER.fullmatch(text) or os.path.exists(text):
        return False
    return _has_secret_word(text) or bool(SECRET_FORMS.search(text)) or _looks_random(text)


def without_secrets(words: Sequence[str]) -> list[str]:
    """A command in which each value that may be a secret is replaced.

    >>> without_secrets(["python", "train.py", "--api-key", "abcdefgh", "--lr=0.1"])
    ['python', 'train.py', '--api-key', 'HIDDEN', '--lr=0.1']
    """
    shown, flag = [], ""
    for word in words:
        shown.append(_shown(word, flag))
        flag = word if FLAG.fullmatch(word) else ""
    return shown


def _shown(word: str, flag: str) -> str:
    """`flag` is the word before, if that may name this one."""
    if flag == "-c" and " " in word:
        return _shown_script(word)
    if word.startswith("--") and FLAG.fullmatch(word):
        return HIDDEN if _looks_random(word) else word
    if _has_secret_word(flag) and is_secret(flag, word):
        return HIDDEN
    assignment = ASSIGNMENT.fullmatch(word)
    if assignment and not _looks_random(assignment[1]):
        name, value = assignment.groups()
        return f"{name}={HIDDEN}" if is_secret(name, value) else word
    if is_secret(flag, word):
        return HIDDEN
    if len(flag.lstrip("-")) > 1 or _is_plain(word, flag):
        return word
    return HIDDEN


def _is_plain(word: str, flag: str) -> bool:
    """No name says what such a word is, so it must be seen to be harmless."""
    if len(word) < SHORTEST_SECRET or NUMBER.fullmatch(word) or os.path.exists(word):
        return True
    if flag in ("", "-m", "-u"):
        return bool(PLAIN_WORD.fullmatch(word))
    return False


def _shown_script(script: str) -> str:
    """As `sh -c` takes it."""
    try:
        words = shlex.split(script)
    except ValueError:
        return HIDDEN
    shown = without_secrets(words)
    return script if shown == words else " ".join(shown)


def _has_secret_word(text: str) -> bool:
    return any(SECRET_WORDS.fullmatch(piece.lower()) for piece in PIECE.findall(text))


def _holds_secret_variable(text: str) -> bool:
    for name, value in os.environ.items():
        is_there = len(value) >= SHORTEST_SECRET and value in text
        if is_there and _has_secret_word(name) and not os.path.exists(value):
            return True
    return False


def _looks_random(text: str) -> bool:
    # The decimals of a number are no token.
    for run in re.findall(r"[A-Za-z0-9]+", re.sub(r"\.\d+\b", ".", text)):
        if len(run) >= LONGEST_NAME:
            return True
        if len(run) >= RANDOM_LENGTH and len(run) < WORD_LENGTH * len(PIECE.findall(run)):
            return True
    return False
