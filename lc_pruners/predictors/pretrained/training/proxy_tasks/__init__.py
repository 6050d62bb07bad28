"""Tiny models, really trained on random problems. Their curves show what formulas leave out."""
