"""OptunaHub's entry for `lc_pruners.RolloutSampler`."""

from lc_pruners import RolloutSampler

__all__ = ["RolloutSampler"]
