"""The earlier learning-curve models that rollouts are compared with. None needs torch."""

from lc_pruners.bench.baselines.last_value import LastValue
from lc_pruners.bench.baselines.lcnet import LCNet
from lc_pruners.bench.baselines.parametric import ParametricFit
from lc_pruners.bench.baselines.static_forest import StaticForest

__all__ = ["LCNet", "LastValue", "ParametricFit", "StaticForest"]
