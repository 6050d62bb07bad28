"""The path under which older pickles of the forest and the VRNN name `Timeline`."""

from lc_pruners.predictors.timeline import Timeline

__all__ = ["Timeline"]
