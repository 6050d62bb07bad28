"""Keeps each module reachable at the path by which a release's pickles name its classes."""

import sys
from importlib import import_module

# The package itself gives the pruner, the sampler, the scheduler and the searcher on demand.
MOVED = {
    "lc_pruners.adapters.optuna_pruner": "lc_pruners",
    "lc_pruners.adapters.optuna_sampler": "lc_pruners",
    "lc_pruners.adapters.ray_scheduler": "lc_pruners",
    "lc_pruners.adapters.ray_searcher": "lc_pruners",
    "lc_pruners.sampling.recommendation": "lc_pruners.advice.recommendation",
    "lc_pruners.stopping.decision": "lc_pruners.decision",
    "lc_pruners.stopping.settings": "lc_pruners.study.settings",
}

for old, new in MOVED.items():
    package, _, name = old.rpartition(".")
    sys.modules[old] = import_module(new)
    setattr(import_module(package), name, sys.modules[old])
