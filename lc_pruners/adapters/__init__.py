"""Optuna and Ray Tune. Adapters translate for the stopping engine, and decide nothing."""
