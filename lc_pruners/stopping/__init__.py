"""Whether a trial stops: the rules, the threshold, audits, and the controller that applies them."""

import sys

import lc_pruners.decision
import lc_pruners.study.settings

# The paths by which pickles of version 0.1 name `Decision` and `Settings`.
sys.modules[f"{__name__}.decision"] = lc_pruners.decision
sys.modules[f"{__name__}.settings"] = lc_pruners.study.settings
