"""`lc-pruners bench` and its measures."""

import json
from dataclasses import replace

import matplotlib.image
import numpy as np
import optuna
import pytest
from cli_runs import Page, write_table
from cli_runs import cli as cli
from scripted import Script, easy, lengths, mapped, new_study
from scripted import play as play_live

from lc_pruners import Curve
from lc_pruners.analysis.replay.pruners import Contender
from lc_pruners.analysis.replay.sampler import Configurations, RecordedSampler
from lc_pruners.analysis.replay.search import Attempt, Recording, Search, play
from lc_pruners.bench.measures import foresight, measure
from lc_pruners.bench.tables import load_tables

QUICK = ["--seeds", 3, "--jobs", 1]
MEDIAN = ["--pruners", "median", *QUICK]
MEASURES = ["speed_up", "cost", "kept", "regret"]


@pytest.fixture
def table(tmp_path):
    """The words that name an easy table of 40 runs."""
    return [write_table(tmp_path / "runs.csv", easy()), "--direction", "minimize"]


def figures(result, pruner="median"):
    return [result["pruners"][pruner][name] for name in MEASURES]


def recording_of(scripts):
    curves = [Curve(script.values, script.params, steps=script.steps) for script in scripts]
    return Recording(curves, "minimize", np.array([script.result() for script in scripts]))


def search_in_order(recording, name, workers=1):
    rows = range(len(recording.curves))
    sampler = RecordedSampler(Configurations(recording.curves), rows)
    pruner = Contender(name).build(recording, workers)
    return play(recording, sampler, pruner, len(rows), workers=workers)


def test_measures_match_a_search_worked_out_by_hand():
    # Five runs of ten steps, whose ranks are 4, 2, 1, 3 and 5. The first four are tried.
    recording = recording_of([Script(np.full(10, loss)) for loss in (4.0, 2.0, 1.0, 3.0, 9.0)])
    unpruned = Search([Attempt(row, 10) for row in range(4)])
    pruned = Search([Attempt(0, 3, True), Attempt(1, 10), Attempt(2, 2, True), Attempt(3, 1, True)])

    def measured(search):
        return measure(recording, [search], [unpruned], np.ones((1, 1)))[:4, 0].tolist()

    # Rank 2 takes 20 steps unpruned; the loss of 1 is half of the way from the best to the median.
    assert measured(pruned) == pytest.approx([20 / 16, 16 / 40, 0, 0.5])
    assert measured(foresight(recording, unpruned)) == pytest.approx([40 / 31, 31 / 40, 1, 0])
    assert measured(unpruned) == [1, 1, 1, 0]


@pytest.mark.parametrize("name", ["pretrained", "forest", "median"])
def test_a_replayed_search_stops_where_the_live_one_does(name):
    scripts = easy()
    study = new_study(predictor="forest" if name == "median" else name)
    if name == "median":
        study.pruner = optuna.pruners.MedianPruner()
    live = lengths(play_live(scripts, study))
    replayed = search_in_order(recording_of(scripts), name)
    assert [attempt.spent for attempt in replayed.attempts] == live
    assert sum(live) < 0.7 * 40 * 30


def test_parallel_trials_have_no_finished_trial_to_be_compared_with():
    attempts = search_in_order(recording_of(easy()), "median", workers=16).attempts
    assert {attempt.spent for attempt in attempts[:16]} == {30}
    assert any(a.stopped for a in search_in_order(recording_of(easy()), "median").attempts[:16])


def test_rays_asha_stops_at_its_rungs_and_lets_the_best_finish():
    pytest.importorskip("ray")
    attempts = search_in_order(recording_of(easy()), "ray-asha").attempts
    assert {1} <= {attempt.spent for attempt in attempts if attempt.stopped} <= {1, 4, 16}
    assert (attempts[25].spent, attempts[25].stopped) == (30, False)


def test_fractional_steps_are_each_reported():
    curves = [Curve(script.values, steps=np.arange(30) / 10) for script in easy()]
    recording = Recording(curves, "minimize", recording_of(easy()).losses)
    assert search_in_order(recording, "median").attempts == (
        search_in_order(recording_of(easy()), "median").attempts
    )


@pytest.mark.parametrize("complete", [False, True])
def test_conditional_and_mixed_parameters_reach_the_trial(complete):
    params = [{"a": 0.1, "b": "x", "c": 3}, {"a": 7.0, "b": None, "d": True}, {"b": 2, "c": 3}]
    configurations = Configurations([Curve([1.0], p) for p in params], complete)
    sampler = RecordedSampler(configurations, [2, 0, 1])
    study = optuna.create_study(sampler=sampler)
    asked = [sampler.ask(study) for _ in params]
    assert [row for _, row in asked] == [2, 0, 1]
    assert asked[1][0].params.items() >= params[0].items()
    assert sorted(asked[0][0].params) == list("abcd" if complete else "bc")


def test_tpe_is_led_to_the_good_runs():
    recording = recording_of(easy(n=200, length=2))
    configurations = Configurations(recording.curves, complete=True)
    sampler = RecordedSampler(configurations, range(200), optuna.samplers.TPESampler(seed=0))
    search = play(recording, sampler, optuna.pruners.NopPruner(), 40)
    rows = [attempt.row for attempt in search.attempts]
    assert len(set(rows)) == 40
    assert np.median(recording.losses[rows[10:]]) < np.quantile(recording.losses, 0.3)


def test_each_pruner_and_risk_gets_measures_with_intervals(cli, table):
    result = cli.json("bench", *table, "--pruners", "pretrained", "--risk", 0.1, 0.5, *QUICK)
    assert list(result["pruners"]) == ["pretrained", "pretrained risk=0.5", "none", "foresight"]
    assert result["tables"][0]["trials"] == 30
    ours, bold, _, foresight = result["pruners"].values()
    assert foresight["cost"] < bold["cost"] < ours["cost"] < 0.6
    low, high = ours["intervals"]["cost"]
    assert low < ours["cost"] < high
    assert figures(result, "none") == pytest.approx([1, 1, 1, 0])


@pytest.mark.parametrize("more", [[], ["--sampler", "tpe"], ["--workers", 4]])
def test_a_mirrored_table_gives_the_same_figures(cli, table, tmp_path, more):
    mirrored = write_table(tmp_path / "up.csv", mapped(easy(), np.negative))
    up = cli.json("bench", mirrored, "--direction", "maximize", *MEDIAN, *more)
    assert figures(up) == pytest.approx(figures(cli.json("bench", *table, *MEDIAN, *more)))


@pytest.mark.slow
def test_processes_do_not_change_the_figures(cli, table):
    alone = cli.json("bench", *table, *MEDIAN)
    assert figures(cli.json("bench", *table, *MEDIAN, "--jobs", 2)) == figures(alone)


def test_ties_and_diverged_runs_give_finite_figures(cli, tmp_path):
    scripts = [Script(np.full(5, value)) for value in [1.0] * 9 + [2.0, np.nan, np.inf] * 2]
    path = write_table(tmp_path / "ties.csv", scripts)
    result = cli.json("bench", path, "--direction", "minimize", *MEDIAN, "--trials", 2)
    assert np.isfinite(figures(result)).all()


def test_an_index_gives_direction_objective_and_families_that_weigh_equally(cli, tmp_path):
    index = []
    for seed, family in enumerate("aab"):
        scripts = [replace(s, values=np.r_[s.values, 9.0]) for s in easy(seed)]
        file = write_table(tmp_path / f"{family}{seed}.csv.gz", scripts).name
        index.append({"file": file, "family": family, "direction": "minimize", "objective": "best"})
    (tmp_path / "index.json").write_text(json.dumps(index))

    median = cli.json("bench", tmp_path, *MEDIAN)["pruners"]["median"]
    a, b = median["families"].values()
    assert median["cost"] == pytest.approx((a["cost"] + b["cost"]) / 2)
    assert median["speed_up"] == pytest.approx((a["speed_up"] * b["speed_up"]) ** 0.5)
    for words in [tmp_path, "--only", "b2"], [tmp_path / "b2.csv.gz"]:
        alone = cli.json("bench", *words, *MEDIAN)
        assert alone["tables"][0]["judge_by"] == "best"
        assert figures(alone) == pytest.approx([b[name] for name in MEASURES])


def test_runs_that_were_cut_short_are_left_out_and_counted(cli, tmp_path):
    url = f"sqlite:///{tmp_path / 'study.db'}"
    study = new_study(storage=url, predictor="forest")
    study.pruner = optuna.pruners.ThresholdPruner(upper=0.8, n_warmup_steps=4)
    whole = lengths(play_live(easy(n=12, winner=3, length=5), study)).count(5)
    result = cli.json("bench", url, *MEDIAN)
    assert result["tables"][0]["runs"] == whole
    assert f"{12 - whole} of 12 runs: not finished" in cli.stderr


def test_the_bundled_tables_need_no_arguments(cli):
    assert [len(table.curves) for table in load_tables()] == [160] * 4
    text = cli("bench", "--trials", 8, "--seeds", 1, "--jobs", 1)
    for word in ["pretrained", "forest", "hyperband", "mlp_digits", *MEASURES]:
        assert word in text
    assert "Warning" not in cli.stderr


def test_the_report_and_the_picture_are_written(cli, table, tmp_path):
    page, picture = tmp_path / "out.html", tmp_path / "out.png"
    result = cli.json("bench", *table, *MEDIAN, "--report", page, "--plot", picture)
    assert matplotlib.image.imread(picture).std() > 0
    assert any(text.startswith(f"{figures(result)[0]:.2f} [") for text in Page(page).texts)
    assert [address[:22] for address in Page(page).addresses] == ["data:image/png;base64,"]


@pytest.mark.parametrize(
    ("index", "cause"),
    [
        ("{", "not an index of tables"),
        ('{"file": "runs.csv"}', "must hold a list"),
        ("[]", "No table is listed"),
        ('[{"direction": "minimize"}]', 'needs a "file"'),
        ('[{"file": "runs.csv", "direction": "down"}]', "'down'"),
        ('[{"file": "runs.csv"}]', "--direction minimize or --direction maximize"),
        ('[{"file": "gone.csv"}]', "gone.csv"),
    ],
)
def test_a_bad_index_is_refused_with_its_cause(cli, table, tmp_path, index, cause):
    (tmp_path / "index.json").write_text(index)
    assert cause in cli.refusal("bench", tmp_path)


def test_too_few_runs_or_no_matching_table_is_refused(cli, tmp_path):
    path = write_table(tmp_path / "few.csv", easy()[:3])
    assert "3 finished runs" in cli.refusal("bench", path, "--direction", "minimize")
    assert "'nothing'" in cli.refusal("bench", "--only", "nothing")


@pytest.mark.parametrize(
    "words",
    [
        ["--seeds", "0"],
        ["--trials", "many"],
        ["--risk", "1"],
        ["--risk", "nan"],
        ["--pruners", "magic"],
        ["--report", "study.db"],
        ["--plot", "no/such/folder.png"],
    ],
)
def test_a_bad_option_is_refused_before_any_work(cli, words):
    assert words[1] in cli.usage_error("bench", *words)
