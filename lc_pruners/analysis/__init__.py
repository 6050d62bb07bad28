"""Questions about a saved search: what it found and spent, and what pruning would have done."""

from lc_pruners.analysis.entry import Analysis, analyze
from lc_pruners.analysis.replayed import Replayed

__all__ = ["Analysis", "Replayed", "analyze"]
