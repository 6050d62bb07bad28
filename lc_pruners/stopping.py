"""The paths by which pickles of version 0.1 name two classes that have since moved."""

import sys

from lc_pruners.decision import Decision
from lc_pruners.study.settings import Settings

__all__ = ["Decision", "Settings"]
sys.modules[f"{__name__}.decision"] = sys.modules[f"{__name__}.settings"] = sys.modules[__name__]
