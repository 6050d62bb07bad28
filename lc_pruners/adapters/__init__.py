"""Optuna's and Ray Tune's classes. They only translate."""

import sys

# The paths by which older pickles name those classes. The package itself has each, on demand.
for _old in ("optuna_pruner", "optuna_sampler", "ray_scheduler", "ray_searcher"):
    sys.modules[f"{__name__}.{_old}"] = sys.modules["lc_pruners"]
