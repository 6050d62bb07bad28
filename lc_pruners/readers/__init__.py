"""Saved studies and logs, as curves. No reader writes to its source, or unpickles anything."""

from lc_pruners.readers.sources import read_curves

__all__ = ["read_curves"]
