"""Runs the `lc-pruners` command as a user would, and writes small tables for it."""

import json
from html.parser import HTMLParser

import pandas as pd
import pytest

from lc_pruners.cli import main


class Command:
    def __init__(self, capsys):
        self._capsys = capsys

    def _run(self, words):
        self._capsys.readouterr()
        status = main(list(map(str, words)))
        out, self.stderr = self._capsys.readouterr()
        return status, out

    def __call__(self, *words):
        status, out = self._run(words)
        assert status == 0, self.stderr
        return out

    def json(self, *words):
        return json.loads(self(*words, "--json"))

    def refusal(self, *words):
        """The one line with which the command fails."""
        status, out = self._run(words)
        assert (status, out, len(self.stderr.splitlines())) == (1, "", 1), self.stderr
        return self.stderr

    def usage_error(self, *words):
        with pytest.raises(SystemExit, match="2"):
            main(list(map(str, words)))
        return self._capsys.readouterr().err.splitlines()[-1]


@pytest.fixture
def cli(capsys):
    return Command(capsys)


def write_table(path, scripts, names=None, metric="value"):
    rows = [
        {"trial": name, "step": step, metric: value}
        | {f"params_{key}": param for key, param in script.params.items()}
        for name, script in zip(names or range(len(scripts)), scripts, strict=True)
        for step, value in script.reports()
    ]
    pd.DataFrame(rows).to_csv(path, index=False, na_rep="nan")
    return path


class Page(HTMLParser):
    """A report's elements, the addresses that they load, and its pieces of text."""

    def __init__(self, path):
        super().__init__()
        self.tags, self.addresses, self.texts = set(), [], []
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.addresses += [value for name, value in attrs if name in ("src", "href")]

    def handle_data(self, data):
        self.texts.append(data)
