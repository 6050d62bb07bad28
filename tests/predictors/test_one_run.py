"""`forecast_run`: one run, alone or beside others, within its bounds."""

import numpy as np
import pytest

from lc_pruners import Curve, CurveSet, PretrainedPredictor, forecast_run
from lc_pruners.bench.forecast_split import prefix_of
from lc_pruners.bench.tables import load_tables

# It ends at 0.087, at step 100.
LOG_LOSS = [2.103, 1.825, 1.546, 1.288, 1.067, 0.884, 0.74, 0.629, 0.543, 0.476, 0.423, 0.381]
LOG_LOSS += [0.347, 0.319, 0.296]
ACCURACY = [0.3, 0.5, 0.65, 0.77, 0.86, 0.92]
FREE = None, None


def fitted_on_itself(curve, until, direction="minimize"):
    return PretrainedPredictor(direction=direction).fit([curve]).forecast(curve, until)


def dropping(level, length=40, **keywords):
    """Flat until a drop in the learning rate at step 30."""
    steps = np.arange(1, length + 1)
    return Curve(level + 0.5 * 0.5**steps - 0.3 * (steps > 30), **keywords)


@pytest.mark.parametrize("forecaster", [forecast_run, fitted_on_itself])
def test_a_lone_loss_stays_positive_and_an_accuracy_under_one(forecaster):
    loss = forecaster(Curve(LOG_LOSS), 100)
    low, median, high = loss.score()
    assert 0 < low < 0.087 < high < 0.5
    assert median == pytest.approx(0.087, abs=0.04)
    assert loss.paths.min() >= 0
    assert loss.chance_to_beat(0) == 0

    accuracy = forecaster(Curve(ACCURACY), 100, direction="maximize")
    assert 0 <= accuracy.paths.min() < accuracy.paths.max() <= 1
    assert 0.92 < accuracy.score()[1] < 1


def test_bounds_hold_beside_other_runs():
    others = [Curve(np.minimum(0.1 + gain * np.arange(30), 0.9)) for gain in (0.04, 0.05, 0.06)]
    arguments = {"others": others, "direction": "maximize"}
    assert forecast_run(Curve(ACCURACY), 30, **arguments, bounds=FREE).paths.max() > 1
    assert forecast_run(Curve(ACCURACY), 30, **arguments).paths.max() <= 1


def test_bounds_can_be_given_or_lifted():
    assert forecast_run(Curve(LOG_LOSS), 100, bounds=(0.25, None)).paths.min() >= 0.25
    assert forecast_run(Curve(LOG_LOSS), 100, bounds=FREE).score()[0] < 0


@pytest.mark.parametrize(
    ("metric", "scale", "limit"),
    [("val_acc", 100, 100), ("top-1", 100, 100), (None, 100, None), ("ep_reward", 1, None)],
)
def test_only_its_name_tells_a_percentage_from_a_reward(metric, scale, limit):
    none = CurveSet([], metric=metric, direction="maximize")
    highest = forecast_run(Curve(scale * np.array(ACCURACY)), 100, others=none).paths.max()
    assert highest <= limit if limit else highest > scale


def test_a_negative_report_of_any_run_lifts_the_inferred_bound():
    other = Curve([1.0, -0.5], status="stopped")
    assert forecast_run(Curve(LOG_LOSS), 100, others=[other]).score()[0] < 0


def test_finished_runs_show_what_a_lone_run_cannot():
    start, others = dropping(0.8, 15), [dropping(level) for level in (0.7, 0.75, 0.85, 0.9)]
    assert forecast_run(start, 40).score()[1] == pytest.approx(0.8, abs=0.02)
    for until in (40, 41):
        assert forecast_run(start, until, others=others).score()[1] == pytest.approx(0.5, abs=0.1)


@pytest.mark.parametrize("other", [dropping(0.7, 20), dropping(0.7, status="failed")])
def test_runs_that_do_not_show_the_end_are_no_context(other):
    start = dropping(0.8, 15)
    assert forecast_run(start, 40, others=[other]).score() == forecast_run(start, 40).score()


@pytest.mark.parametrize("noise", [0, 0.05])
def test_chances_quantiles_and_paths_agree(noise):
    values = LOG_LOSS + np.random.default_rng(0).normal(0, noise, len(LOG_LOSS))
    forecast = forecast_run(Curve(values), 100, bounds=(0, 3))
    for level, bar in zip((0.05, 0.5, 0.95), forecast.score(), strict=True):
        assert forecast.chance_to_beat(bar) == pytest.approx(level)
        assert (forecast.paths[:, -1] < bar).mean() == pytest.approx(level, abs=0.04)
        assert forecast.chance_to_beat(bar, "best") >= level - 1e-9
    assert [forecast.chance_to_beat(bar) for bar in (-np.inf, 0, 3, np.inf)] == [0, 0, 1, 1]


@pytest.mark.parametrize("scale", [-1, 1e6, 1e-6])
def test_units_of_values_and_of_steps_do_not_matter(scale):
    curve = Curve(scale * np.array(LOG_LOSS), steps=500 * np.arange(1, 16))
    way = "minimize" if scale > 0 else "maximize"
    paths = forecast_run(curve, 50_000, direction=way, bounds=FREE).paths / scale
    np.testing.assert_allclose(paths, forecast_run(Curve(LOG_LOSS), 100, bounds=FREE).paths, 1e-6)


@pytest.mark.parametrize(
    "values", [[0.5], [0.0] * 5, [1.0] * 9, [0.9, 0.5], [1.5, np.nan, 1e30, 1e300], [1, 2, np.nan]]
)
@pytest.mark.parametrize("direction", ["minimize", "maximize"])
@pytest.mark.parametrize("until", [9.5, 1e9])
def test_any_start_has_a_sound_forecast(values, direction, until):
    forecast = forecast_run(Curve(values), until, direction=direction)
    assert forecast.steps[-1] == until
    assert (np.diff([np.flatnonzero(np.isfinite(values))[-1] + 1, *forecast.steps]) > 0).all()
    assert np.isfinite([forecast.mean, forecast.std]).all()
    assert 0 <= forecast.chance_to_beat(0.7) <= forecast.chance_to_beat(0.7, "best") <= 1


def test_a_long_noisy_run_with_a_last_spike_follows_its_trend():
    steps = np.arange(1, 100_001)
    values = 2 + 20 / steps**0.4 + np.random.default_rng(0).normal(0, 0.05, len(steps))
    values[-1] = 9
    low, median, high = forecast_run(Curve(values), 300_000).score()
    assert median == pytest.approx(2 + 20 / 300_000**0.4, abs=0.08)
    assert high - low < 1


@pytest.mark.slow
def test_intervals_hold_most_endings_and_the_median_beats_the_last_value():
    held, nearer = [], []
    for table in load_tables():
        for curve in [c for c in table.curves if np.isfinite(c.values).all()][:60]:
            start, end = prefix_of(curve, 0.3), curve.values[-1]
            low, median, high = forecast_run(
                start, curve.steps[-1], direction=table.direction
            ).score()
            held.append(low <= end <= high)
            nearer.append(abs(median - end) < abs(start.values[-1] - end))
    assert 0.8 < np.mean(held) < 0.95
    assert np.mean(nearer) > 0.6


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"bounds": (1, 0)}, "bounds must be"),
        ({"bounds": "01"}, "bounds must be"),
        ({"bounds": (0, "1")}, "bounds must be"),
        ({"bounds": (0, 1)}, "reports run from 0.296 to 2.103"),
        ({"until": 15}, "until must be a step after"),
        ({"direction": "down"}, "direction must be"),
    ],
)
def test_misuse_gets_a_clear_error(arguments, message):
    with pytest.raises(ValueError, match=message):
        forecast_run(Curve(LOG_LOSS), **{"until": 100} | arguments)
