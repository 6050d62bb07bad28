"""The pruner, the sampler and `optimize`."""
