"""What every predictor promises, whatever its model."""

import copy
from functools import cache, partial

import numpy as np
import pytest

from lc_pruners import Curve, CurveSet, ForestPredictor, PretrainedPredictor
from lc_pruners.bench.baselines import LastValue, LCNet, ParametricFit, StaticForest
from lc_pruners.predictors.base import Evidence
from lc_pruners.testing import check_predictor

STEPS = 20


def vrnn(**arguments):
    pytest.importorskip("torch")
    from lc_pruners import VRNNPredictor

    return VRNNPredictor(**arguments)


PREDICTORS = {
    "forest": ForestPredictor,
    "paper-forest": partial(ForestPredictor, variant="paper"),
    "pretrained": PretrainedPredictor,
    "vrnn": vrnn,
    "last-value": LastValue,
    "static-forest": StaticForest,
    "parametric": ParametricFit,
    "lcnet": LCNet,
}


@pytest.fixture(params=PREDICTORS.values(), ids=PREDICTORS)
def make(request):
    return request.param


def run(floor, length=STEPS, units=lambda y: y, **keywords):
    """A noisy loss that falls to `floor`, which is also its one parameter."""
    noise = np.random.default_rng(round(1000 * floor)).normal(0, 0.005, STEPS)
    values = floor + 1 / np.arange(1, STEPS + 1) + noise
    return Curve(units(values[:length]), {"floor": floor}, **keywords)


def study(**keywords):
    return [run(floor, **keywords) for floor in np.linspace(0.2, 1.0, 12)]


@cache
def fitted(make):
    return make().fit(study())


def ending(predictor, curve, until=STEPS):
    """The median forecast of the last value, having checked that the forecast is sound."""
    forecast = predictor.forecast(curve, until=until)
    assert forecast.steps[-1] == until
    assert (np.diff([curve.steps[-1], *forecast.steps]) > 0).all()
    assert forecast.paths.shape[1:] == forecast.steps.shape
    assert np.isfinite([forecast.mean, forecast.std]).all()
    median = forecast.quantile(0.5)[-1]
    for judge_by in ("last", "best"):
        assert 0 <= forecast.chance_to_beat(median, judge_by) <= 1
    return median


@pytest.mark.parametrize(("seen", "until"), [(1, 20), (5, 6), (5, 12.5), (19, 20), (5, 10**6)])
def test_forecast_runs_from_the_prefix_to_until(make, seen, until):
    assert np.isfinite(ending(fitted(make), run(0.5, seen), until))


@pytest.mark.parametrize("n_reports", [13, 17, 27, 37, 50])
def test_prefix_may_report_between_the_fitted_steps(make, n_reports):
    steps = np.linspace(1, STEPS, n_reports)
    for seen in range(2, n_reports - 1):
        prefix = Curve(0.2 + 5 / steps[:seen], {"floor": 0.2}, steps=steps[:seen])
        assert np.isfinite(ending(fitted(make), prefix))


def test_prefix_may_be_longer_than_any_fitted_curve(make):
    curve = Curve(0.5 + 1 / np.arange(1, 31), {"floor": 0.5})
    assert ending(fitted(make), curve, until=40) == pytest.approx(0.525, abs=0.2)


def test_forecast_is_near_the_truth_on_easy_curves(make):
    for floor in (0.3, 0.6, 0.9):
        assert ending(fitted(make), run(floor, 10)) == pytest.approx(floor + 0.05, abs=0.15)


def test_rollouts_differ(make):
    forecast = fitted(make).forecast(run(0.5, 5), until=STEPS)
    assert (forecast.quantile(0.1) < forecast.quantile(0.9)).all()


def test_chance_agrees_with_the_rollouts(make):
    forecast = fitted(make).forecast(run(0.5, 5), until=STEPS)
    for q in (0.2, 0.5, 0.8):
        assert forecast.chance_to_beat(forecast.quantile(q)[-1]) == pytest.approx(q, abs=0.15)


def test_chance_is_smooth_beyond_the_last_rollout(make):
    forecast = fitted(make).forecast(run(0.5, 5), until=STEPS)
    bars = forecast.paths[:, -1].min() - forecast.std[-1] * np.array([0.6, 0.4, 0.2, 0.0])
    chances = [forecast.chance_to_beat(bar) for bar in bars]
    assert (np.diff([0, *chances, 0.1]) > 0).all()
    assert forecast.chance_to_beat(-np.inf) == pytest.approx(0, abs=1e-6)
    assert forecast.chance_to_beat(np.inf) == pytest.approx(1, abs=1e-6)


def test_best_report_counts_what_is_already_seen(make):
    forecast = fitted(make).forecast(Curve([1.5, 0.1, 0.9], {"floor": 0.5}), until=STEPS)
    assert forecast.chance_to_beat(0.2, judge_by="best") == 1
    assert forecast.chance_to_beat(0.2, judge_by="last") < 1


def test_public_check_passes(make):
    check_predictor(make(direction="maximize"))


class Drifting(LastValue):
    def roll(self, trace, until):
        self.seed += 1
        return super().roll(trace, until)


class Short(LastValue):
    def roll(self, trace, until):
        return super().roll(trace, until - 1)


@pytest.mark.parametrize(("kind", "promise"), [(Drifting, "must not change"), (Short, "`until`")])
def test_public_check_names_the_promise_that_is_broken(kind, promise):
    with pytest.raises(AssertionError, match=promise):
        check_predictor(kind())


def test_refitted_copy_forgets_and_leaves_the_original_alone(make):
    def paths(predictor):
        return predictor.forecast(run(0.5, 5), until=STEPS).paths

    before = paths(fitted(make))
    other = copy.copy(fitted(make))
    assert other.fit([Curve([9.0, 8.0, 7.0]), Curve([6.0, 5.0, 5.0])]) is other
    np.testing.assert_array_equal(paths(fitted(make)), before)
    np.testing.assert_array_equal(paths(other.fit(iter(study()))), before)


def test_seed_sets_the_rollouts_and_no_global_state_is_used(make):
    state = np.random.get_state()[1].copy(), np.random.get_state()[2]
    other = make(seed=1).fit(study()).forecast(run(0.5, 5), until=STEPS)
    np.testing.assert_equal(np.random.get_state()[1:3], state)
    assert not np.array_equal(other.paths, fitted(make).forecast(run(0.5, 5), until=STEPS).paths)


@pytest.mark.parametrize(("scale", "shift"), [(-1, 0), (1000, 5), (1e-6, 0)])
def test_units_and_direction_do_not_matter(make, scale, shift):
    def units(y):
        return scale * y + shift

    predictor = make(direction="minimize" if scale > 0 else "maximize").fit(study(units=units))
    forecast = predictor.forecast(run(0.5, 5, units), until=STEPS)
    plain = fitted(make).forecast(run(0.5, 5), until=STEPS)
    np.testing.assert_allclose((forecast.paths - shift) / scale, plain.paths, atol=2e-3)
    assert forecast.chance_to_beat(units(0.5)) == pytest.approx(plain.chance_to_beat(0.5), abs=0.01)


def test_curves_may_differ_in_length_and_step_grid(make):
    curves = study()
    curves[::3] = [Curve(c.values[::2], c.params, steps=c.steps[::2]) for c in curves[::3]]
    curves += [run(0.7, 1, status="stopped"), run(0.8, 6, status="running"), run(0.4, 9), Curve([])]
    whole = run(0.6)
    prefix = Curve(whole.values[:10], whole.params, steps=whole.steps[:10] + 0.25)
    assert ending(make().fit(curves), prefix) == pytest.approx(0.65, abs=0.15)


def test_every_kind_of_parameter_is_taken(make):
    kinds = [
        {"lr": 1e-5, "optimiser": "adam", "beta": 0.9},
        {"lr": 1e-1, "optimiser": "sgd", "nesterov": True},
        {"lr": np.nan, "optimiser": None, "layers": (64, 64)},
    ]
    curves = [Curve(c.values, c.params | kinds[i % 3]) for i, c in enumerate(study())]
    predictor, values = make().fit(curves), run(0.6, 10).values
    for params in [*kinds, {}, {"lr": -1.0, "optimiser": "new", "unseen": 3}]:
        prefix = Curve(values, params | {"floor": 0.6})
        assert ending(predictor, prefix) == pytest.approx(0.65, abs=0.3)
    assert np.isfinite(ending(predictor, Curve(values)))


def test_diverged_curves_do_not_harm_other_forecasts(make):
    wild = [
        Curve([1.5, 1.2, *[tail] * (STEPS - 2)], {"floor": 0.55}) for tail in (1e30, np.nan, np.inf)
    ]
    predictor = make().fit([*wild, *study()])
    assert ending(predictor, run(0.3, 10)) == pytest.approx(0.35, abs=0.15)
    assert np.isfinite(ending(predictor, Curve([1.5, np.nan, 1e30, 1e300], {"floor": 0.55})))


@pytest.mark.parametrize("values", [[0.5], [0.0] * 5, [0.9, 0.5]], ids=["point", "flat", "pair"])
def test_one_poor_curve_without_parameters_is_enough(make, values):
    predictor = make().fit([Curve(values)])
    assert np.isfinite([ending(predictor, Curve(values)), ending(predictor, Curve([3.0]))]).all()


@pytest.mark.parametrize("judge_by", ["last", "best"])
def test_live_study_with_history_on_another_scale(make, judge_by):
    old = [Curve(50 * c.values[:12] + 7, {"width": i}) for i, c in enumerate(study())]
    curves = [*study(), run(0.9, 3, status="stopped")]
    predictor = make().fit(Evidence(curves, [STEPS] * len(curves), judge_by, CurveSet(old)))
    good, bad = (predictor.forecast(run(floor, 10), until=STEPS) for floor in (0.25, 0.95))
    assert good.chance_to_beat(0.45, judge_by) > 0.5 > bad.chance_to_beat(0.45, judge_by)


def test_long_curves_are_thinned(make):
    steps = np.arange(1, 50_001)
    curves = [Curve(floor + 1 / np.sqrt(steps), {"floor": floor}) for floor in (0.2, 0.4, 0.6)]
    prefix = Curve(curves[1].values[:10_000], curves[1].params)
    assert len(make().fit(curves).forecast(prefix, until=50_000).steps) <= 100


def test_misuse_gets_a_clear_error(make):
    with pytest.raises(ValueError, match=r"direction must be one of .* got 'min'"):
        make(direction="min")
    with pytest.raises(ValueError, match=r"seed must be .* got -1"):
        make(seed=-1)
    with pytest.raises(ValueError, match="call fit first"):
        make().forecast(run(0.5, 5), until=STEPS)
    with pytest.raises(ValueError, match="at least one curve"):
        make().fit([Curve([np.nan])])
    with pytest.raises(TypeError, match="Expected a Curve"):
        make().fit([[0.9, 0.5]])
    with pytest.raises(ValueError, match="direction='maximize'"):
        make().fit(CurveSet(study(), direction="maximize"))
    with pytest.raises(ValueError, match="until must be a step after"):
        fitted(make).forecast(run(0.5, 5), until=5)
    with pytest.raises(ValueError, match="no finite value"):
        fitted(make).forecast(Curve([np.nan]), until=5)
