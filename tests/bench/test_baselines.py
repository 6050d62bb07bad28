"""Each baseline is the model that it is named for."""

import numpy as np
import pytest

from lc_pruners import Curve
from lc_pruners.bench.baselines import LastValue, LCNet, ParametricFit, StaticForest
from lc_pruners.bench.baselines.lcnet_ensemble import MEMBERS, Ensemble

STEPS = np.arange(1, 51)


def power_law(level):
    return level + STEPS**-0.5


CURVES = [Curve(power_law(x), {"x": x}) for x in np.linspace(0, 1, 40)]


def forecast(model, values, x=0.5):
    return model().fit(CURVES).forecast(Curve(values, {"x": x}), until=50)


def test_last_value_stays_put_with_an_interval_as_wide_as_training_runs_moved():
    result = forecast(LastValue, [3.0] * 8 + [2.0])
    assert result.quantile(0.5) == pytest.approx(2.0)
    assert 2.0 - result.quantile(0.05)[-1] == pytest.approx(9**-0.5 - 50**-0.5, rel=0.25)


def test_the_static_forest_reads_the_hyperparameters_and_not_the_curve():
    for x in (0.2, 0.8):
        low, high = (forecast(StaticForest, [y] * 10, x).quantile(0.5)[-1] for y in (0.0, 2.0))
        assert low == high == pytest.approx(power_law(x)[-1], abs=0.05)


@pytest.mark.parametrize("whole", [power_law(7.0), 7 + np.exp(-STEPS / 12)])
def test_the_parametric_fit_extrapolates_a_curve_unlike_any_it_was_given(whole):
    median = forecast(ParametricFit, whole[:15]).quantile(0.5)[-1]
    assert abs(median - whole[-1]) < 0.25 * (whole[14] - whole[-1])


def test_lcnet_forecasts_from_hyperparameters_and_is_corrected_by_the_prefix():
    rng = np.random.default_rng(0)
    lucky = [Curve(c.values + rng.normal(0, 0.1), c.params) for c in CURVES]
    predictor = LCNet().fit(lucky)
    for x, level in (0.2, 0.2), (0.8, 0.8), (0.5, 0.7):
        result = predictor.forecast(Curve(power_law(level)[:20], {"x": x}), until=50)
        assert result.quantile(0.5)[-1] == pytest.approx(power_law(level)[-1], abs=0.07)


@pytest.fixture(scope="module")
def problem():
    thetas, spent = np.linspace(-1, 0, 12)[:, None], np.linspace(0.1, 1, 6)
    states = thetas + np.exp(-3 * spent)
    states[0, 3:] = np.nan
    return Ensemble.fit(thetas, spent, states, np.random.default_rng(0)), thetas, spent, states


def test_lcnets_members_disagree_where_there_is_no_data(problem):
    ensemble, _, spent, _ = problem
    near, far = ensemble.curves(np.array([[-0.5], [3.0]]), spent)[0][:, :, -1].std(axis=0)
    assert far > 5 * near


def test_lcnets_gradients_match_finite_differences(problem):
    ensemble, thetas, spent, states = problem
    states = states + 1

    def loss(layers):
        errors = np.nan_to_num(Ensemble(layers).curves(thetas, spent)[0] - states)
        return np.sqrt(1 + errors**2).mean(axis=(1, 2))

    batches = (np.repeat(x[None], MEMBERS, axis=0) for x in (thetas, states))
    gradients = ensemble.gradients(next(batches), spent, next(batches))
    for i, gradient in enumerate(gradients):
        nudge = 1e-7 * np.random.default_rng(i).normal(size=gradient.shape)
        nudged = [w + nudge if j == i else w for j, w in enumerate(ensemble.layers)]
        expected = (gradient * nudge).sum(axis=(1, 2))
        assert loss(nudged) - loss(ensemble.layers) == pytest.approx(expected, rel=1e-3)
