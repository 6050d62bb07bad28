"""`plot_study` and `plot_forecast`."""

import matplotlib.pyplot as plt
import numpy as np
import pytest
from scripted import easy, lengths, play, stopped

from lc_pruners import Curve, ForestPredictor
from lc_pruners.plot import plot_forecast, plot_study

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "error::UserWarning")


@pytest.fixture(autouse=True)
def draws_without_a_window():
    plt.switch_backend("agg")
    yield
    for number in plt.get_fignums():
        plt.figure(number).canvas.draw()
    plt.close("all")


def parts(ax):
    """What is drawn, by the first words of its label."""
    return {artist.get_label().split(" (")[0]: artist for artist in [*ax.lines, *ax.collections]}


def test_a_study_shows_every_curve_each_stop_and_the_best_trial():
    study = play(easy(), predictor="forest")
    drawn = parts(plot_study(study))
    lines = [*drawn["stopped"].get_segments(), *drawn["finished"].get_segments()]
    assert sorted(map(len, lines)) == sorted(lengths(study))
    stops = [[trial.last_step, trial.value] for trial in stopped(study)]
    assert drawn["stop"].get_offsets().tolist() == stops
    assert list(drawn["best trial: 25"].get_ydata()) == list(easy()[25].values)


def test_a_dry_run_shows_where_trials_would_have_stopped():
    study = play(easy(), predictor="forest", dry_run=True)
    steps = [t.user_attrs["lc_pruners.step"] for t in study.trials if t.user_attrs]
    assert len(steps) > 10
    assert parts(plot_study(study))["stop in a dry run"].get_offsets()[:, 0].tolist() == steps


def test_a_dry_run_marks_a_diverged_trial_at_its_last_finite_report():
    scripts = easy(n=1, winner=0)
    scripts[0].values[2:] = np.nan
    scripts[0].objective = 1.0
    marks = parts(plot_study(play(scripts, dry_run=True)))["stop in a dry run"]
    assert marks.get_offsets().tolist() == [[5, scripts[0].values[1]]]


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("n", [1, 1000])
def test_diverged_trials_do_not_flatten_the_rest(n, sign):
    curves = [Curve(sign * script.values) for script in easy(n=n, winner=0)]
    wild = sign * np.array([1.3, 1e30, 1e308, np.inf, np.nan])
    curves += [Curve(wild, status="stopped"), Curve([np.nan])] * (1 + n // 4)
    ax = plot_study(curves, direction="minimize" if sign > 0 else "maximize")
    low, high = sorted(sign * np.array(ax.get_ylim()))
    assert 0 < low < 0.21 and 1.3 < high < 3
    assert ax.get_ylim()[0] <= parts(ax)["stop"].get_offsets()[0, 1] <= ax.get_ylim()[1]
    assert len(ax.get_legend().get_texts()) == 4


@pytest.mark.parametrize("values", [[0.0], [1.0, 1.0], [-3.0, np.nan], [1e308, -1e308]])
def test_degenerate_curves_can_be_drawn(values):
    low, high = plot_study([Curve(values, name="$\\oops{$")] * 2).get_ylim()
    assert -np.inf < low < high < np.inf


def test_a_long_curve_is_thinned_and_keeps_its_ends():
    line = parts(plot_study([Curve(np.linspace(2, 1, 100_000))]))["best trial"].get_xydata()
    assert len(line) < 1000
    assert line[[0, -1]].tolist() == [[1, 2], [100_000, 1]]


def test_a_forecast_shows_the_prefix_the_rollouts_the_band_and_the_bar():
    *others, script = easy()
    prefix = Curve(np.r_[script.values[:3], 1e30, np.nan, script.values[5:12]])
    forecast = ForestPredictor().fit([Curve(s.values) for s in others]).forecast(prefix, until=30)
    own = plt.subplots()[1]
    assert plot_forecast(prefix, forecast, bar=0.2, ax=own) is own
    drawn = parts(own)
    assert len(drawn["reported"].get_xdata()) == 12
    assert drawn["rollouts"].get_segments()[0][1:, 1].tolist() == forecast.paths[0].tolist()
    edge = drawn["90% band"].get_paths()[0].vertices
    assert set(edge[edge[:, 0] == 30, 1]) == {forecast.quantile(q)[-1] for q in (0.05, 0.95)}
    assert list(drawn["bar to beat"].get_ydata()) == [0.2, 0.2]
    assert own.get_ylim()[0] < 0.2 and script.values[0] < own.get_ylim()[1] < 3


def test_bad_arguments_are_named():
    with pytest.raises(ValueError, match="no trial has a finite report"):
        plot_study([Curve([np.nan])])
    with pytest.raises(TypeError, match="Expected a Curve"):
        plot_study([[0.3, 0.2]])
    with pytest.raises(TypeError, match="Expected a Forecast"):
        plot_forecast(Curve([0.3]), [0.2])
