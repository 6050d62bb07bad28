"""The scheduler and the searcher."""
