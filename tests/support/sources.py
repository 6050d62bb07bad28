"""Helpers for the tests of `read_curves`."""

import pytest

from lc_pruners import read_curves


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def read_untouched(folder, source, **options):
    """Read the source, and check that no file in the folder was changed, added or removed."""
    before = contents(folder)
    curves = read_curves(source, **options)
    assert contents(folder) == before
    return curves


def refusal(source, **options):
    """The message with which the source is refused, which must be one line."""
    with pytest.raises((ValueError, OSError)) as caught:
        read_curves(source, **options)
    (line,) = str(caught.value).splitlines()
    return line


def reports(curves):
    return [(curve.name, curve.steps.tolist(), curve.values.tolist()) for curve in curves]
