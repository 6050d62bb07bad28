"""Questions about a saved search: what it found and spent, and what pruning would have done."""

from lc_pruners.analysis.report import Analysis, analyze

__all__ = ["Analysis", "analyze"]
