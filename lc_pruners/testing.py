"""A test of the predictor contract, for those who write their own."""

from __future__ import annotations

import copy
import pickle

import numpy as np

from lc_pruners.curves import SIGNS, Array, Curve, CurveSet
from lc_pruners.predictors.base import Evidence, Predictor

__all__ = ["check_predictor"]


def check_predictor(predictor: Predictor) -> None:
    """Raise AssertionError, naming the promise, unless copies of this predictor keep them all.

    >>> from lc_pruners import PretrainedPredictor
    >>> check_predictor(PretrainedPredictor())

    It tests soundness, not accuracy. The predictor is left as it is.
    """
    sign, rng = SIGNS[predictor.direction], np.random.default_rng(0)
    shapes = 1 / np.arange(1, 21) + rng.normal(0, 0.005, (12, 20))
    curves = [Curve(sign * (i / 12 + shape), {"x": i}) for i, shape in enumerate(shapes)]
    start = Curve(curves[4].values[:5], curves[4].params)
    fitted = copy.copy(predictor).fit(curves)
    state, paths = pickle.dumps(fitted), _sound_paths(fitted, start, 20)
    _sound_paths(fitted, Curve(sign * np.array([1.5, np.nan, 1e30]), {"new": "name"}), 40.5)
    _require(pickle.dumps(fitted) == state, "forecasting must not change the predictor")
    ragged = [Curve(curve.values[: 1 + i], status="stopped") for i, curve in enumerate(curves)]
    live = Evidence([*ragged, curves[0]], [20] * 13, "best", CurveSet(curves))
    for others in (live, curves[:1], [Curve([0.0] * 20)]):
        _sound_paths(copy.copy(fitted).fit(others), start, 20)
    twins = {
        "fitting a copy must leave the original alone": fitted,
        "a pickled predictor must forecast the same": pickle.loads(state),
        "the same seed and curves must give the same forecast": copy.copy(predictor).fit(curves),
    }
    for promise, twin in twins.items():
        _require(np.array_equal(_sound_paths(twin, start, 20), paths), promise)


def _sound_paths(predictor: Predictor, curve: Curve, until: float) -> Array:
    forecast = predictor.forecast(curve, until)
    steps, paths = forecast.steps, forecast.paths
    rising = (np.diff([curve.steps[-1], *steps]) > 0).all()
    _require(rising and steps[-1] == until, "steps must rise from the curve's last to `until`")
    _require(paths.shape[1:] == steps.shape, "paths must have a column for each step")
    _require(np.isfinite(paths).all(), "paths must be finite")
    bars = SIGNS[predictor.direction] * np.array([-np.inf, 0, 0.5, 1, np.inf])
    chances = np.array([forecast.chance_to_beat(bar) for bar in bars])
    _require((np.diff([0, *chances, 1]) > -1e-9).all(), "an easier bar must be likelier to fall")
    return paths


def _require(kept: object, promise: str) -> None:
    if not kept:
        raise AssertionError(f"Predictor contract: {promise}.")
