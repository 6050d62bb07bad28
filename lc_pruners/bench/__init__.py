"""Replays recorded curves under different pruners, and measures what comes of it."""
