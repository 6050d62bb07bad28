"""Plays recorded runs back through real Optuna studies, under our pruner and others."""
