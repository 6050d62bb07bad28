"""Folds, seeds and test instances in turn, whose mean is the objective."""

import numpy as np
import pytest
from scripted import (
    Script,
    add_finished,
    assert_prunes_well,
    badness,
    begin,
    decay,
    lengths,
    new_study,
    no_unread_warnings,  # noqa: F401
    play,
    shares,
    spent,
    stopped,
)

from lc_pruners import RolloutPruner
from lc_pruners.adapters.optuna.pruner import feed_of
from lc_pruners.analysis import analyze
from lc_pruners.study.estimates import estimate
from lc_pruners.study.folds.paired import PairedModel

DIFFICULTY = np.array([-0.1, 0.2, -0.2, 0.15, -0.05])


def table(difficulty=DIFFICULTY, n=30):
    """The loss of each trial on each fold. Trial 20 is the best."""
    rng = np.random.default_rng(0)
    luck = rng.normal(0, 0.02, (n, len(difficulty)))
    return 1 + np.array(badness(rng, n, 20))[:, None] + difficulty + luck


def scores(rows, first=1):
    return [Script(row, steps=range(first, first + len(row)), objective=row.mean()) for row in rows]


def forecaster(study):
    (feed := feed_of(study)).sync(study)
    return feed.controller.forecaster


@pytest.mark.parametrize("count", [3, 5])
@pytest.mark.parametrize("first", [0, 1])
def test_scores_save_folds_alike_in_either_direction(count, first):
    rows = table(DIFFICULTY[:count])
    study = play(scripts := scores(rows, first))
    assert_prunes_well(study, scripts)
    assert lengths(play(scores(-rows, first), direction="maximize")) == lengths(study)


def test_mean_so_far_decides_as_the_scores_do():
    rows = table()
    given = [add_finished(new_study(), scripts[:3]) for scripts in (scores(rows), so_far(rows))]
    by_score, by_mean = play(scores(rows[3:]), given[0]), play(so_far(rows[3:]), given[1])
    assert lengths(by_mean) == lengths(by_score)
    assert by_mean.best_trial.number == 20


def so_far(rows):
    return [Script(row.cumsum() / np.arange(1, len(row) + 1)) for row in rows]


@pytest.mark.parametrize("named", [True, False], ids=["named by the step", "unnamed"])
def test_shuffled_instances(named):
    rng = np.random.default_rng(1)
    rows = table(rng.normal(0, 0.3, 30))
    orders = [rng.permutation(30) for _ in rows]
    scripts = [
        Script(row[order], steps=7 * order if named else None, objective=row.mean())
        for row, order in zip(rows, orders, strict=True)
    ]
    study = play(scripts)
    assert_prunes_well(study, scripts)
    assert not named or spent(study, scripts) < 0.3
    assert f"about {900 - sum(lengths(study))} of 900 steps" in study.pruner.summary(study)


@pytest.mark.parametrize("stride", [20, 100])
@pytest.mark.parametrize("score", [lambda y: y[:, -1], lambda y: y.min(axis=1)])
def test_epochs_within_folds_stop_at_the_end_of_a_fold(stride, score):
    rng, scripts = np.random.default_rng(0), []
    steps = [stride * fold + epoch for fold in range(5) for epoch in range(20)]
    for row in table():
        curves = np.array([decay(rng, x - 1, shares(20), noise=0.01) for x in row])
        scripts.append(Script(curves.ravel(), steps=steps, objective=score(curves).mean()))
    study = play(scripts)
    assert_prunes_well(study, scripts)
    assert all(length % 20 == 0 for length in lengths(study))


def test_a_stop_is_explained_stored_and_estimated(tmp_path):
    rows = table()
    study = play(scores(-rows), direction="maximize", storage=f"sqlite:///{tmp_path}/folds.db")
    stops = {t.number: RolloutPruner().explain(study, t) for t in stopped(study)}
    number, stop = max(stops.items())
    assert stop == study.pruner.explain(study, number)
    assert stop.folds == (1, 5) and stop.bar == pytest.approx(-rows[20].mean())
    assert str(stop).startswith("Stopped after 1 of 5 folds: its mean is heading for -1.")
    known = forecaster(study)
    low, median, high = np.array([estimate(known.ledger.runs[n], known) for n in stops]).T
    means = rows[list(stops)].mean(axis=1)
    assert np.mean((low < means) & (means < high)) >= 0.9
    # The first fold alone is off by 0.1.
    assert np.abs(median - means).mean() < 0.05


def test_the_report_reads_the_mean_too():
    rows = table()
    study = play(scores(rows))
    facts = analyze(study).to_dict()
    assert facts["bar"] == pytest.approx(rows[20].mean())
    errors = [stop["forecast"] - rows[int(stop["trial"])].mean() for stop in facts["stops"]]
    assert len(errors) == len(stopped(study)) and np.abs(errors).mean() < 0.05
    assert {trend["verdict"] for trend in facts["trends"]} == {"unknown"}


def test_a_running_trial_is_estimated_too():
    study = add_finished(new_study(), scores(table()[:10]))
    trial = begin(study, 1.5 + DIFFICULTY[:2])
    known = forecaster(study)
    assert estimate(known.ledger.runs[trial.number], known).median == pytest.approx(1.5, abs=0.05)


def test_risk_top_k_and_min_delta_apply():
    rows = table() + np.random.default_rng(2).normal(0, 0.3, (30, 5))

    def folds(**arguments):
        return sum(lengths(play(scores(rows), **arguments)))

    usual = folds()
    assert folds(risk=0.005) > usual > folds(risk=0.5)
    assert folds(top_k=5) > usual > folds(min_delta=0.3)


def test_odd_trials_neither_hide_the_folds_nor_fail():
    scripts = scores(table())
    scripts[1] = Script(np.array([1.0, np.nan, 1.0, 1.0, 1.0]), objective=9.0)
    scripts[2] = Script(np.full(5, 3.0))
    scripts[3] = Script(np.array([1.9]), objective=9.0)
    scripts[25] = scripts[20]
    scripts[26] = Script(np.full(5, 1e30))
    assert_prunes_well(play(scripts), scripts)


@pytest.mark.parametrize("length", [5, 10, 40])
@pytest.mark.parametrize("objective", [np.mean, lambda y: y[-1]], ids=["area", "last"])
@pytest.mark.parametrize("noise", [0.001, 0.03])
def test_learning_curves_are_not_folds(length, objective, noise):
    rng, study = np.random.default_rng(0), new_study()
    for x in rng.random(12):
        curve = decay(rng, x, rng.uniform(0.3, 2) * shares(length), noise)
        add_finished(study, [Script(curve, objective=objective(curve))])
        assert forecaster(study).state.ranking.folds is None


@pytest.mark.parametrize("seed", range(3))
def test_slow_starter_with_the_best_mean_reward_survives(seed):
    rng, progress = np.random.default_rng(seed), shares(30)
    rewards = [x * (1 - np.exp(-8 * progress)) for x in rng.uniform(0.2, 1, 14)]
    rewards.append(4 * progress**2 - 0.2)
    rows = np.array(rewards) + rng.normal(0, 0.3, (15, 30))
    assert play(scores(rows), direction="maximize").best_trial.number == 14


@pytest.mark.parametrize("seen", [1, 3])
def test_interval_holds_the_mean_about_nine_times_in_ten(seen):
    rng, held = np.random.default_rng(0), []
    for _ in range(300):
        *rows, row = rng.normal(0, 1, (21, 1)) + rng.normal(0, 3, 5) + rng.normal(0, 0.5, (21, 5))
        rows = np.array(sorted(rows, key=np.mean))
        known = np.where(np.arange(5) < seen, row, np.nan)
        posterior = PairedModel(rows[:8]).posterior(known, rows.mean(axis=1), step=5)
        low, high = posterior.score_quantiles(np.array([0.05, 0.95]), "last")
        held.append(low < row.mean() < high)
    assert 0.85 < np.mean(held) < 0.98
