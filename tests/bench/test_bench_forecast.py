"""`lc-pruners bench-forecast` and its measures."""

import json
import subprocess
import sys

import matplotlib.image
import numpy as np
import pytest
from cli_runs import Page, write_table
from cli_runs import cli as cli
from scripted import Script, easy, mapped

from lc_pruners import Curve, Forecast
from lc_pruners.bench.forecast_measures import measure
from lc_pruners.bench.forecast_split import Split, prefix_of
from lc_pruners.bench.forecast_transfer import relatives
from lc_pruners.bench.tables import load_tables
from lc_pruners.forecast import GaussianRollouts

COMMAND = "bench-forecast", "--direction", "minimize"
QUICK = "--predictors", "forest", "last-value"

pytestmark = pytest.mark.slow


@pytest.fixture
def table(tmp_path):
    return write_table(tmp_path / "easy.csv", easy())


def errors(result, **where):
    rows = [row for row in result["by_table"] if row.items() >= where.items()]
    return [row["absolute_error"] for row in rows]


def test_measures_match_a_forecast_worked_out_by_hand():
    paths = np.array([[6.0, 10, 2], [6, 12, 6], [6, 16, 10]])
    rollouts = GaussianRollouts(np.array([2.0, 3, 4]), paths, paths, np.ones_like(paths))
    # In units of 2, the final errors are -1, 1 and 3; the paths bend by 6, 6, 8 and the run by 3.
    assert measure(Forecast(rollouts, "minimize", 9), Curve([9, 8, 3, 4]), unit=2) == pytest.approx(
        {
            "squared_error": 1,
            "absolute_error": 1,
            "log_likelihood": -3 / 16 - np.log(2 * np.pi * 8 / 3) / 2,
            "crps": 5 / 3 - 8 / 9,
            "coverage": 1,
            "roughness": 2,
        }
    )


def test_the_split_is_75_25_by_run_without_those_that_diverge(tmp_path):
    scripts = [*easy(n=38), *[Script(np.array([1, last])) for last in (1e30, 1e9, np.nan)]]
    (table,) = load_tables([write_table(tmp_path / "t.csv", scripts)], direction="minimize")
    split = Split.of(table, most_runs=1000, seed=0)
    assert (len(split.train), len(split.test)) == (28, 10)
    assert {curve.name for curve in split.train + split.test} == set(map(str, range(38)))
    assert len(Split.of(table, most_runs=20, seed=0).train) == 15


@pytest.mark.parametrize(
    "values, share, length",
    [(range(50), 0.2, 10), ([1, 2], 0.1, 1), ([1, 2], 0.8, 1), ([np.nan, 1, 2], 0.1, 2)],
)
def test_a_prefix_has_a_finite_report_and_never_the_last(values, share, length):
    assert len(prefix_of(Curve(values), share)) == length


def test_every_predictor_is_scored_at_every_share_on_a_bundled_table(cli):
    pytest.importorskip("torch")
    result = cli.json("bench-forecast", "--only", "mlp_digits", "--runs", 24)
    assert len({(row["predictor"], row["observed"]) for row in result["overall"]}) == 8 * 4
    assert all(0 < error < 10 for error in errors(result))
    last_value = errors(result, predictor="last-value")
    assert last_value == sorted(last_value, reverse=True)
    for name in "forest", "vrnn":
        assert errors(result, predictor=name, observed=0.2)[0] < last_value[1]


def test_figures_do_not_depend_on_units_or_direction(cli, table, tmp_path):
    mirrored = write_table(tmp_path / "mirrored.csv", mapped(easy(), lambda y: 5 - 1000 * y))
    result = cli.json("bench-forecast", mirrored, "--direction", "maximize", *QUICK)
    assert errors(result) == pytest.approx(errors(cli.json(*COMMAND, table, *QUICK)), rel=1e-3)


def test_transfer_gives_each_table_its_relatives_as_history(cli, table, tmp_path):
    other = write_table(tmp_path / "scaled.csv", mapped(easy(seed=1), lambda y: 100 * y + 7))
    stranger = write_table(tmp_path / "stranger.csv", [Script(s.values) for s in easy()])
    splits = [
        Split.of(t, 40, 0) for t in load_tables([table, other, stranger], direction="minimize")
    ]
    assert [relatives(split, splits) for split in splits] == [[splits[1]], [splits[0]], []]

    words = *COMMAND, table, other, stranger, "--transfer", *QUICK
    rows = {(row["predictor"], row["trials"]): row for row in cli.json(*words)["transfer"]}
    assert rows["last-value", 1]["ratio"] == pytest.approx(1)
    first = rows["forest", 1]
    assert first["with_history"] < min(first["alone"], rows["last-value", 1]["alone"])
    assert f"{first['ratio']:.2f} ({first['low']:.2f} to" in cli(*words).partition("Transfer")[2]


def test_the_picture_and_the_report_are_written_and_names_stay_text(cli, tmp_path):
    table = write_table(tmp_path / "<b>$\\x$.csv", easy())
    picture, report = tmp_path / "f.png", tmp_path / "f.html"
    assert "20% observed" in cli(*COMMAND, table, *QUICK, "--plot", picture, "--report", report)
    assert matplotlib.image.imread(picture).std() > 0.05
    page = Page(report)
    assert "<b>$\\x$" in page.texts and "img" in page.tags and "b" not in page.tags


def test_constant_short_and_gappy_runs_give_finite_figures(cli, tmp_path):
    gappy = [Script(np.array([np.nan, 1, np.inf, 1e30, i, 1][: 5 + i % 2])) for i in range(8)]
    for name, scripts in {"constant": [Script(np.ones(2))] * 8, "gappy": gappy}.items():
        table = write_table(tmp_path / f"{name}.csv", scripts)
        names = "forest", "last-value", "static-forest", "parametric", "lcnet"
        result = cli.json(*COMMAND, table, "--predictors", *names)
        assert None not in errors(result)


def test_what_cannot_be_scored_is_refused_with_its_cause(cli, table, tmp_path):
    single = write_table(tmp_path / "single.csv", [Script(np.ones(1))] * 8)
    assert "several reports" in cli.refusal(*COMMAND, single, *QUICK)
    assert "same hyperparameters" in cli.refusal(*COMMAND, table, *QUICK, "--transfer")
    assert "Two tables are called 'easy'" in cli.refusal(*COMMAND, table, table, *QUICK)
    assert "--runs" in cli.refusal(*COMMAND, table, "--runs", 3)
    assert "--seed" in cli.refusal(*COMMAND, table, "--seed", -1)


WITHOUT_TORCH = """
import sys

class NoTorch:
    def find_spec(self, name, *_):
        if name == "torch":
            raise ModuleNotFoundError("No module named 'torch'")

sys.meta_path.insert(0, NoTorch())
from lc_pruners import RolloutPruner, VRNNPredictor
from lc_pruners.cli import main

for make in VRNNPredictor, lambda: RolloutPruner(predictor="vrnn"):
    try:
        make()
    except ImportError as error:
        print(error, file=sys.stderr)
assert main([*sys.argv[1:], "--predictors", "vrnn"]) == 1
assert main(sys.argv[1:]) == 0
"""


def test_without_torch_errors_name_the_extra_and_the_other_predictors_run(table):
    words = [sys.executable, "-c", WITHOUT_TORCH, *COMMAND, table, "--runs", "8", "--json"]
    result = subprocess.run(words, capture_output=True, text=True, check=True)
    assert result.stderr.count("pip install 'lc-pruners[torch]'") == 4
    assert "Skipped vrnn" in result.stderr
    assert len({row["predictor"] for row in json.loads(result.stdout)["overall"]}) == 7
