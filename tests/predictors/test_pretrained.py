"""What is particular to the default predictor: its network, its inputs and its training."""

import subprocess
import sys

import numpy as np
import pytest
from scripted import Script, easy, play, spent

from lc_pruners import Curve, PretrainedPredictor
from lc_pruners.predictors.pretrained import network
from lc_pruners.predictors.pretrained.context import Context
from lc_pruners.predictors.pretrained.grid import BEST, MEAN, RAW, make_grid, reduce_reports
from lc_pruners.predictors.pretrained.training.generator import KINDS, Task
from lc_pruners.predictors.pretrained.training.simulation import Pool

UNSEEN = range(10**12, 10**12 + 40)


def loss(level, length=40, rate=0.2):
    return level + np.exp(-rate * np.arange(1, length + 1))


def test_cells_keep_the_mean_the_last_and_the_best():
    values = reduce_reports(np.array([5.0, 1.0, 4.0, 2.0, 3.0]), np.array([1, 3, 3, 5]))
    assert values[MEAN].tolist() == [5, 2.5, 4, 2.5]
    assert values[RAW].tolist() == [5, 4, 4, 3]
    assert values[BEST].tolist() == [5, 1, 1, 1]


@pytest.mark.parametrize("n_reports", [2, 3, 10, 50, 2000, 10**6])
def test_any_run_reduces_to_a_few_dozen_cells(n_reports):
    grid = make_grid(n_reports, 1 / n_reports)
    assert 2 <= grid.size <= 50
    assert (np.diff(grid.counts) > 0).all()
    assert grid.counts[-1] == n_reports


def test_generator_is_seeded_and_finite():
    tasks = [Task(seed) for seed in UNSEEN]
    assert {task.kind for task in tasks} == set(KINDS)
    for seed, task in zip(UNSEEN, tasks, strict=True):
        points = task.place(np.random.default_rng(0).random((8, task.n_params)))
        first, again = (t.run(points, np.random.default_rng(1)).losses for t in (task, Task(seed)))
        assert np.isfinite(first).all()
        assert (first == again).all()


def test_inputs_hold_nothing_from_beyond_a_curves_reach():
    """Training curves are whole, so a leak would teach the network to read the future."""
    rng, task = np.random.default_rng(0), next(t for t in map(Task, UNSEEN) if t.n_reports > 30)
    points = task.place(rng.random((30, task.n_params)))
    pool = Pool.of(task.run(points, rng), points, False, task.n_reports)
    cell, size = 4, pool.grid.size
    for longest in (size, size - 3):
        reach = np.r_[longest - 1, rng.integers(longest, size=28), cell]
        hidden = np.arange(size) > reach[:, None, None]
        seen = []
        for values in (pool.cells.values, np.where(hidden, -123.0, pool.cells.values)):
            cells = pool.cells._replace(values=values, reach=reach)
            context = Context(pool.grid, cells.take(np.arange(29)), points[:29], False)
            hints = context.hints(points[29:])
            seen.append(context.inputs(cells.take(np.array([29])), hints, cell))
        for whole, cut in zip(*seen, strict=True):
            np.testing.assert_array_equal(whole, cut)


def test_weights_trained_on_other_inputs_are_refused_by_name(monkeypatch):
    names = [name.replace("likeness", "looks") for name in network.input_names()]
    monkeypatch.setattr(network, "input_names", lambda: names)
    with pytest.raises(ValueError, match=r"other inputs.*likeness.*looks"):
        network.load_weights.__wrapped__()


def test_weights_are_small_and_need_no_torch():
    assert network.WEIGHTS_FILE.stat().st_size <= 2_000_000
    code = (
        "import sys; from lc_pruners import Curve, PretrainedPredictor as P;"
        "P().fit([Curve([3, 2, 1])]).forecast(Curve([2]), until=3).paths;"
        "assert not {'torch', 'sklearn', 'pandas'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_one_finished_curve_is_enough_to_tell_good_from_bad():
    predictor, bar = PretrainedPredictor().fit([Curve(loss(0.3))]), loss(0.3)[-1]
    good, bad = (predictor.forecast(Curve(loss(x)[:15]), until=40) for x in (0.1, 0.8))
    assert good.chance_to_beat(bar) > 0.8
    assert bad.chance_to_beat(bar) < 0.05


def test_forecast_follows_a_drop_that_all_other_curves_share():
    drop = 0.3 * (np.arange(1, 41) > 25)
    curves = [Curve(loss(level) - drop) for level in np.linspace(0.5, 0.8, 8)]
    forecast = PretrainedPredictor().fit(curves).forecast(Curve(loss(0.6)[:15]), until=40)
    median = forecast.quantile(0.5)
    assert median[-1] == pytest.approx(0.3, abs=0.06)
    assert median[forecast.steps <= 25].min() > 0.45


def test_hyperparameters_count_while_curves_look_alike():
    late = np.maximum(np.arange(1, 41) - 12, 0) / 28
    xs = np.random.default_rng(0).random(40).tolist()
    predictor = PretrainedPredictor().fit([Curve(1 - late * x, {"x": x}) for x in xs])
    low, high = (predictor.forecast(Curve([1.0] * 3, {"x": x}), until=40) for x in (0.1, 0.9))
    assert high.quantile(0.5)[-1] < low.quantile(0.5)[-1] - 0.2


def test_exact_chance_agrees_with_the_paths():
    predictor = PretrainedPredictor().fit([Curve(loss(x)) for x in (0.3, 0.5, 0.6)])
    forecast = predictor.forecast(Curve(loss(0.35)[:5]), until=40)
    for share in (0.1, 0.5, 0.9):
        bar = forecast.quantile(share)[-1]
        assert forecast.chance_to_beat(bar) == pytest.approx(share, abs=0.02)


def test_related_history_saves_steps():
    old = [Curve(s.values * 7 + 3, s.params) for s in easy(seed=9, n=100)]
    costs = np.zeros(2)
    for seed in range(5):
        scripts = easy(seed, n=12, winner=8)
        costs += [spent(play(scripts, history=history), scripts) for history in (None, old)]
    assert costs[1] < costs[0]


@pytest.mark.parametrize("slowness", [1.5, 3])
def test_lone_slow_starter_survives_among_runs_of_one_pace(slowness):
    def script(rng, level, pace):
        values = level + (1 - level) * np.exp(-np.arange(1, 51) * pace / 5)
        return Script(values + rng.normal(0, 0.003, 50), {"x": level, "lr": 0.1 * pace})

    survived = 0
    for rng in map(np.random.default_rng, range(5)):
        scripts = [script(rng, level, 1.0) for level in rng.uniform(0.3, 0.8, 15).tolist()]
        study = play([*scripts, script(rng, 0.15, 1 / slowness)])
        survived += study.best_trial.number == 15
    assert survived >= 4
