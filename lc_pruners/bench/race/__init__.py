"""Races of whole searches, a sampler and a pruner together, under one budget of steps."""
