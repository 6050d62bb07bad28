"""Curves of earlier studies, moved onto the scale and the steps of this one."""

from lc_pruners.predictors.transfer.borrowing import OLD_RUN, with_history

__all__ = ["OLD_RUN", "with_history"]
