"""OptunaHub's entry for `lc_pruners.RolloutPruner`."""

from lc_pruners import RolloutPruner

__all__ = ["RolloutPruner"]
