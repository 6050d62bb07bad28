"""Optuna's and Ray Tune's classes. They only translate."""
