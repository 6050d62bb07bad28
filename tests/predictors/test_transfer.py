"""Earlier studies, moved onto this one's scale."""

import numpy as np
import pytest
from scripted import easy

from lc_pruners import Curve, CurveSet, PretrainedPredictor
from lc_pruners.curves import History
from lc_pruners.predictors.base import Evidence


def runs(seed, n, function=lambda y: y, every=1):
    scripts = easy(seed, n=max(n, 2), winner=1)[:n]
    steps = np.arange(1, 31)[every - 1 :: every]
    return [Curve(function(s.values[steps - 1]), s.params, steps=7 * steps) for s in scripts]


def evidence(own, *studies):
    tasks = [study if isinstance(study, CurveSet) else CurveSet(study) for study in studies]
    return Evidence(own, [210] * len(own), "last", History(tasks))


def borrowed(own, *studies):
    return evidence(own, *studies).as_training_set("minimize")


@pytest.mark.parametrize(
    "study",
    [
        runs(1, 40),
        runs(1, 40, lambda y: 1000 * y),
        runs(1, 40, lambda y: y / 1000 - 5),
        runs(1, 40, every=3),
        CurveSet(runs(1, 40, lambda y: 3 - 20 * y), direction="maximize"),
        [Curve(c.values, steps=(i + 1) * np.arange(30)) for i, c in enumerate(runs(1, 40))],
    ],
    ids=["same", "scaled", "shifted", "sparser", "maximized", "own lengths"],
)
def test_earlier_runs_land_where_they_would_in_this_study(study):
    data, truth = borrowed(runs(0, 7), study), [curve.values[-1] for curve in runs(1, 40)]
    assert data.trust > 0.9
    assert {trace.steps[-1] for trace in data.history} == {210}
    ends = [trace.losses[-1] for trace in data.history]
    levels = [0.1, 0.5, 0.9]
    assert np.quantile(ends, levels) == pytest.approx(np.quantile(truth, levels), abs=0.15)


def test_each_study_gets_its_own_scale():
    data = borrowed(runs(0, 7), runs(1, 40, lambda y: 1e4 * y), runs(2, 40, lambda y: 2e4 * y))
    starts = [trace.losses[0] for trace in data.history]
    assert len(starts) > 40
    assert starts == pytest.approx([1.4] * len(starts), abs=0.2)


def test_misleading_study_is_dropped_and_leaves_a_sound_one():
    own, upside_down = runs(0, 3), runs(1, 40, lambda y: 1 / y)
    assert not borrowed(own, upside_down).history
    kept = borrowed(own, upside_down, runs(2, 40)).history
    assert kept and all(trace.losses[-1] < trace.losses[0] for trace in kept)


def test_history_fades_as_the_study_grows():
    counts = [len(borrowed(runs(0, n), runs(1, 40)).history) for n in (1, 40, 150)]
    assert counts[0] == 40 and 15 < counts[1] <= 20 and counts[2] == 0


def test_odd_studies_give_finite_runs_or_none():
    rng = np.random.default_rng(0)

    def odd(n):
        size, curves = 10.0 ** rng.integers(-30, 30), []
        for _ in range(n):
            values = size * rng.choice([0, 1, 1, 2, -1, 1e200, np.nan], rng.integers(0, 6))
            status = rng.choice(["finished", "stopped"])
            curves.append(Curve(np.abs(values) if n % 2 else values, status=status))
        return curves

    n_borrowed = 0
    for _ in range(300):
        data = borrowed(odd(rng.integers(1, 4)), odd(rng.integers(1, 6)), odd(rng.integers(0, 3)))
        assert 0 <= data.trust <= 1
        for trace in data.history:
            assert np.isfinite(trace.losses).all() and (np.diff(trace.steps) > 0).all()
        n_borrowed += len(data.history)
    assert n_borrowed > 100


def test_blended_chances_quantiles_and_paths_agree():
    run = runs(3, 1)[0]
    prefix = Curve(run.values[:4], run.params, steps=run.steps[:4])
    forecast = PretrainedPredictor().fit(evidence(runs(0, 2), runs(1, 40))).forecast(prefix, 210)
    for share in (0.1, 0.5, 0.9):
        assert forecast.chance_to_beat(forecast.quantile(share)[-1]) == pytest.approx(
            share, abs=0.02
        )
    assert 0 < forecast.chance_to_beat(-100) < 1e-4
