"""Guesses about a study. Each may keep a trial running or add a sentence, and can do no more."""
