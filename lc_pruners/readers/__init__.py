"""Saved studies and logs, as curves. No reader writes to its source, or unpickles anything."""
