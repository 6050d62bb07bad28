"""The earlier learning-curve models that rollouts are compared with. None needs torch."""

from lc_pruners.predictors.baselines.last_value import LastValue
from lc_pruners.predictors.baselines.lcnet import LCNet
from lc_pruners.predictors.baselines.parametric import ParametricFit
from lc_pruners.predictors.baselines.static_forest import StaticForest

__all__ = ["LCNet", "LastValue", "ParametricFit", "StaticForest"]
