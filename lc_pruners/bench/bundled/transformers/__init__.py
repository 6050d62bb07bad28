"""Grids of real transformer training, recorded by benchmarks/transformer_grids."""
