"""Stop hopeless trials of a hyperparameter search by forecasting their learning curves."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

import lc_pruners._stored_paths  # noqa: F401
from lc_pruners.adapters.answer import recommend
from lc_pruners.adapters.optuna.loop import optimize
from lc_pruners.adapters.optuna.pruner import RolloutPruner
from lc_pruners.adapters.optuna.sampler import RolloutSampler
from lc_pruners.adapters.terminator import RolloutTerminator
from lc_pruners.curves import Curve, CurveSet
from lc_pruners.decision import Decision
from lc_pruners.forecast import Forecast

if TYPE_CHECKING:
    from lc_pruners.adapters.ray.scheduler import RolloutScheduler
    from lc_pruners.adapters.ray.searcher import RolloutSearcher
    from lc_pruners.analysis import analyze
    from lc_pruners.predictors.forest import ForestPredictor
    from lc_pruners.predictors.one_run import forecast_run
    from lc_pruners.predictors.pretrained import PretrainedPredictor
    from lc_pruners.predictors.saving import load_predictor
    from lc_pruners.predictors.vrnn import VRNNPredictor
    from lc_pruners.readers.sources import read_curves

__version__ = "0.4.0"

__all__ = [
    "Curve",
    "CurveSet",
    "Decision",
    "Forecast",
    "ForestPredictor",
    "PretrainedPredictor",
    "RolloutPruner",
    "RolloutSampler",
    "RolloutScheduler",
    "RolloutSearcher",
    "RolloutTerminator",
    "VRNNPredictor",
    "analyze",
    "forecast_run",
    "load_predictor",
    "optimize",
    "read_curves",
    "recommend",
]

# Loaded at first use, since they bring in Ray, torch, scikit-learn or pandas.
_MODULES = {
    "ForestPredictor": "predictors.forest",
    "PretrainedPredictor": "predictors.pretrained",
    "RolloutScheduler": "adapters.ray.scheduler",
    "RolloutSearcher": "adapters.ray.searcher",
    "VRNNPredictor": "predictors.vrnn",
    "analyze": "analysis",
    "forecast_run": "predictors.one_run",
    "load_predictor": "predictors.saving",
    "read_curves": "readers.sources",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
