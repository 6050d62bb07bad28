"""Comparisons of pruners and predictors, and the baselines that they are compared with."""
