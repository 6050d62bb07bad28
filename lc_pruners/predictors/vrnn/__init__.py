"""Rollouts from an LSTM with variational dropout."""

from lc_pruners.predictors.vrnn.predictor import VRNNPredictor

__all__ = ["VRNNPredictor"]
