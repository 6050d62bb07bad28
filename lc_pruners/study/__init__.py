"""The facts of one study, and the forecast of any trial in it."""
