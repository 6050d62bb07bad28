"""The forest's own arithmetic, and what sets its two variants apart."""

import numpy as np
import pytest
from scipy.stats import norm
from sklearn.ensemble import RandomForestRegressor
from sklearn.tree import DecisionTreeRegressor

from lc_pruners import Curve, CurveSet, ForestPredictor
from lc_pruners.predictors.base import Evidence
from lc_pruners.predictors.forest.trees import Trees

T = np.arange(1, 41)


def falling(floors):
    return [Curve(floor + 1 / np.sqrt(T)) for floor in floors]


def live(curves, horizons=None, history=()):
    horizons = horizons or [len(T)] * len(curves)
    return ForestPredictor().fit(Evidence(curves, horizons, "last", CurveSet(history)))


def test_total_variance_matches_values_worked_out_by_hand():
    x = [[0], [0], [1], [1]]
    # Leaves as (mean, variance). First tree: (2, 1) and (12, 4). Second: (6, 4) and (8, 0).
    stumps = [DecisionTreeRegressor().fit(x, y) for y in ([1, 3, 10, 14], [4, 8, 8, 8])]
    mean, variance = Trees.of(stumps).predict(np.array([[0.0], [1.0]]))
    assert mean.tolist() == [4, 10]
    assert variance.tolist() == [(1 + 4) / 2 + (2**2 + 2**2) / 2, (4 + 0) / 2 + (2**2 + 2**2) / 2]


def test_arrays_reach_the_same_leaves_as_scikit_learn():
    rng = np.random.default_rng(0)
    x, new = rng.random((200, 3)), rng.random((50, 3))
    forest = RandomForestRegressor(5, min_samples_leaf=2, random_state=0).fit(x, x.sum(axis=1))
    np.testing.assert_allclose(Trees.of(forest.estimators_).predict(new)[0], forest.predict(new))


def test_paper_step_is_the_gaussian_of_the_targets_that_share_its_inputs():
    # After 1, 1, 1, 1 come 2 and 4 equally often: mean 3, variance 1. θ sets the other half apart.
    curves = [Curve([1, 1, 1, 1, y + 10 * k], {"k": k}) for y in (2, 4) for k in (0, 1)] * 200
    predictor = ForestPredictor(variant="paper").fit(curves)
    for k, mean in [(0, 3), (1, 13)]:
        forecast = predictor.forecast(Curve([1, 1, 1, 1], {"k": k}), until=5)
        assert forecast.mean[0] == pytest.approx(mean, abs=0.03)
        assert forecast.std[0] == pytest.approx(1, abs=0.01)
        assert forecast.chance_to_beat(mean - 3) == pytest.approx(norm.cdf(-3), rel=0.1)


def test_paper_rollout_feeds_its_draws_back_in():
    predictor = ForestPredictor(variant="paper").fit([Curve([1, 2, 3, 5, 8] * 4)] * 10)
    forecast = predictor.forecast(Curve([2, 3, 5, 8]), until=10)
    np.testing.assert_allclose(forecast.mean, [1, 2, 3, 5, 8, 1], atol=1e-3)


def test_paper_forest_reads_only_the_last_four_values():
    predictor = ForestPredictor(variant="paper").fit(falling([0.1, 0.2, 0.3]))
    a, b = (predictor.forecast(Curve([y, 1, 0.9, 0.8, 0.7]), until=40).paths for y in (0, 9))
    np.testing.assert_array_equal(a, b)


def test_only_the_default_foresees_a_level_that_it_has_not_seen():
    curves, winner = falling(np.linspace(1, 2, 20)), Curve(falling([0.2])[0].values[:10])
    best = curves[0].values[-1]
    default = ForestPredictor().fit(curves).forecast(winner, until=40)
    paper = ForestPredictor(variant="paper").fit(curves).forecast(winner, until=40)
    assert default.quantile(0.95)[-1] < best < paper.quantile(0.5)[-1]


@pytest.mark.parametrize("seen", range(6, 14))
def test_pace_carries_on_from_anywhere_between_checkpoints(seen):
    curves = [Curve(10 - slope * T) for slope in np.linspace(0, 0.1, 60)]
    forecast = ForestPredictor().fit(curves).forecast(Curve(10 - 0.08 * T[:seen]), until=40)
    assert forecast.quantile(0.5)[-1] == pytest.approx(10 - 0.08 * 40, abs=0.3)


def test_earlier_until_is_a_step_of_the_same_run():
    curves = [Curve(floor + (T < 30)) for floor in np.linspace(0, 0.2, 20)]
    predictor, prefix = ForestPredictor().fit(curves), Curve([1.1] * 5)
    assert predictor.forecast(prefix, until=15).quantile(0.5)[-1] == pytest.approx(1.1, abs=0.2)
    assert predictor.forecast(prefix, until=40).quantile(0.5)[-1] == pytest.approx(0.1, abs=0.1)


def test_runs_with_their_own_horizons_are_compared_by_progress():
    curves = falling(np.linspace(0, 1, 8))
    stretched = [Curve(c.values, steps=T * (1 + i % 3)) for i, c in enumerate(curves)]
    prefix = curves[3].values[:10]
    plain = live(curves).forecast(Curve(prefix), until=40)
    longer = live(stretched, [c.steps[-1] for c in stretched])
    np.testing.assert_allclose(
        longer.forecast(Curve(prefix, steps=5 * T[:10]), 200).paths, plain.paths
    )


def test_one_spike_does_not_condemn_a_trial():
    predictor, values = live(falling(np.linspace(0.2, 1, 8))), falling([0.1])[0].values[:8].copy()
    values[-1] = 50
    assert predictor.forecast(Curve(values), until=40).chance_to_beat(0.2 + 40**-0.5) > 0.3


def test_history_on_another_scale_shows_that_slow_starters_win():
    def run(slow, floor):
        return floor + (np.where(T < 20, 2.0, -0.5) if slow else 1 / np.sqrt(T))

    old = [Curve(100 * run(i % 8 == 0, 0.01 * i) + 7, steps=3 * T) for i in range(48)]
    curves, prefix = [Curve(run(False, floor)) for floor in (0.1, 0.3)], Curve(run(True, 0.2)[:10])
    alone, helped = (
        live(curves, history=history).forecast(prefix, until=40).chance_to_beat(0.26)
        for history in ((), old)
    )
    assert alone < 0.05 < helped


def test_unknown_variant_is_refused():
    with pytest.raises(ValueError, match=r"variant must be one of .* got 'exact'"):
        ForestPredictor(variant="exact")
