"""The predictors that an adapter knows by name."""

from importlib import import_module

from lc_pruners.predictors.base import Predictor

CLASSES = {
    "pretrained": "PretrainedPredictor",
    "forest": "ForestPredictor",
    "vrnn": "VRNNPredictor",
}


def make_predictor(name: str, seed: int) -> Predictor:
    # Imported on demand: scikit-learn and torch take seconds to load.
    module = import_module(f"lc_pruners.predictors.{name}")
    return getattr(module, CLASSES[name])(seed=seed)
