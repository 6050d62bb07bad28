"""`analyze`: the facts about a search, whoever pruned it."""

import json
import math
import re
from dataclasses import replace
from datetime import timedelta

import numpy as np
import optuna
import pytest
from cli_runs import Page
from optuna.trial import TrialState
from scripted import easy, lengths, mapped, new_study, play, stopped

from lc_pruners import Curve, analyze, optimize
from lc_pruners.analysis import Analysis
from lc_pruners.analysis.trials import Trials
from lc_pruners.curves import CurveSet
from lc_pruners.study.records import Record

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "error::UserWarning")
SCRIPTS = easy(n=20, winner=12, length=15)
FALL = np.exp(-np.arange(20) / 2)


@pytest.fixture(scope="module")
def pruned():
    return play(SCRIPTS)


def of(curves, direction="minimize"):
    return analyze(curves, direction=direction)


def test_our_search_gives_its_winner_savings_and_stored_decisions(pruned):
    found = analyze(pruned)
    best = found.best[0]
    assert (best.trial, best.value, best.params) == ("12", pruned.best_value, pruned.best_params)
    spent = sum(lengths(pruned))
    assert (found.spending.steps_spent, found.spending.steps_saved) == (spent, 300 - spent)
    assert f"{300 - spent} of 300 steps" in pruned.pruner.summary(pruned)
    assert found.spending.seconds_spent == pytest.approx(
        sum(trial.duration.total_seconds() for trial in pruned.trials)
    )
    decisions = {str(t.number): pruned.pruner.explain(pruned, t) for t in stopped(pruned)}
    assert decisions and {stop.trial: stop.decision for stop in found.stops} == decisions


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["sqlite", "journal"])
def test_a_file_gives_the_facts_of_its_study_and_is_unchanged(tmp_path, kind):
    path = tmp_path / "saved[1]"
    storage = f"sqlite:///{path}"
    if kind == "journal":
        backend = optuna.storages.journal.JournalFileBackend(str(path))
        storage = optuna.storages.JournalStorage(backend)
    play(easy(n=1, winner=0, length=2), optuna.create_study(storage=storage, study_name="other"))
    study = play(SCRIPTS[12:15], new_study(storage=storage))
    before = {file: file.read_bytes() for file in tmp_path.iterdir()}
    saved, live = analyze(path, study="search"), analyze(study)
    assert {file: file.read_bytes() for file in tmp_path.iterdir()} == before
    assert saved.stops == live.stops and saved.stops[0].decision
    assert kind == "journal" or analyze(storage, study="search").stops == live.stops
    assert saved.progress.clock == "elapsed"
    assert saved.progress.end == pytest.approx(live.progress.end, abs=1e-3)


@pytest.mark.usefixtures("ray_node")
def test_a_ray_search_gives_its_stored_decisions(tmp_path):
    import tuning
    from ray import tune

    from lc_pruners import RolloutScheduler

    space = {"x": tune.grid_search(tuning.XS[:5])}
    trainable = tuning.function_trainable(10)
    grid = tuning.tuner(tmp_path, trainable, RolloutScheduler(max_t=10), space).fit()
    told = {
        result.metrics["trial_id"]: result.metrics["lc_pruners/explanation"]
        for result in grid
        if result.metrics["lc_pruners/stopped"]
    }
    for found in (analyze(grid), analyze(tmp_path, direction="minimize")):
        assert told and {stop.trial: str(stop.decision) for stop in found.stops} == told


def test_another_pruners_stops_are_forecast_and_ranked():
    study = play(SCRIPTS, optuna.create_study(pruner=optuna.pruners.MedianPruner(3, 4)))
    found = analyze(study)
    assert {stop.trial for stop in found.stops} == {str(t.number) for t in stopped(study)}
    assert not any(stop.decision for stop in found.stops)
    assert found.spending.steps_saved == 300 - sum(lengths(study))
    for stop in found.stops:
        assert stop.forecast == pytest.approx(SCRIPTS[int(stop.trial)].result(), abs=0.15)


@pytest.mark.parametrize("sign", [1, -1])
def test_a_winner_that_was_stopped_comes_closest(sign):
    curves = [Curve(sign * s.values, s.params) for s in SCRIPTS]
    for row in (3, 12, 17):
        curves[row] = Curve(curves[row].values[:10], curves[row].params, status="stopped")
    first, second, _ = of(curves, "minimize" if sign > 0 else "maximize").stops
    assert first.trial == "12" and first.chance > 0.5 > second.chance


def test_a_dry_run_checks_its_stored_forecasts_and_saves_nothing():
    study = play(SCRIPTS, dry_run=True)
    found, made = analyze(study), [t for t in study.trials if t.user_attrs]
    inside = [
        low <= t.value <= high for t in made for low, high in [t.user_attrs["lc_pruners.interval"]]
    ]
    assert made and (found.checks.stored.checked, found.checks.stored.held) == (
        len(made),
        sum(inside),
    )
    left = sum(15 - trial.user_attrs["lc_pruners.step"] for trial in made)
    assert (found.spending.steps_saved, found.spending.dry_steps_saved) == (0, left)
    assert found.spending.dry_best_kept is True


@pytest.mark.slow
def test_audits_count_as_in_the_pruners_summary():
    study = play(easy(n=60, winner=0, length=12))
    done, held = re.search(r"of (\d+) left to finish, (\d+)", study.pruner.summary(study)).groups()
    stored = analyze(study).checks.stored
    assert (stored.checked, stored.held) == (int(done), int(held))


def test_the_backtest_sees_a_late_surprise():
    plain = of([Curve(s.values) for s in SCRIPTS]).checks.backtest
    jolted = [Curve(s.values - 5 * (np.arange(15) > 9) * (i == 19)) for i, s in enumerate(SCRIPTS)]
    assert plain.checked == 19 and plain.held >= 14
    assert of([Curve(SCRIPTS[0].values), jolted[19]]).checks.backtest.better == 1


def test_a_retry_does_not_inherit_its_parents_stop(pruned):
    study, parent = optuna.create_study(), stopped(pruned)[0]
    reports = dict(SCRIPTS[0].reports())
    retry = optuna.trial.create_trial(
        value=0.5, intermediate_values=reports, user_attrs=parent.user_attrs
    )
    study.add_trials([parent, retry])
    assert [stop.trial for stop in analyze(study).stops] == ["0"]


def test_time_saved_leaves_out_setting_up_and_follows_each_trials_pace():
    rng, curves, truth = np.random.default_rng(0), [], 0.0
    for row in range(40):
        width, steps = 2 ** rng.uniform(0, 5), 20 if row % 4 == 0 else rng.integers(1, 6)
        seconds = (30 + steps * width) * rng.normal(1, 0.02)
        truth += (20 - steps) * width
        status = "finished" if steps == 20 else "stopped"
        curves.append(Curve(FALL[:steps] + row, {"w": width}, status=status, seconds=seconds))
    spending = of(curves).spending
    assert spending.setup_seconds == pytest.approx(30, rel=0.1)
    assert spending.seconds_saved == pytest.approx(truth, rel=0.1)


@pytest.mark.parametrize(("pace", "saved"), [(0.01, None), (1.0, 15.0)])
def test_no_time_saved_is_claimed_where_a_database_may_have_cost_as_much(pace, saved, tmp_path):
    study = optuna.create_study(storage=f"sqlite:///{tmp_path}/study.db")
    for steps, value, state in ((20, 0.1, TrialState.COMPLETE), (5, None, TrialState.PRUNED)):
        reports = dict(enumerate(FALL[:steps].tolist()))
        trial = optuna.trial.create_trial(value=value, state=state, intermediate_values=reports)
        trial.datetime_complete = trial.datetime_start + timedelta(seconds=pace * steps)
        study.add_trial(trial)
    for source in (study, tmp_path / "study.db"):
        spending = analyze(source).spending
        assert (spending.steps_saved, spending.seconds_saved) == (15, saved)


def test_a_paused_trials_wait_is_not_counted_as_training():
    curves = CurveSet(Curve(FALL, seconds=seconds) for seconds in (40, 900, 900))
    records = [Record(), Record(paused=True), Record(paused=True, pace=3.0)]
    assert Analysis("", Trials(curves, "minimize", records)).spending.seconds_spent == 40 + 40 + 60


def test_steps_counted_from_zero_or_in_batches_are_counted_whole():
    for steps, whole in [(np.arange(20), 20), (np.arange(1, 21) * 50, 1000)]:
        cut = Curve(FALL[:5] + 1, steps=steps[:5], status="stopped")
        found = of([Curve(FALL, steps=steps), cut])
        assert (found.spending.steps_spent, found.spending.steps_saved) == (
            1.25 * whole,
            0.75 * whole,
        )
        assert f"{whole // 4} of {whole:,}" in str(found)


def test_the_clock_counts_parallel_trials_once_and_pauses_never():
    curves = CurveSet(Curve([v], seconds=s) for v, s in [(3, 10), (2, 4), (1, 5)])
    assert (of(curves).progress.clock, of(curves).progress.end) == ("training", 19)
    for curve, start in zip(curves, (100, 101, 9000), strict=True):
        curve.started = start
    progress = of(curves).progress
    finishes = [(finish.trial, finish.at, finish.record) for finish in progress.finishes]
    assert finishes == [("1", 5, True), ("0", 10, False), ("2", 15, True)]


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize(
    ("values", "verdict"),
    [
        (1 / np.sqrt(np.arange(1, 21)), "improving"),
        (np.maximum(FALL, 0.1), "level"),
        (FALL + 0.02 * np.arange(20), "worsening"),
        (FALL + 0.1 * np.sin(2.0 * np.arange(20)), "unclear"),
        (FALL[:3], "unknown"),
    ],
)
def test_the_end_of_the_best_curve_gets_its_verdict(values, verdict, sign):
    found = of([Curve(sign * values)], "minimize" if sign > 0 else "maximize")
    assert found.trends[0].verdict == verdict


def test_a_perfect_score_and_its_ties_are_noticed():
    another = of([Curve([0.9]), Curve([1.0]), Curve([1.0])], "maximize").another
    assert (another.perfect, another.ties, another.late_gain) == (True, 2, pytest.approx(0.1))
    assert not of([Curve([-0.9]), Curve([1.0])], "maximize").another.perfect


def test_the_best_trial_is_the_objectives():
    scripts = [replace(s, objective=s.values.min()) for s in mapped(SCRIPTS, np.copy)]
    scripts[12].values[-1] = 5.0
    found = analyze(play(scripts, optuna.create_study(pruner=optuna.pruners.NopPruner())))
    assert (found.best[0].trial, found.trials.bar) == ("12", scripts[12].values.min())


ODD = {
    "one report": [Curve([0.5])],
    "nothing finite": [Curve([np.nan, np.inf]), Curve([np.nan], status="stopped")],
    "nothing finished": [Curve(FALL[:n], status="stopped", seconds=1) for n in (1, 4)],
    "constant": [Curve([1.0] * 9, seconds=0)] * 3 + [Curve([1.0], status="stopped", seconds=0)],
    "huge": [Curve(FALL), Curve(FALL * 1e308), Curve([1, 1e308], status="stopped"), Curve([])],
    "odd parameters": [
        Curve(
            FALL + n / 10,
            {"f": object(), "a": np.ones(2) * (n % 2), 3: [n % 3], "big": 1e300 * (n - 5)}
            | {"mixed": [None, 1, "a", True][n % 4], "tiny": 10.0 ** (-30 * n), "up": n},
        )
        for n in range(10)
    ],
    "a parameter in one trial": [Curve([n], {f"p{n % 7}": n} if n else {}) for n in range(9)],
    "extreme results": [Curve([(-10.0) ** (34 * n)], {"x": n}) for n in range(10)],
    "one result, many times": [Curve([1.0], {"x": n}) for n in range(10)],
    "every state": [
        Curve(FALL, {"f": len, "n": np.int64(2), "x": np.nan, 3: [1]}, seconds=np.float32(2)),
        Curve(FALL, infeasible=True, seconds=np.nan),
        *(Curve([2, np.nan], status=status) for status in ("running", "failed", "stopped")),
    ],
}


@pytest.mark.slow
@pytest.mark.parametrize("name", ODD)
def test_odd_searches_give_json_and_a_page_with_no_nan(name, tmp_path):
    found = of(ODD[name])
    facts = json.loads(json.dumps(found.to_dict(), allow_nan=False))
    assert sum(facts["counts"].values()) == sum(map(bool, ODD[name]))
    found.write_html(tmp_path / "page.html")
    text = " ".join(Page(tmp_path / "page.html").texts)
    text = re.sub(r"x=nan|=None|(?<= )None(?= )", "", text)
    assert "What to do next" in text and not re.search(r"\b(inf|None)\b|nan[%\]]", text)


@pytest.mark.parametrize("kind", ["study", "sqlite", "journal"])
def test_a_study_with_no_reports_gets_a_report_on_its_trials(kind, tmp_path):
    def objective(trial):
        x = trial.suggest_float("x", -1, 1)
        if trial.number == 1:
            raise optuna.TrialPruned
        return math.nan if trial.number == 2 else x * x

    path, storage = tmp_path / "saved", None
    if kind == "sqlite":
        storage = f"sqlite:///{path}"
    elif kind == "journal":
        backend = optuna.storages.journal.JournalFileBackend(str(path))
        storage = optuna.storages.JournalStorage(backend)
    optuna.create_study(storage=storage, study_name="empty")
    study = optuna.create_study(storage=storage, sampler=optuna.samplers.RandomSampler(0))
    study.optimize(objective, 6)
    study.enqueue_trial({"x": 0})
    found = analyze(path if storage else study)
    best = found.best[0]
    assert (best.value, best.params) == (study.best_value, study.best_params)
    assert found.counts == {"finished": 4, "stopped": 1, "failed": 1}
    json.dumps(found.to_dict(), allow_nan=False)
    assert "6 trials made no report" in str(found) and "step" not in str(found)
    if kind == "study":
        found.write_html(tmp_path / "page.html")
        assert "Best value against time" in Page(tmp_path / "page.html").texts


def test_a_trial_with_no_report_can_be_the_best(pruned):
    study = optuna.create_study()
    study.add_trials([*pruned.trials, optuna.trial.create_trial(value=-1.0)])
    found = analyze(study)
    assert (found.best[0].trial, found.trials.bar) == ("20", -1.0)
    assert found.spending.steps_saved == analyze(pruned).spending.steps_saved
    assert found.stops[0].chance < 0.05 and found.best[0].value == -1


def test_trials_with_no_report_join_the_pareto_front():
    study = optuna.create_study(directions=["minimize", "minimize"])
    for values in ([1, 3], [2, 2], [3, 3]):
        study.add_trial(optuna.trial.create_trial(values=values))
    assert [member.trial for member in analyze(study).front.members] == ["0", "1"]
    optimize(study, lambda trial: ((3 + 1 / step, 1) for step in (1, 2, 3)), n_trials=1)
    found = analyze(study)
    assert [member.trial for member in found.front.members] == ["0", "1", "3"]
    assert "holds 3 of 4" in str(found)


def test_bad_arguments_are_named(tmp_path):
    with pytest.raises(ValueError, match='direction="minimize"'):
        analyze([Curve(FALL)])
    with pytest.raises(ValueError, match="no curve has a report"):
        of([])
    with pytest.raises(TypeError, match="Expected a Curve"):
        of([[0.3, 0.2]])
    with pytest.raises(ValueError, match="no reports"):
        analyze(optuna.create_study())
    with pytest.raises(ValueError, match=r"must end in \.html"):
        of([Curve(FALL)]).write_html(tmp_path / "study.db")


@pytest.mark.parametrize("sign", [1, -1])
def test_near_misses_come_before_runs_that_diverged(sign):
    curves = [Curve(sign * (FALL + level), name=f"whole {level}") for level in (0.2, 0.6, 0.9)]
    stopped_runs = {
        "blown up": [1.5, 1e3, 1e13],
        "not a number": [1.2, 0.8, np.nan],
        "wild from the start": [1e6],
        "far": FALL[:15] + 0.8,
        "near": FALL[:15] + 0.3,
    }
    for name, values in stopped_runs.items():
        curves.append(Curve(sign * np.array(values), name=name, status="stopped"))
    found = of(curves, "minimize" if sign > 0 else "maximize")
    assert [stop.trial for stop in found.stops[:2]] == ["near", "far"]
    assert [stop.diverged for stop in found.stops] == [False, False, True, True, True]
    assert "near" in str(found) and "blown up" not in str(found)
