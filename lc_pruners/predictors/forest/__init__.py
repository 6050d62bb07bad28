"""Rollouts from a random forest."""

from lc_pruners.predictors.forest.predictor import ForestPredictor

__all__ = ["ForestPredictor"]
