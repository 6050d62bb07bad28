"""What to try next, from a model of the objective."""
