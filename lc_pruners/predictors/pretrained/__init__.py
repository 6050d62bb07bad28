"""The default predictor: a small network, trained on simulated studies, that reads a real one."""

from lc_pruners.predictors.pretrained.predictor import PretrainedPredictor

__all__ = ["PretrainedPredictor"]
